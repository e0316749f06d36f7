"""Kill each stage at random moments, build on, and compare the export with an unbroken run's."""

import hashlib
import random
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from benchmarks.command import webface
from benchmarks.figures import Figure
from webface import pipeline
from webface.demo.album import Album
from webface.demo.site import serve, write_site

_KILLS = 50
_DATED = ("dataset.json", "DATASHEET.md", "croissant.json", "SHA256SUMS")


def kills(pack: Path, seed: int, scratch: Path) -> Iterator[Figure]:
    """A run that is killed goes on from there in the same workspace, so each takes a kill in every stage."""
    chance, work, landed, differing = random.Random(seed), scratch / "work", [], 0
    write_site(Album(), scratch / "site")
    with serve(scratch / "site") as site:
        stages = [("crawl", site), ("detect",), ("embed",), ("seed",), ("assign",), ("curate",), ("export",)]

        def start() -> None:
            shutil.rmtree(work, ignore_errors=True)
            pipeline.init(work, pack=pack, min_images=5, exclude="none")

        start()
        idle = webface("status", "-w", work).seconds
        seconds = [webface(*stage, "-w", work).seconds for stage in stages]
        wanted, runs = _fingerprint(work), 0
        while len(landed) < _KILLS:
            start()
            for stage, usual in zip(stages, seconds, strict=True):
                # Most of `idle` is start-up, in which a kill would prove nothing.
                for _ in range(2):
                    if not _is_killed([*stage, "-w", work], chance.uniform(0.7 * idle, usual)):
                        break
                    landed.append(stage[0])
                else:
                    pipeline.crawl(site, work) if stage[0] == "crawl" else getattr(pipeline, stage[0])(work)
            runs, differing = runs + 1, differing + (_fingerprint(work) != wanted)
    spread = ", ".join(f"{stage[0]} {landed.count(stage[0])}" for stage in stages)
    title = f"{len(landed)} kills ({spread}): exports that differ, of {runs}"
    yield Figure(title, str(differing), "0", not differing)


def _is_killed(arguments: list, after: float) -> bool:
    command = [sys.executable, "-m", "webface", *map(str, arguments)]
    with suppress(subprocess.TimeoutExpired):  # upon which it is sent SIGKILL
        subprocess.run(command, timeout=after, check=True, stdout=subprocess.DEVNULL)
        return False
    return True


def _fingerprint(work: Path) -> dict[Path, bytes]:
    files = (path for path in (work / "dataset").rglob("*") if path.is_file() and path.name not in _DATED)
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}
