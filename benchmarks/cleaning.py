"""Measure the removal of near-duplicates, split identities, wrong labels and benchmark overlap."""

import csv
import json
import random
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.command import WEBFACE, webface
from benchmarks.figures import Figure
from benchmarks.gallery import Gallery, Metrics

_ABLATED_STEPS = ("labels", "looks", "merges", "duplicates")


def cleaning_steps(base: Gallery, noisy: Gallery, pack: Path, scratch: Path) -> Iterator[Figure]:
    """Score both galleries, the base one without its main photos, and the noisy one with each step off."""

    def workspace_of(gallery: Gallery) -> Path:
        return scratch / f"{gallery.folder.name}-work"

    def build_and_score(gallery: Gallery, photo_list: Path, *options: object) -> Metrics:
        workspace = workspace_of(gallery)
        webface("build", photo_list, "-w", workspace, "--pack", pack, "--exclude", "none", *options)
        return gallery.score(workspace)

    # The copy is edited in place, so that the second build takes it as the same source.
    rows = read_csv(base.folder / "photos.csv")
    photo_list = base.folder / "changing.csv"
    _write_csv(photo_list, rows)
    baseline = build_and_score(base, photo_list)
    yield _quality_figure("Gallery", baseline, 0.998, 0.98)
    yield _estimate_figure("Gallery", workspace_of(base), _count_wrong_labels(baseline))
    _write_csv(photo_list, [row | {"main": ""} for row in rows])
    metrics = build_and_score(base, photo_list)
    yield _quality_figure(
        "With no main photos", metrics, baseline["precision"] - 0.005, baseline["recall"] - 0.005
    )

    photo_list = noisy.folder / "photos.csv"
    metrics = build_and_score(noisy, photo_list)
    yield _quality_figure("At noise 3", metrics, 0.995, 0.96)
    yield _estimate_figure("At noise 3", workspace_of(noisy), _count_wrong_labels(metrics))
    for step in _ABLATED_STEPS:
        metrics = build_and_score(noisy, photo_list, "--skip", step)
        yield Figure(f"At noise 3, `--skip {step}`", _format_metrics(metrics))
    metrics = build_and_score(noisy, photo_list, "--skip", "none", "--method", "paper")
    yield Figure("At noise 3, `--method paper`", _format_metrics(metrics))


def label_noise(cfp: Path, pack: Path, workspace: Path, seed: int) -> Iterator[Figure]:
    """Move a tenth of CFP's images into other people's folders, and count how many a build drops."""
    rng = random.Random(seed)
    images = sorted(cfp.glob("*/*.jpg"))
    folders = sorted({image.parent for image in images})
    moved = len(images) // 10
    for number, image in enumerate(rng.sample(images, moved), 1):
        wrong_folder = rng.choice([folder for folder in folders if folder != image.parent])
        image.rename(wrong_folder / f"moved_{number}.jpg")
    webface("build", cfp, "-w", workspace, "--pack", pack, "--exclude", "none", "--min-images", 1)

    kept = [Path(row["image"]).name for row in read_csv(workspace / "dataset/manifest.csv")]
    missed = sum(name.startswith("moved") for name in kept)
    yield Figure(
        f"CFP: caught, of {moved} moved images", f"{1 - missed / moved:.1%}", "≥ 99%", missed <= moved / 100
    )
    for pose, target in (("frontal", 0.97), ("profile", 0.85)):
        share = sum(name.startswith(pose) for name in kept) / len(list(cfp.glob(f"*/{pose}*")))
        yield Figure(f"CFP: other {pose} images kept", f"{share:.1%}", f"≥ {target:.0%}", share >= target)
    yield _estimate_figure("CFP", workspace, missed)
    yield Figure("CFP: people merged", str(status(workspace)["subjects"]["dropped"].get("merged", 0)))


def overlap(cfp: Path, lfw: Path, shared_people: Path, pack: Path, workspace: Path) -> Iterator[Figure]:
    """Build CFP with LFW excluded, and count the people removed by name, by name and face, and by face.

    `shared_people` is the ground truth: a CSV whose `cfp` column names CFP's people who are also in LFW.
    """

    def removed_by_build(*options: object) -> set[str]:
        webface("build", cfp, "-w", workspace, "--pack", pack, "--exclude", lfw, "--min-images", 1, *options)
        excluded = read_csv(workspace / "dataset/excluded.csv")
        return {row["id"] for row in excluded if row["reason"] == "overlap"}

    def figure(title: str, removed: set[str], expected: set[str], min_recall: float | None) -> Figure:
        true_positives = len(removed & expected)
        false_positives = len(removed - expected)
        text = f"{true_positives} of {len(expected)}, and {false_positives} others"
        if min_recall is None:
            return Figure(title, text)
        is_met = true_positives >= min_recall * len(expected) and false_positives <= 6
        return Figure(title, text, f"≥ {min_recall:.0%}, and ≤ 6", is_met)

    people = {row["cfp"] for row in read_csv(shared_people)}
    yield figure(
        "CFP's LFW people removed by name alone", removed_by_build("--skip", "face-overlap"), people, None
    )
    yield figure("By name and face", removed_by_build("--skip", "none"), people, 1)
    aliases = {name: f"Zq{index} Xv" for index, name in enumerate(sorted(people))}
    for name, alias in aliases.items():
        (cfp / name).rename(cfp / alias)
    yield figure("Under unrelated names", removed_by_build() - people, set(aliases.values()), 0.9)


def _quality_figure(title: str, metrics: Metrics, min_precision: float, min_recall: float) -> Figure:
    is_met = metrics["precision"] >= min_precision and metrics["recall"] >= min_recall
    is_met &= metrics["repeats"] <= 10 and not metrics["split_people"]
    target = f"≥ {min_precision:.1%}, ≥ {min_recall:.1%}, ≤ 10, 0"
    return Figure(
        f"{title}: precision, recall, repeats, split people", _format_metrics(metrics), target, is_met
    )


def _format_metrics(metrics: Metrics) -> str:
    return "{precision:.2%}, {recall:.2%}, {repeats}, {split_people}".format_map(metrics)


def _count_wrong_labels(metrics: Metrics) -> int:
    return round(metrics["faces"] * (1 - metrics["precision"]))


def estimate_figure(title: str, expected: float, wrong: float, factor: float = 3) -> Figure:
    """Compare the number of wrong labels that `status` expects with the true number."""
    is_met = abs(expected - wrong) <= 5 or wrong / factor <= expected <= wrong * factor
    value = f"{expected:.1f}, {round(wrong, 1):g}"
    return Figure(f"{title}: wrong labels expected, and found", value, f"within {factor:g}× or 5", is_met)


def _estimate_figure(title: str, workspace: Path, wrong: int) -> Figure:
    return estimate_figure(title, status(workspace)["expected_wrong"], wrong)


def status(workspace: Path) -> dict:
    return json.loads(subprocess.check_output([*WEBFACE, "status", "--json", "-w", workspace]))


def read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _write_csv(path: Path, rows: list[dict[str, str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
