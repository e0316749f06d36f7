"""Label quality, speed and memory on the gallery: real faces under noisy tags."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.command import webface
from benchmarks.figures import Figure
from benchmarks.stock import Stock
from webface.demo.site import serve


@dataclass(frozen=True)
class Gallery:
    tool: Path
    folder: Path

    @classmethod
    def make(cls, tool: Path, faces: Path, seed: int, folder: Path) -> "Gallery":
        command = [sys.executable, tool, "make", folder, "--faces", faces, "--seed", str(seed)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return cls(tool, folder)

    @property
    def photos(self) -> list[Path]:
        return sorted((self.folder / "photos").iterdir())

    def score(self, workspace: Path) -> tuple[float, float]:
        command = [sys.executable, self.tool, "score", self.folder, workspace / "dataset" / "manifest.csv"]
        score = json.loads(subprocess.check_output(command))
        return score["precision"], score["recall"]


def labels(gallery: Gallery, pack: Path, workspace: Path) -> Iterator[Figure]:
    with serve(gallery.folder) as site:
        cost = webface("build", f"{site}index.html", "-w", workspace, "--pack", pack, "--exclude", "none")
    precision, recall = gallery.score(workspace)
    yield Figure("Gallery over HTTP: precision", f"{precision:.2%}", "≥ 99.5%", precision >= 0.995)
    yield Figure("Gallery over HTTP: recall", f"{recall:.2%}", "≥ 95%", recall >= 0.95)
    yield Figure(
        "Peak memory, all processes", f"{cost.peak_bytes / 1e9:.2f} GB", "< 2 GB", cost.peak_bytes < 2e9
    )

    webface("build", "-w", workspace, "--method", "paper")
    precision, recall = gallery.score(workspace)
    yield Figure("The same with `--method paper`: precision, recall", f"{precision:.1%}, {recall:.1%}")


def speed(gallery: Gallery, pack: Path, workspace: Path) -> Iterator[Figure]:
    stock, photos = Stock(pack), gallery.photos

    def stock_seconds(share: list[Path]) -> float:
        started = time.perf_counter()
        for photo in share:
            stock.faces(photo)
        return time.perf_counter() - started

    # Half before and half after, in case the machine's speed drifts.
    theirs = stock_seconds(photos[::2])
    build = ("build", gallery.folder / "photos.csv", "-w", workspace, "--pack", pack, "--exclude", "none")
    ours = webface(*build).seconds
    theirs += stock_seconds(photos[1::2])

    yield Figure("Stock loop, detecting and embedding", f"{len(photos) / theirs:.1f} photos/s")
    yield Figure("Whole `build` from the list", f"{len(photos) / ours:.1f} photos/s")
    yield Figure("Speed against stock", f"{theirs / ours:.1f}×", "≥ 5×", theirs / ours >= 5)
    yield Figure("A second `build`", f"{webface(*build).seconds:.1f} s")
