"""Duplicates, split people, wrong labels and benchmark overlap, against known truth."""

import csv
import json
import random
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.command import webface
from benchmarks.figures import Figure
from benchmarks.gallery import Gallery

_STEPS = ("looks", "merges", "duplicates")


def galleries(plain: Gallery, noisy: Gallery, pack: Path, scratch: Path) -> Iterator[Figure]:
    def built(gallery: Gallery, listed: Path, *options: object) -> tuple[dict[str, float], Path]:
        workspace = scratch / f"{gallery.folder.name}-work"
        webface("build", listed, "-w", workspace, "--pack", pack, "--exclude", "none", *options)
        return gallery.grades(workspace), workspace

    rows = _rows(plain.folder / "photos.csv")
    listed = plain.folder / "changing.csv"
    _write(listed, rows)
    first, workspace = built(plain, listed)
    yield _graded("Gallery", first, 0.998, 0.98)
    yield _estimate("Gallery", workspace, round(first["faces"] * (1 - first["precision"])))
    _write(listed, [row | {"main": ""} for row in rows])
    yield _graded(
        "With no main photos", built(plain, listed)[0], first["precision"] - 0.005, first["recall"] - 0.005
    )

    listed = noisy.folder / "photos.csv"
    grades, workspace = built(noisy, listed)
    yield _graded("At noise 3", grades, 0.995, 0.96)
    yield _estimate("At noise 3", workspace, round(grades["faces"] * (1 - grades["precision"])))
    for step in ("labels", *_STEPS):
        yield Figure(f"At noise 3, `--skip {step}`", _shown(built(noisy, listed, "--skip", step)[0]))
    yield Figure(
        "At noise 3, `--method paper`", _shown(built(noisy, listed, "--skip", "none", "--method", "paper")[0])
    )


def audit(cfp: Path, pack: Path, workspace: Path, seed: int) -> Iterator[Figure]:
    chance, files, moved = random.Random(seed), sorted(cfp.glob("*/*.jpg")), 0
    folders = sorted({file.parent for file in files})
    for moved, file in enumerate(chance.sample(files, len(files) // 10), 1):
        file.rename(chance.choice([one for one in folders if one != file.parent]) / f"moved_{moved}.jpg")
    webface("build", cfp, "-w", workspace, "--pack", pack, "--exclude", "none", "--min-images", 1)

    kept = [Path(row["image"]).name for row in _rows(workspace / "dataset/manifest.csv")]
    missed = sum(name.startswith("moved") for name in kept)
    yield Figure(
        f"CFP: caught, of {moved} moved images", f"{1 - missed / moved:.1%}", "≥ 99%", missed <= moved / 100
    )
    for pose, least in (("frontal", 0.97), ("profile", 0.85)):
        share = sum(name.startswith(pose) for name in kept) / len(list(cfp.glob(f"*/{pose}*")))
        yield Figure(f"CFP: other {pose} images kept", f"{share:.1%}", f"≥ {least:.0%}", share >= least)
    yield _estimate("CFP", workspace, missed)
    yield Figure("CFP: people merged", str(_status(workspace)["subjects"]["dropped"].get("merged", 0)))


def overlap(cfp: Path, lfw: Path, shared: Path, pack: Path, workspace: Path) -> Iterator[Figure]:
    def removed(*options: object) -> set[str]:
        webface("build", cfp, "-w", workspace, "--pack", pack, "--exclude", lfw, "--min-images", 1, *options)
        return {row["id"] for row in _rows(workspace / "dataset/excluded.csv") if row["reason"] == "overlap"}

    def figure(title: str, gone: set[str], wanted: set[str], least: float | None) -> Figure:
        found, others = len(gone & wanted), len(gone - wanted)
        text = f"{found} of {len(wanted)}, and {others} others"
        if least is None:
            return Figure(title, text)
        return Figure(title, text, f"≥ {least:.0%}, and ≤ 6", found >= least * len(wanted) and others <= 6)

    people = {row["cfp"] for row in _rows(shared)}
    yield figure("CFP's LFW people removed by name alone", removed("--skip", "face-overlap"), people, None)
    yield figure("By name and face", removed("--skip", "none"), people, 1)
    aliases = {name: f"Zq{at} Xv" for at, name in enumerate(sorted(people))}
    for name, alias in aliases.items():
        (cfp / name).rename(cfp / alias)
    yield figure("Under unrelated names", removed() - people, set(aliases.values()), 0.9)


def _graded(title: str, grades: dict[str, float], precision: float, recall: float) -> Figure:
    is_met = grades["precision"] >= precision and grades["recall"] >= recall
    is_met &= grades["repeats"] <= 10 and not grades["split_people"]
    target = f"≥ {precision:.1%}, ≥ {recall:.1%}, ≤ 10, 0"
    return Figure(f"{title}: precision, recall, repeats, split people", _shown(grades), target, is_met)


def _shown(grades: dict[str, float]) -> str:
    return f"{grades['precision']:.2%}, {grades['recall']:.2%}, {grades['repeats']}, {grades['split_people']}"


def _estimate(title: str, workspace: Path, wrong: int) -> Figure:
    expected = _status(workspace)["expected_wrong"]
    is_met = abs(expected - wrong) <= 5 or wrong / 3 <= expected <= wrong * 3
    return Figure(
        f"{title}: wrong labels expected, and found", f"{expected}, {wrong}", "within 3× or 5", is_met
    )


def _status(workspace: Path) -> dict:
    return json.loads(
        subprocess.check_output([sys.executable, "-m", "webface", "status", "--json", "-w", workspace])
    )


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _write(path: Path, rows: list[dict[str, str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
