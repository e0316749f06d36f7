"""Run the pipeline's benchmarks with one pack, and print each figure beside its target."""

import argparse
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import (
    cleaning,
    gallery,
    hard,
    kills,
    networks,
    publishing,
    quality,
    review_queue,
    review_speed,
    scale,
)
from benchmarks.figures import Figure
from benchmarks.gallery import Gallery
from webface.demo.pack import build_sample_pack

MEASURES = (
    "labels",
    "crawl",
    "speed",
    "wider",
    "cfp",
    "embeddings",
    "cleaning",
    "audit",
    "overlap",
    "hard",
    "quality",
    "publish",
)
ON_REQUEST = ("queue", "review-speed", "scale", "kills")  # slow, so they run only when --only names them


def main() -> None:
    """Run the chosen benchmarks, and exit with status 1 if any figure misses its target."""
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with lfw-subset.zip, cfp.zip and wider.zip")
    parser.add_argument("--pack", type=Path, help="a pack's folder (default: the sample pack)")
    parser.add_argument(
        "--gallery-tool", type=Path, help="default: tools/gallery.py beside the data's folder"
    )
    parser.add_argument("--lfw", type=Path, help="all of LFW, without which overlap is not measured")
    parser.add_argument(
        "--hard", type=Path, help="the folder with rof/, bollywood/ and celeba/, for the hard benchmarks"
    )
    parser.add_argument("--seed", type=int, default=1, help="the gallery's seed")
    parser.add_argument("--only", choices=MEASURES + ON_REQUEST, nargs="+", default=MEASURES)
    args = parser.parse_args()
    tool = args.gallery_tool or args.data.resolve().parent / "tools" / "gallery.py"
    portraits = args.data / "lfw-subset.zip"
    for path in (tool, portraits, args.data / "cfp.zip", args.data / "wider.zip"):
        if not path.exists():
            parser.error(f"{path} is missing")

    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        pack = args.pack.resolve() if args.pack else build_sample_pack(scratch / "sample")
        base_gallery = Gallery.make(tool, portraits, args.seed, scratch / "gallery")

        def unzip(name: str) -> Path:
            with zipfile.ZipFile(args.data / f"{name}.zip") as archive:
                archive.extractall(folder := tempfile.mkdtemp(dir=scratch))
            return Path(folder)

        def make_noisy_gallery() -> Gallery:
            return Gallery.make(tool, portraits, args.seed, scratch / "noisy", noise=3)

        def overlap() -> Iterator[Figure]:
            if not args.lfw:
                return iter([Figure("Overlap with LFW", "not measured: give --lfw")])
            shared_people = args.data / "names" / "cfp-lfw.csv"
            return cleaning.overlap(
                unzip("cfp"), args.lfw.resolve(), shared_people, pack, scratch / "overlap"
            )

        def hard_faces() -> Iterator[Figure]:
            if not args.hard:
                return iter([Figure("Hard faces", "not measured: give --hard")])
            sets = hard.HardSets(args.hard.resolve(), tool.parent, pack, scratch / "hard")
            return hard.hard_faces(sets, args.seed)

        def face_quality() -> Iterator[Figure]:
            sets = {"CFP": unzip("cfp")} | ({"ROF": args.hard / "rof"} if args.hard else {})
            for title, people in sets.items():
                yield from quality.quality(title, people, pack, args.seed, scratch / "quality")

        measures: dict[str, Callable[[], Iterator[Figure]]] = {
            "labels": lambda: gallery.label_quality(base_gallery, pack, scratch / "crawled"),
            "crawl": lambda: gallery.crawl_speed(base_gallery, scratch),
            "speed": lambda: gallery.build_speed(base_gallery, pack, scratch / "listed"),
            "wider": lambda: networks.wider(unzip("wider"), pack),
            "cfp": lambda: networks.cfp(unzip("cfp"), pack, scratch / "cfp-work"),
            "cleaning": lambda: cleaning.cleaning_steps(base_gallery, make_noisy_gallery(), pack, scratch),
            "audit": lambda: cleaning.label_noise(unzip("cfp"), pack, scratch / "audit", args.seed),
            "overlap": overlap,
            "hard": hard_faces,
            "quality": face_quality,
            "queue": lambda: review_queue.queue(tool, portraits, pack, args.seed, scratch / "queue"),
            "review-speed": lambda: review_speed.speed(scratch / "large"),
            "publish": lambda: publishing.export_and_erase(base_gallery, pack, scratch / "publish"),
            "scale": lambda: scale.time_at_scale(base_gallery, pack, scratch / "scale"),
            "kills": lambda: kills.kill_and_resume(pack, args.seed, scratch / "kills"),
            "embeddings": lambda: networks.embeddings(base_gallery.photos[:300], pack),
        }
        print(f"Pack: {pack.name}. Gallery: seed {args.seed}, {len(base_gallery.photos):,} photos.\n")
        print("| Measure | Figure | Target |\n|---|---|---|")
        figures = []
        for name in args.only:
            for figure in measures[name]():
                print(figure, flush=True)
                figures.append(figure)
    sys.exit(0 if all(figure.is_met for figure in figures) else 1)


main()
