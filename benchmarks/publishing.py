"""Exports, a rebuild from links, and erasure, on the gallery's site."""

import json
import shutil
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.command import webface
from benchmarks.figures import Figure
from benchmarks.gallery import Gallery
from webface.demo.site import serve

_FORGOTTEN = 12  # people, one after another


def publish(gallery: Gallery, pack: Path, scratch: Path) -> Iterator[Figure]:
    work, copy = scratch / "work", scratch / "copy"
    with serve(gallery.folder) as site:
        build = ("build", f"{site}index.html", "-w", work, "--pack", pack, "--exclude", "none")
        webface(*build)
        faces = json.loads((work / "dataset/dataset.json").read_text())["faces"]
        for layout in ("recordio", "webdataset"):
            rate = (
                faces / webface("export", "-w", work, "--format", layout, "--out", scratch / layout).seconds
            )
            yield Figure(
                f"Exporting {faces:,} faces as {layout}", f"{rate:.0f} faces/s", "≥ 300", rate >= 300
            )

        webface("export", "-w", work, "--release", "v1")
        webface("build", work / "releases/v1", "-w", copy)
        files = [
            path.relative_to(work) for path in (work / "dataset/manifest.csv", *work.glob("dataset/*/*"))
        ]
        differing = sum((work / file).read_bytes() != (copy / file).read_bytes() for file in files)
        yield Figure("Rebuilt from links: manifest and crops that differ", str(differing), "0", not differing)

        pruned = shutil.copytree(work, scratch / "pruned")
        webface("prune", "-w", pruned)
        sizes = [sum(path.stat().st_size for path in one.glob("photos/*/*")) / 1e6 for one in (work, pruned)]
        yield Figure("The photo store, before and after `prune`", f"{sizes[0]:.0f} MB, {sizes[1]:.0f} MB")

        yield from _forget(gallery, site, work, build)


def _forget(gallery: Gallery, site: str, work: Path, build: tuple) -> Iterator[Figure]:
    truth = json.loads((gallery.folder / "truth.json").read_text())
    person = {key: about["person"] for key, about in truth["subjects"].items()}
    tagged, shown = defaultdict(set), defaultdict(set)
    for photo in truth["photos"]:
        for who in (person[tag] for tag in photo["tags"]):
            tagged[who].add(photo["file"])
        for face in photo["faces"]:
            shown[face["person"]].add(photo["file"])
    # Those who are most often in a photo without their tag are the hardest to erase.
    hardest = Counter({key: len(shown[who] - tagged[who]) for key, who in person.items()})
    keys = list({person[key]: key for key, _ in hardest.most_common(_FORGOTTEN)}.values())

    before = _stored(work)
    seconds = [webface("forget", f"{site}people/{key}/", "--yes", "-w", work).seconds for key in keys]
    webface(*build)
    gone = before - _stored(work)
    by_tag, by_face = (set().union(*(photos[person[key]] for key in keys)) for photos in (tagged, shown))
    title = f"After forgetting {len(keys)} people and a new `build`"
    yield Figure(
        f"{title}: photos that tag them, gone",
        f"{len(by_tag & gone)} of {len(by_tag)}",
        "all",
        by_tag <= gone,
    )
    yield Figure(
        "Photos that show them untagged, gone", f"{len((by_face - by_tag) & gone)} of {len(by_face - by_tag)}"
    )
    yield Figure("Other photos gone", str(len(gone - by_tag - by_face)))
    yield Figure("The first `forget`, and the last", f"{seconds[0]:.0f} s, {seconds[-1]:.0f} s")


def _stored(work: Path) -> set[str]:
    with closing(sqlite3.connect(work / "catalog.sqlite")) as db:
        return {Path(image).name for (image,) in db.execute("SELECT image FROM links WHERE photo_id")}
