"""Measure how many false rejections go with the faces of the lowest quality, and where blurred faces rank."""

import random
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

import webface
from benchmarks import command
from benchmarks.figures import Figure

_PHOTOS = 20  # of each person
_FALSE_ACCEPT_RATE = 0.001
_DROPPED = 0.1
_BLUR = 0.025  # the Gaussian's radius, as a share of the photo's longer side


def quality(title: str, people: Path, pack: Path, seed: int, scratch: Path) -> Iterator[Figure]:
    """Build a folder per person with no cleaning, and with one blurred photo added for each."""
    rng = random.Random(seed)
    for person in sorted(people.iterdir()):
        (folder := scratch / "set" / person.name).mkdir(parents=True)
        photos = sorted(person.iterdir())
        for photo in rng.sample(photos, min(len(photos), _PHOTOS)):
            shutil.copy(photo, folder)
        image = Image.open(rng.choice(photos)).convert("RGB")
        image.filter(ImageFilter.GaussianBlur(_BLUR * max(image.size))).save(folder / "blurred.png")
    skip = [word for step in ("labels", "duplicates", "merges") for word in ("--skip", step)]
    options = ("--pack", pack, "--exclude", "none", "--min-images", 1, *skip)
    command.webface("build", scratch / "set", "-w", scratch / "work", *options)

    data = webface.load(scratch / "work")
    qualities, ids = data.faces["quality"].to_numpy(), data.faces["id"].factorize()[0]
    is_sharp = ~data.faces["image"].str.endswith("blurred.png").to_numpy()
    is_kept = qualities > np.quantile(qualities[is_sharp], _DROPPED)
    before, after = (
        _false_rejections(data.embeddings[rows], ids[rows]) for rows in (is_sharp, is_sharp & is_kept)
    )
    cut = 1 - after / before
    value = f"{cut:.0%} ({before:.1%} to {after:.1%})"
    yield Figure(f"{title}: false rejections cut with the worst tenth", value, "≥ 25%", cut >= 0.25)
    yield Figure(f"{title}: blurred faces in that tenth", f"{1 - is_kept[~is_sharp].mean():.1%}")
    shutil.rmtree(scratch)


def _false_rejections(embeddings: np.ndarray, ids: np.ndarray) -> float:
    """Return the share of the matched pairs that are rejected at `_FALSE_ACCEPT_RATE`."""
    scores, is_matched = embeddings @ embeddings.T, ids[:, None] == ids
    threshold = np.quantile(scores[np.triu(~is_matched, 1)], 1 - _FALSE_ACCEPT_RATE)
    return float((scores[np.triu(is_matched, 1)] < threshold).mean())
