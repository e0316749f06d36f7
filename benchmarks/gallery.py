"""Measure label quality, speed and memory on a generated gallery: real faces under noisy tags."""

import csv
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from benchmarks.command import seconds_for, webface
from benchmarks.figures import Figure
from benchmarks.stock import Stock
from webface import pipeline
from webface.annotate.detect import detect
from webface.db.workspace import read_workspace
from webface.demo.site import serve
from webface.pipeline.context import Context
from webface.pipeline.stages import stage_inputs
from webface.settings import Stage
from webface.util.batching import batched
from webface.vision.inference import Compute
from webface.vision.pack import open_pack
from webface.vision.worker import detect_faces

Metrics = dict[str, float]  # faces, precision, recall, repeats and split_people, among others

_MIN_FACE = 40  # pixels
_BATCH = 32  # photos, as in the detect stage


@dataclass(frozen=True)
class Gallery:
    """A generated site and photo list with their ground truth, and the tool that makes and scores them."""

    tool: Path
    folder: Path

    @classmethod
    def make(cls, tool: Path, portraits: Path, seed: int, folder: Path, noise: int = 1) -> "Gallery":
        """Generate a gallery in `folder`. `noise` multiplies the rate of each kind of fault."""
        command = [sys.executable, tool, "make", folder, "--faces", portraits, "--seed", str(seed)]
        subprocess.run([*command, "--noise", str(noise)], check=True, stdout=subprocess.DEVNULL)
        return cls(tool, folder)

    @property
    def photos(self) -> list[Path]:
        return sorted((self.folder / "photos").iterdir())

    def score(self, workspace: Path, min_images: int = 15) -> Metrics:
        """Score the workspace's export against the ground truth."""
        command = [sys.executable, self.tool, "score", self.folder, workspace / "dataset" / "manifest.csv"]
        return json.loads(subprocess.check_output([*command, "--min-images", str(min_images)]))


def label_quality(gallery: Gallery, pack: Path, workspace: Path) -> Iterator[Figure]:
    """Build from the gallery's site, and measure precision and recall with each labelling method."""
    with serve(gallery.folder) as site:
        cost = webface("build", f"{site}index.html", "-w", workspace, "--pack", pack, "--exclude", "none")
    metrics = gallery.score(workspace)
    precision, recall = metrics["precision"], metrics["recall"]
    yield Figure("Gallery over HTTP: precision", f"{precision:.2%}", "≥ 99.5%", precision >= 0.995)
    yield Figure("Gallery over HTTP: recall", f"{recall:.2%}", "≥ 95%", recall >= 0.95)
    yield Figure(
        "Peak memory, all processes", f"{cost.peak_bytes / 1e9:.2f} GB", "< 2 GB", cost.peak_bytes < 2e9
    )

    webface("build", "-w", workspace, "--method", "paper")
    metrics = gallery.score(workspace)
    precision, recall = metrics["precision"], metrics["recall"]
    yield Figure("The same with `--method paper`: precision, recall", f"{precision:.1%}, {recall:.1%}")


def crawl_speed(gallery: Gallery, scratch: Path) -> Iterator[Figure]:
    """Measure the crawl rate on loopback, and whether memory grows with the number of URLs."""
    photo_count = len(gallery.photos)
    with serve(gallery.folder) as site:
        rate = photo_count / webface("crawl", f"{site}index.html", "-w", scratch / "site").seconds
        yield Figure("Crawling the gallery's site", f"{rate:.0f} photos/s", "≥ 200 photos/s", rate >= 200)

        # The server ignores the query string, so each value of it gives every file another URL.
        with (gallery.folder / "photos.csv").open(encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        peaks = []
        for copies in (2, 20):
            photo_list = scratch / f"{copies}.csv"
            with photo_list.open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file)
                writer.writerow(["image", "id", "name"])
                for copy in range(copies):
                    writer.writerows([f"{site}{row['image']}?{copy}", row["id"], row["name"]] for row in rows)
            peaks.append(webface("import", photo_list, "-w", scratch / f"{copies}").peak_bytes)
    sizes = ", ".join(f"{peak / 1e6:.0f} MB" for peak in peaks)
    title = f"Peak memory, fetching {2 * photo_count:,} and {20 * photo_count:,} addresses"
    yield Figure(title, sizes, "within 10%", peaks[1] < 1.1 * peaks[0])


def build_speed(gallery: Gallery, pack: Path, workspace: Path) -> Iterator[Figure]:
    """Time a build from the photo list against a loop of stock InsightFace over the same photos."""
    stock = Stock(pack)
    photos = gallery.photos

    def time_stock(subset: list[Path]) -> float:
        started = time.perf_counter()
        for photo in subset:
            stock.faces(photo)
        return time.perf_counter() - started

    # The baseline runs half before the build and half after it, in case the machine's speed drifts.
    stock_seconds = time_stock(photos[::2])
    build = ("build", gallery.folder / "photos.csv", "-w", workspace, "--pack", pack, "--exclude", "none")
    build_seconds = seconds_for(*build)
    inference_seconds = _detect_and_embed_seconds(gallery, pack, workspace.with_name("inference"))
    stock_seconds += time_stock(photos[1::2])

    yield Figure("Stock loop, detecting and embedding", f"{len(photos) / stock_seconds:.1f} photos/s")
    yield Figure("Whole `build` from the list", f"{len(photos) / build_seconds:.1f} photos/s")
    speedup = stock_seconds / build_seconds
    yield Figure("Speed against stock", f"{speedup:.1f}×", "≥ 8×", speedup >= 8)
    speedup = stock_seconds / inference_seconds
    yield Figure("Detecting and embedding alone", f"{speedup:.1f}×", "≥ 12×", speedup >= 12)
    share = _share_in_networks(photos[::5], pack)
    yield Figure("Share of a worker's CPU time inside the networks", f"{share:.0%}", "≥ 85%", share >= 0.85)
    yield Figure("A second `build`", f"{seconds_for(*build):.1f} s")


def _detect_and_embed_seconds(gallery: Gallery, pack: Path, root: Path) -> float:
    """Time detection and embedding, including the workers' start-up and the writes to the catalog."""
    pipeline.import_(gallery.folder / "photos.csv", root)
    with read_workspace(root) as workspace:
        started = time.perf_counter()
        context = Context.of(root, {"pack": pack})
        detect_inputs = stage_inputs(context, Stage.DETECT)
        embed_inputs = stage_inputs(context, Stage.EMBED)
        detect(workspace.storage, detect_inputs, context.pack, Compute("cpu", workers=0), embed_inputs)
        return time.perf_counter() - started


def _share_in_networks(photos: list[Path], pack_folder: Path) -> float:
    """Return the share of a worker's CPU time that it spends in ONNX Runtime."""
    pack = open_pack(pack_folder)
    numbered_photos = list(enumerate(photos))
    network_seconds = []
    detect_faces(pack, "cpu", _MIN_FACE, embed=True, photos=numbered_photos[:5])  # to warm up
    # Imported late, so that webface has turned its telemetry off first.
    from onnxruntime import InferenceSession

    def timed_run(*arguments: object, run=InferenceSession.run) -> object:
        started = time.thread_time()
        outputs = run(*arguments)
        network_seconds.append(time.thread_time() - started)
        return outputs

    with patch.object(InferenceSession, "run", timed_run):
        started = time.thread_time()
        for batch in batched(numbered_photos, _BATCH):
            detect_faces(pack, "cpu", _MIN_FACE, embed=True, photos=batch)
        return sum(network_seconds) / (time.thread_time() - started)
