"""Measure exports, a rebuild from links, `prune` and `forget`, on the gallery's site."""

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

_PEOPLE_TO_FORGET = 12


def export_and_erase(gallery: Gallery, pack: Path, scratch: Path) -> Iterator[Figure]:
    """Build from the gallery's site, and then export, rebuild, prune and erase from that dataset."""
    workspace = scratch / "work"
    rebuilt = scratch / "copy"
    with serve(gallery.folder) as site:
        build = ("build", f"{site}index.html", "-w", workspace, "--pack", pack, "--exclude", "none")
        webface(*build)
        faces = json.loads((workspace / "dataset/dataset.json").read_text())["faces"]
        for export_format in ("recordio", "webdataset"):
            cost = webface(
                "export", "-w", workspace, "--format", export_format, "--out", scratch / export_format
            )
            rate = faces / cost.seconds
            yield Figure(
                f"Exporting {faces:,} faces as {export_format}", f"{rate:.0f} faces/s", "≥ 300", rate >= 300
            )

        webface("export", "-w", workspace, "--release", "v1")
        webface("build", workspace / "releases/v1", "-w", rebuilt)
        exported = [workspace / "dataset/manifest.csv", *workspace.glob("dataset/*/*")]
        differing = sum(
            path.read_bytes() != (rebuilt / path.relative_to(workspace)).read_bytes() for path in exported
        )
        yield Figure("Rebuilt from links: manifest and crops that differ", str(differing), "0", not differing)

        pruned = shutil.copytree(workspace, scratch / "pruned")
        webface("prune", "-w", pruned)
        sizes = f"{_store_megabytes(workspace):.0f} MB, {_store_megabytes(pruned):.0f} MB"
        yield Figure("The photo store, before and after `prune`", sizes)

        yield from _forget(gallery, site, workspace, build)


def _forget(gallery: Gallery, site: str, workspace: Path, build: tuple) -> Iterator[Figure]:
    """Forget people one at a time, run the `build` command again, and count the photos that are erased."""
    truth = json.loads((gallery.folder / "truth.json").read_text())
    person_of = {key: subject["person"] for key, subject in truth["subjects"].items()}
    tagged_in = defaultdict(set)  # photos, by person
    shown_in = defaultdict(set)
    for photo in truth["photos"]:
        for key in photo["tags"]:
            tagged_in[person_of[key]].add(photo["file"])
        for face in photo["faces"]:
            shown_in[face["person"]].add(photo["file"])
    # The people who most often appear untagged are the hardest to erase.
    untagged_counts = Counter(
        {key: len(shown_in[person] - tagged_in[person]) for key, person in person_of.items()}
    )
    # Two subjects can be one person, who is forgotten only once.
    key_of = {person_of[key]: key for key, _ in untagged_counts.most_common(_PEOPLE_TO_FORGET)}

    stored_before = _stored_photos(workspace)
    seconds = [
        webface("forget", f"{site}people/{key}/", "--yes", "-w", workspace).seconds for key in key_of.values()
    ]
    webface(*build)
    erased = stored_before - _stored_photos(workspace)
    tagged = {photo for person in key_of for photo in tagged_in[person]}
    untagged = {photo for person in key_of for photo in shown_in[person]} - tagged
    title = f"After forgetting {len(key_of)} people and a new `build`: photos that tag them, gone"
    yield Figure(title, f"{len(tagged & erased)} of {len(tagged)}", "all", tagged <= erased)
    yield Figure("Photos that show them untagged, gone", f"{len(untagged & erased)} of {len(untagged)}")
    yield Figure("Other photos gone", str(len(erased - tagged - untagged)))
    yield Figure("The first `forget`, and the last", f"{seconds[0]:.0f} s, {seconds[-1]:.0f} s")


def _store_megabytes(workspace: Path) -> float:
    return sum(path.stat().st_size for path in workspace.glob("photos/*/*")) / 1e6


def _stored_photos(workspace: Path) -> set[str]:
    """Return the gallery's file names for the photos that the workspace holds."""
    with closing(sqlite3.connect(workspace / "catalog.sqlite")) as db:
        images = db.execute("SELECT image FROM links WHERE photo_id UNION SELECT image FROM withdrawn")
        return {Path(image).name for (image,) in images}
