"""Time the labelling stages, `status` and `build` on a synthetic catalog of the paper's size."""

import csv
import hashlib
import io
import shutil
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.command import seconds_for, webface
from benchmarks.figures import Figure
from benchmarks.gallery import Gallery
from webface import pipeline
from webface.db.photo_store import PhotoStore
from webface.db.schema import EMBEDDING_TYPE
from webface.pipeline.context import Context
from webface.pipeline.stages import collect
from webface.util.arrays import l2_normalise
from webface.vision.alignment import ARCFACE_LANDMARKS, PATCH_SIZE
from webface.vision.pack import open_pack
from webface.vision.recogniser import Recogniser

_SUBJECTS = 38_423
_PHOTOS = 903_304
_FACES = 1_556_352
_NOISE = 1.0  # two faces of one person then have a cosine similarity of 0.5
_LARGEST_SUBJECT = 20_000  # photos, at the full size
_CHUNK = 10_000  # photos
_NEW_SUBJECT = "Newcomer"
_LOAD = """
import resource, sys, webface
data = webface.load(sys.argv[1])
assert data.embeddings[len(data.faces) - 1].any()
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def time_at_scale(gallery: Gallery, pack: Path, scratch: Path) -> Iterator[Figure]:
    """Measure time and memory at a tenth of the size and at the full size, and compare the two."""
    root = scratch / "work"
    totals = []  # the labelling stages' seconds, at each size
    for share in (0.1, 1):
        _make_workspace(root, pack, share)
        costs = [webface(stage, "-w", root) for stage in ("seed", "assign", "curate")]
        totals.append(sum(cost.seconds for cost in costs))
        title = f"{share * _FACES:,.0f} faces"
        peak_gb = max(cost.peak_bytes for cost in costs) / 1e9
        stage_times = ", ".join(f"{cost.seconds:.0f} s" for cost in costs)
        yield Figure(f"{title}: seed, assign, curate", stage_times, "< 600 s in all", totals[-1] < 600)
        yield Figure(f"{title}: peak memory", f"{peak_gb:.1f} GB", "< 4 GB", peak_gb < 4)
        export = webface("build", "-w", root)
        yield Figure(
            f"{title}: export and report", f"{export.seconds:.0f} s, {export.peak_bytes / 1e9:.1f} GB"
        )
        for description, command, limit in (
            ("`status`", ["status"], 2),
            ("a `build` with nothing new", ["build"], 10),
            (
                "a `build` that adds a subject",
                ["build", _write_new_subject_list(gallery, scratch / "one.csv")],
                60,
            ),
        ):
            seconds = seconds_for(*command, "-w", root)
            yield Figure(f"{title}: {description}", f"{seconds:.1f} s", f"< {limit} s", seconds < limit)
        if not any((root / "dataset").glob(f"{_NEW_SUBJECT}-*/*.jpg")):
            raise SystemExit("The subject who was added is not in the export.")
        yield _time_load(root, title)
        shutil.rmtree(root)
    yield Figure(
        "The whole against a tenth", f"{totals[-1] / totals[0]:.1f}×", "≤ 12×", totals[-1] <= 12 * totals[0]
    )


def _time_load(root: Path, title: str) -> Figure:
    """Export with embeddings, and time a new process that reads every row and one embedding."""
    webface("export", "-w", root, "--embeddings")
    started = time.perf_counter()
    peak_kilobytes = subprocess.check_output([sys.executable, "-c", _LOAD, root / "dataset"])
    seconds = time.perf_counter() - started
    value = f"{seconds:.1f} s, {int(peak_kilobytes) / 1e6:.1f} GB"
    return Figure(f"{title}: `load`, with its faces", value, "< 5 s", seconds < 5)


def _write_new_subject_list(gallery: Gallery, photo_list: Path) -> Path:
    """Write a list of the real photos of the gallery's most tagged subject, and return its path."""
    with (gallery.folder / "photos.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    [(subject_key, _)] = Counter(row["id"] for row in rows).most_common(1)
    with photo_list.open("w", encoding="utf-8", newline="") as file:
        subject_rows = (
            [gallery.folder / row["image"], _NEW_SUBJECT] for row in rows if row["id"] == subject_key
        )
        csv.writer(file).writerows([["image", "name"], *subject_rows])
    return photo_list


def _make_workspace(root: Path, pack: Path, share: float) -> None:
    """Make a synthetic workspace of `share` times the paper's size, as `embed` would leave it."""
    pipeline.init(root, pack=pack, exclude="none")
    # With no photos yet, these two only record their inputs, so they count as up to date.
    pipeline.detect(root)
    pipeline.embed(root)
    blank = Image.new("RGB", (112, 112))
    dimensions = Recogniser(open_pack(pack).recogniser, "cpu").embed_crops([blank]).size
    rng = np.random.default_rng(0)
    subject_count = round(share * _SUBJECTS)
    photo_count = round(share * _PHOTOS)
    centroids = l2_normalise(rng.standard_normal((subject_count, dimensions), np.float32))
    popularity = rng.lognormal(0, 1, subject_count)
    popularity[0] = popularity.sum() * _LARGEST_SUBJECT / _PHOTOS
    with closing(sqlite3.connect(root / "catalog.sqlite")) as db, db:
        db.execute("INSERT INTO sources (id, location, kind) VALUES (1, 'http://127.0.0.1:9/', 'site')")
        births = _random_dates(rng, "1930", "1990", subject_count)
        people = [(number, f"p{number}", f"Person {number}", born) for number, born in enumerate(births, 1)]
        db.executemany("INSERT INTO subjects (id, key, name, born) VALUES (?, ?, ?, ?)", people)
        insert_listing = "INSERT INTO listings (id, subject_id, source_id, own_id, name, born)"
        db.executemany(f"{insert_listing} VALUES (?1, ?1, 1, ?2, ?3, ?4)", people)
        for first in range(0, photo_count, _CHUNK):
            photo_ids = np.arange(first, min(first + _CHUNK, photo_count)) + 1
            _add_photos(db, photo_ids, PhotoStore(root / "photos"), blank, rng)
            _add_faces(db, photo_ids, centroids, popularity / popularity.sum(), rng)
    context = Context.of(root)
    with context.lock() as workspace:
        collect(context, workspace)  # as at the end of a real import


def _random_dates(rng: np.random.Generator, start_year: str, end_year: str, count: int) -> list[str]:
    """Draw ISO dates from `start_year` up to, but not including, `end_year`."""
    days = np.arange(start_year, end_year, dtype="datetime64[D]")
    return rng.choice(days, count).astype(str).tolist()


def _add_photos(
    db: sqlite3.Connection,
    photo_ids: np.ndarray,
    store: PhotoStore,
    blank: Image.Image,
    rng: np.random.Generator,
) -> None:
    """Store a distinct file for each photo, and insert the photo and its link.

    The files are marked as aligned crops, which an export copies. Cropping would only slow the set-up.
    """
    blank.save(jpeg := io.BytesIO(), "JPEG")
    files = {photo_id: jpeg.getvalue() + str(photo_id).encode() for photo_id in photo_ids.tolist()}
    hashes = [(photo_id, hashlib.sha256(data).hexdigest()) for photo_id, data in files.items()]
    for photo_id, sha256 in hashes:
        store.put(sha256, files[photo_id])
    insert_photo = "INSERT INTO photos (id, sha256, searched, width, height, aligned)"
    db.executemany(f"{insert_photo} VALUES (?, ?, 1, 900, 600, 'jpg')", hashes)

    # Every second photo has no date.
    days = [
        day if index % 2 else None
        for index, day in enumerate(_random_dates(rng, "2000", "2025", len(photo_ids)))
    ]
    db.executemany(
        "INSERT INTO links (id, photo_id, source_id, location, url, image, page, taken, license, author, "
        "collected) VALUES (?1, ?1, 1, ?2, ?2, ?2, ?2 || '.html', ?3, 'CC BY 4.0', 'Author ' || ?1, "
        "'2025-01-01')",
        (
            (photo_id, f"http://127.0.0.1:9/photos/{sha256[:32]}", day)
            for (photo_id, sha256), day in zip(hashes, days, strict=True)
        ),
    )


def _add_faces(
    db: sqlite3.Connection,
    photo_ids: np.ndarray,
    centroids: np.ndarray,
    popularity: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Insert at least one face for each photo, with the tags and the embeddings.

    Each face's subject is drawn with the probabilities `popularity` (subjects,). Its embedding is that
    subject's row of `centroids` (subjects, d) plus noise, or noise alone for an impostor.
    """
    extra_faces = round(len(photo_ids) * (_FACES / _PHOTOS - 1))
    photo_of_face = np.sort(np.concatenate([photo_ids, rng.choice(photo_ids, extra_faces)]))
    face_count = len(photo_of_face)
    index_in_photo = np.arange(face_count) - np.searchsorted(photo_of_face, photo_of_face)
    subject_indices = rng.choice(len(centroids), face_count, p=popularity)
    is_tagged = (index_in_photo == 0) | (rng.random(face_count) < 0.4)
    is_genuine = is_tagged & (rng.random(face_count) < 0.85)  # the rest are impostors
    tags = zip(photo_of_face[is_tagged].tolist(), (subject_indices[is_tagged] + 1).tolist(), strict=True)
    db.executemany(
        "INSERT OR IGNORE INTO tags (link_id, listing_id, subject_id, main) VALUES (?1, ?2, ?2, 0)", tags
    )

    noise = l2_normalise(rng.standard_normal((face_count, centroids.shape[1]), np.float32))
    embeddings = l2_normalise(centroids[subject_indices] * is_genuine[:, None] + _NOISE * noise).astype(
        EMBEDDING_TYPE
    )
    # The patches are noise, so no two faces are near-duplicates.
    patches = rng.integers(0, 256, (face_count, PATCH_SIZE**2), np.uint8)
    jitter = 5 * rng.random(face_count)
    [(last_id,)] = db.execute("SELECT coalesce(max(id), 0) FROM faces")
    face_ids = range(last_id + 1, last_id + 1 + face_count)
    landmarks = ARCFACE_LANDMARKS.astype("<f4").tobytes()
    db.executemany(
        "INSERT INTO faces (id, photo_id, x1, y1, x2, y2, confidence, landmarks, yaw) "
        f"VALUES (?1, ?2, ?3, ?4, ?3 + 100.1, ?4 + 120.1, 1, x'{landmarks.hex()}', ?5)",
        zip(
            face_ids,
            photo_of_face.tolist(),
            (110 * index_in_photo + jitter).tolist(),
            jitter.tolist(),
            rng.random(face_count) / 4,
            strict=True,
        ),
    )
    db.executemany(
        "INSERT INTO embeddings (face_id, vector, patch) VALUES (?, ?, ?)",
        zip(face_ids, map(bytes, embeddings), map(bytes, patches), strict=True),
    )
    db.executemany(
        "INSERT INTO face_measures (face_id, sharpness, norm) VALUES (?, ?, ?)",
        zip(
            face_ids,
            rng.random(face_count).round(3).tolist(),
            rng.normal(20, 3, face_count).tolist(),
            strict=True,
        ),
    )
