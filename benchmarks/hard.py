"""Measure label quality on hard, real faces with many wrong labels: masks, sunglasses and small crops."""

import json
import random
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from benchmarks.cleaning import estimate_figure, read_csv, status
from benchmarks.command import webface
from benchmarks.figures import Figure
from benchmarks.gallery import Gallery

_SEEDS = 3
_HARD_OPTIONS = ("--skip", "duplicates", "--min-images", 5)  # the sets hold copies of their own
_MIN_MASKED = 0.85
_PLAIN, _MASKED = 13, 10  # photos of a person with two looks


@dataclass(frozen=True)
class HardSets:
    """The unpacked sets, the tools that make benchmarks of them, and where to build those."""

    folder: Path  # with rof/, bollywood/ and celeba/, each a folder per person
    tools: Path
    pack: Path
    scratch: Path

    def tool(self, *arguments: object) -> str:
        command = [sys.executable, self.tools / "hard.py", *map(str, arguments)]
        return subprocess.check_output(command, text=True)

    def build(self, source: Path, *options: object) -> Path:
        workspace = self.scratch / "work"
        webface("build", source, "-w", workspace, "--pack", self.pack, "--exclude", "none", *options)
        return workspace

    def folders(self, name: str, wrong: float, seed: int) -> dict:
        out = self._clean_scratch() / "set"
        self.tool("folders", self.folder / name, out, "--wrong", wrong, "--seed", seed)
        return self._score(out, self.build(out / "folders", *_HARD_OPTIONS))

    def swapped(self, seed: int) -> dict:
        out = self._clean_scratch() / "set"
        self.tool("swap", self.folder / "celeba", out, "--seed", seed)
        return self._score(out, self.build(out / "folders", "--min-images", 3), "--allow-merges")

    def tagged(self, seed: int) -> dict:
        tiles = self._clean_scratch() / "tiles"
        self.tool("tiles", self.folder / "rof", tiles, "--seed", seed)
        gallery = Gallery.make(self.tools / "gallery.py", tiles, seed, self.scratch / "gallery", noise=2)
        workspace = self.build(gallery.folder / "photos.csv", *_HARD_OPTIONS)
        metrics = gallery.score(workspace, min_images=5)
        wrong = round(metrics["faces"] * (1 - metrics["precision"]))
        return metrics | {"wrong": wrong, "expected": status(workspace)["expected_wrong"]}

    def two_looks(self, seed: int) -> tuple[Path, int]:
        """Write plain and masked photos of all who have enough. Return the folder and their number."""
        rng, source, people = random.Random(seed), self._clean_scratch() / "looks", 0
        for person in sorted((self.folder / "rof").iterdir()):
            plain, masked = (sorted(person.glob(f"{kind}-*")) for kind in ("neutral", "masked"))
            if len(plain) >= _PLAIN and len(masked) >= _MASKED:
                (source / person.name).mkdir(parents=True)
                people += 1
                for file in (*rng.sample(plain, _PLAIN), *rng.sample(masked, _MASKED)):
                    shutil.copy(file, source / person.name)
        return source, people

    def _score(self, out: Path, workspace: Path, *options: object) -> dict:
        metrics = json.loads(self.tool("score", out, workspace / "dataset/manifest.csv", *options))
        return metrics | {"expected": status(workspace)["expected_wrong"]}

    def _clean_scratch(self) -> Path:
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(parents=True)
        return self.scratch


def hard_faces(sets: HardSets, first_seed: int) -> Iterator[Figure]:
    """Yield each benchmark's mean over three seeds. CelebA, which is large, has one."""
    seeds = range(first_seed, first_seed + _SEEDS)
    runs = [sets.folders("rof", 0.3, seed) for seed in seeds]
    yield from _figures("ROF as folders, 30% wrong", runs, 0.998, 0.955)
    masked = mean(run["recall_by_kind"]["masked"] for run in runs)
    yield Figure("Its masked faces kept", f"{masked:.1%}", f"≥ {_MIN_MASKED:.0%}", masked >= _MIN_MASKED)
    for name, title in (("rof", "ROF"), ("bollywood", "Bollywood")):
        runs = [sets.folders(name, 0.6, seed) for seed in seeds]
        yield from _figures(f"{title} as folders, 60% wrong", runs, 0.995, 0.95)
    yield from _figures("ROF as a tagged gallery", [sets.tagged(seed) for seed in seeds], 0.998, 0.95)
    yield from _two_looks(sets, first_seed)
    yield from _figures("CelebA", [sets.swapped(first_seed)], 0.9985, 0.96)


def _figures(title: str, runs: list[dict], min_precision: float, min_recall: float) -> Iterator[Figure]:
    precision, recall, expected, wrong = (
        mean(run[key] for run in runs) for key in ("precision", "recall", "expected", "wrong")
    )
    yield Figure(
        f"{title}: precision, recall",
        f"{precision:.2%}, {recall:.2%}",
        f"≥ {min_precision:.2%}, ≥ {min_recall:.1%}",
        precision >= min_precision and recall >= min_recall,
    )
    yield estimate_figure(title, expected, wrong, factor=1.5)


def _two_looks(sets: HardSets, seed: int) -> Iterator[Figure]:
    source, people = sets.two_looks(seed)
    for skip, target in (("duplicates", "all people"), ("looks", "")):
        workspace = sets.build(source, *_HARD_OPTIONS, "--skip", skip)
        rows = read_csv(workspace / "dataset/manifest.csv")
        kept = len({row["id"] for row in rows})
        masked = sum("masked-" in row["image"] for row in rows) / (people * _MASKED)
        title = f"{_PLAIN} plain and {_MASKED} masked photos each" if target else "The same, `--skip looks`"
        value = f"{kept} of {people}, {masked:.1%}"
        yield Figure(f"{title}: people kept, masked faces kept", value, target, kept == people or not target)
