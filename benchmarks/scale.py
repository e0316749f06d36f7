"""The labelling stages and `status`, on a made-up catalog of the paper's size and on a tenth of it."""

import hashlib
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.command import Cost, webface
from benchmarks.figures import Figure
from webface import pipeline
from webface.arrays import unit
from webface.vision.align import ARCFACE_LANDMARKS, PATCH_SIZE

_SUBJECTS, _PHOTOS, _FACES = 38_423, 903_304, 1_556_352
_DIMENSIONS, _NOISE = 512, 1.0  # two faces of one person then have a cosine of a half
_LARGEST = 20_000  # photos of one subject, at the full size
_CHUNK = 10_000  # photos


def scale(pack: Path, scratch: Path) -> Iterator[Figure]:
    totals = []
    for share in (0.1, 1):
        fill(scratch, pack, share)
        costs: dict[str, Cost] = {
            stage: webface(stage, "-w", scratch) for stage in ("seed", "assign", "curate")
        }
        totals.append(sum(cost.seconds for cost in costs.values()))
        title, peak = f"{share * _FACES:,.0f} faces", max(cost.peak_bytes for cost in costs.values()) / 1e9
        each = ", ".join(f"{cost.seconds:.0f} s" for cost in costs.values())
        yield Figure(
            f"{title}: seed, assign, curate", each, f"< {600 * share:.0f} s in all", totals[-1] < 600 * share
        )
        yield Figure(f"{title}: peak memory", f"{peak:.1f} GB", "< 4 GB", peak < 4)
        seconds = webface("status", "-w", scratch).seconds
        yield Figure(f"{title}: `status`", f"{seconds:.1f} s", "< 2 s", seconds < 2)
        shutil.rmtree(scratch)
    yield Figure(
        "The whole against a tenth", f"{totals[-1] / totals[0]:.1f}×", "≤ 12×", totals[-1] <= 12 * totals[0]
    )


def fill(root: Path, pack: Path, share: float) -> None:
    """As `embed` would leave a workspace. Its patches are noise, so no two faces are copies."""
    pipeline.init(root, pack=pack, exclude="none")
    pipeline.detect(root)
    pipeline.embed(root)
    random, subjects, photos = np.random.default_rng(0), round(share * _SUBJECTS), round(share * _PHOTOS)
    centres = unit(random.standard_normal((subjects, _DIMENSIONS), np.float32))
    fame = random.lognormal(0, 1, subjects)
    fame[0] = fame.sum() * _LARGEST / _PHOTOS
    with closing(sqlite3.connect(root / "catalog.sqlite")) as db, db:
        db.execute("INSERT INTO sources (id, location) VALUES (1, 'made up')")
        people = ((at + 1, f"p{at}", f"Person {at}") for at in range(subjects))
        db.executemany("INSERT INTO subjects (id, source_id, key, name) VALUES (?, 1, ?, ?)", people)
        for first in range(0, photos, _CHUNK):
            _add_photos(
                db, np.arange(first, min(first + _CHUNK, photos)) + 1, centres, fame / fame.sum(), random
            )


def _add_photos(
    db: sqlite3.Connection, ids: np.ndarray, centres: np.ndarray, fame: np.ndarray, random
) -> None:
    hashes = [(one, hashlib.sha256(str(one).encode()).hexdigest()) for one in ids.tolist()]
    db.executemany(
        "INSERT INTO photos (id, sha256, searched, width, height) VALUES (?, ?, 1, 900, 600)", hashes
    )
    link = "INSERT INTO links (id, photo_id, source_id, location, image, listed, collected)"
    db.executemany(f"{link} VALUES (?1, ?1, 1, ?2, ?2, 1, '2000-01-01')", hashes)

    photo = np.sort(np.concatenate([ids, random.choice(ids, round(len(ids) * (_FACES / _PHOTOS - 1)))]))
    place = np.arange(len(photo)) - np.searchsorted(photo, photo)
    who = random.choice(len(centres), len(photo), p=fame)
    is_tagged = (place == 0) | (random.random(len(photo)) < 0.4)
    is_them = is_tagged & (random.random(len(photo)) < 0.85)  # the rest are strangers
    tags = zip(photo[is_tagged].tolist(), (who[is_tagged] + 1).tolist(), strict=True)
    db.executemany("INSERT OR IGNORE INTO tags (link_id, subject_id, main) VALUES (?, ?, 0)", tags)

    noise = unit(random.standard_normal((len(photo), _DIMENSIONS), np.float32))
    vectors = unit(centres[who] * is_them[:, None] + _NOISE * noise).astype("<f2")
    patches = random.integers(0, 256, (len(photo), PATCH_SIZE**2), np.uint8)
    [(last,)] = db.execute("SELECT coalesce(max(id), 0) FROM faces")
    faces, landmarks = range(last + 1, last + 1 + len(photo)), ARCFACE_LANDMARKS.astype("<f4").tobytes()
    db.executemany(
        "INSERT INTO faces (id, photo_id, x1, y1, x2, y2, confidence, landmarks, turn) "
        f"VALUES (?1, ?2, ?3, 0, ?3 + 100, 120, 1, x'{landmarks.hex()}', ?4)",
        zip(faces, photo.tolist(), (110 * place).tolist(), random.random(len(photo)) / 4, strict=True),
    )
    db.executemany(
        "INSERT INTO templates VALUES (?, ?, ?)",
        zip(faces, map(bytes, vectors), map(bytes, patches), strict=True),
    )
