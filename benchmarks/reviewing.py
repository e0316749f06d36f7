"""The review's queue: how soon a reviewer who knows the truth meets the wrong labels."""

import csv
import json
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests

from benchmarks.command import webface
from benchmarks.figures import Figure
from benchmarks.gallery import Gallery

_WRONG_LABELS, _SHARE = 30, 0.05


@contextmanager
def served(workspace: Path) -> Iterator[str]:
    """The address of `webface review`'s API."""
    command = [sys.executable, "-m", "webface", "review", "-w", workspace, "--port", "0"]
    with subprocess.Popen([*command, "--reviewer", "benchmark"], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http\S+", server.stdout.readline())[0] + "api/"
        finally:
            server.terminate()


class Oracle:
    """A simulated reviewer, who answers from the gallery's truth."""

    def __init__(self, gallery: Gallery, api: str) -> None:
        truth = json.loads((gallery.folder / "truth.json").read_text())
        self._person = {key: about["person"] for key, about in truth["subjects"].items()}
        self._faces = {photo["file"]: photo["faces"] for photo in truth["photos"]}
        self._api = api

    def is_right(self, key: str, image: str, box: list[float]) -> bool:
        x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
        return any(
            face["person"] == self._person[key] and x1 <= x <= x2 and y1 <= y <= y2
            for face in self._faces[Path(image).name]
            for x1, y1, x2, y2 in [face["box"]]
        )

    def answer(self, card: dict) -> tuple[dict, int]:
        """The decision, and the number of faces that it took a look at."""
        key = card["subject"]["id"]
        if card["kind"] == "merge":
            other = card["other"]["id"]
            kind = "merge" if self._person[key] == self._person[other] else "apart"
            return {"kind": kind, "subject": key, "other": other}, 2
        if card["kind"] == "seed":
            faces = [one["faces"][0] for one in card["candidates"]]
            theirs = [face for face in faces if self._shows(key, face)][:1]
            return {"kind": "seed" if theirs else "drop", "subject": key, "faces": theirs}, len(faces)
        tags = [key, *(tag["id"] for tag in card["photo"]["tags"])]
        shown = next((tag for tag in tags if self._shows(tag, card["face"])), None)
        return {"kind": "accept" if shown else "reject", "subject": shown or key, "faces": [card["face"]]}, 1

    def _shows(self, key: str, face: dict) -> bool:
        photo = requests.get(f"{self._api}photos/{face['photo']}").json()
        return self.is_right(key, photo["sources"][0]["image"], face["box"])


@dataclass(frozen=True)
class Sitting:
    faces: int  # in the dataset
    queued: int
    wrong: int
    left: int  # after the review and a build, any new ones included
    missed: int  # of those, the ones that were wrong before
    met_at: list[int]  # the faces seen when each wrong label came up


def sit(gallery: Gallery, workspace: Path) -> Sitting:
    """Answer from the top of the queue, for a twentieth as many faces as the dataset has. Then build."""
    with served(workspace) as api:
        oracle, seen, met_at = Oracle(gallery, api), 0, []
        faces, wrong = _wrong_labels(oracle, workspace)
        queued = sum(requests.get(f"{api}queue").json()["counts"].values())
        while cards := requests.get(f"{api}queue").json()["cards"]:
            step, looks = oracle.answer(cards[0])
            if (seen := seen + looks) > _SHARE * faces:
                break
            requests.post(f"{api}decide", json=step).raise_for_status()
            is_confirmed = step["kind"] == "accept" and step["subject"] == cards[0]["subject"]["id"]
            met_at += [seen] if cards[0]["kind"] == "face" and not is_confirmed else []
    webface("build", "-w", workspace)
    _, left = _wrong_labels(oracle, workspace)
    return Sitting(faces, queued, len(wrong), len(left), len(left & wrong), met_at)


def queue(tool: Path, portraits: Path, pack: Path, first_seed: int, scratch: Path) -> Iterator[Figure]:
    sittings: list[Sitting] = []
    while sum(one.wrong for one in sittings) < _WRONG_LABELS:
        seed = first_seed + len(sittings)
        gallery, workspace = Gallery.make(tool, portraits, seed, scratch / "gallery", 3), scratch / "work"
        webface("build", gallery.folder / "photos.csv", "-w", workspace, "--pack", pack, "--exclude", "none")
        sittings.append(sit(gallery, workspace))
        shutil.rmtree(scratch)
    return pooled(sittings)


def pooled(sittings: list[Sitting]) -> Iterator[Figure]:
    wrong, left = sum(one.wrong for one in sittings), sum(one.left for one in sittings)
    title = f"Wrong labels gone after 5% of the faces, in {len(sittings)} galleries"
    yield Figure(title, f"{wrong - left} of {wrong}", "≥ 80%", left <= wrong / 5)
    missed = sum(one.missed for one in sittings)
    yield Figure("Of those left: not reached, and new after the review", f"{missed}, {left - missed}")
    early = sum(at <= _SHARE * one.queued for one in sittings for at in one.met_at)
    yield Figure("Met within the first 5% of the queue itself", f"{early} of {wrong}")


def _wrong_labels(oracle: Oracle, workspace: Path) -> tuple[int, set[str]]:
    """The number of faces, and the files of the wrong ones."""
    with (workspace / "dataset/manifest.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    boxes = [[float(row[edge]) for edge in ("x1", "y1", "x2", "y2")] for row in rows]
    return len(rows), {
        row["file"]
        for row, box in zip(rows, boxes, strict=True)
        if not oracle.is_right(row["id"], row["image"], box)
    }
