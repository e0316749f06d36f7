"""Estimate and store how noisy each source is. The assign stage does this before it labels any face."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy import Connection, Select, func, select

from webface.annotate.algorithms.methods.method import Method, TaggedPhoto
from webface.annotate.algorithms.source_noise import SourceNoise, confidence_threshold
from webface.annotate.tagged_photos import PhotoBatch
from webface.db import schema as s
from webface.db.pending_work import invalidate_assignments
from webface.db.queries import load_sources
from webface.db.sql import add_rows, count
from webface.db.tag_sample import has_changed, tag_sample
from webface.util.batching import batched

_SAMPLE = 20_000  # photos of each source
_BATCH = 2000  # photos


def update_source_noise(db: Connection, method: Method, max_wrong: float) -> dict[int, SourceNoise]:
    """Return each source's noise by its id. A new estimate invalidates the labels in the source's photos.

    The threshold is set when every source is estimated, as after a calibration. A later source takes it over.
    """
    old_samples: dict[int, list[str]] = dict(
        db.execute(select(*s.source_noise.c["source_id", "sample"])).all()
    )
    samples = {source.id: tag_sample(db, source.id) for source in load_sources(db)}
    stale = [id_ for id_, sample in samples.items() if has_changed(old_samples.get(id_), sample)]
    estimates = {id_: method.source_noise(_sample_photos(db, id_, method)) for id_ in stale}
    threshold = db.scalar(select(s.source_noise.c.min_confidence))
    if stale and len(stale) == len(samples):
        confidences = [estimates[id_][1] for id_ in stale]
        weights = [max(count(db, _photos_of(id_)) / _SAMPLE, 1) for id_ in stale]
        threshold = confidence_threshold(
            np.concatenate(confidences), max_wrong, np.repeat(weights, [*map(len, confidences)])
        )
    for source_id, (wrong_tags, _) in estimates.items():
        add_rows(db, s.source_noise, [(source_id, samples[source_id], wrong_tags, threshold)], "REPLACE")
        invalidate_assignments(db, select(s.links.c.photo_id).where(s.links.c.source_id == source_id))
    rows = db.execute(select(*s.source_noise.c["source_id", "wrong_tags", "min_confidence"]))
    return {source_id: SourceNoise(*noise) for source_id, *noise in rows}


def _photos_of(source_id: int) -> Select[int]:
    in_source = select(s.links.c.photo_id).where(s.links.c.source_id == source_id)
    return select(s.photos.c.id).where(s.photos.c.id.in_(in_source), s.photos.c.reason.is_(None))


def _sample_photos(db: Connection, source_id: int, method: Method) -> Iterator[list[TaggedPhoto]]:
    """Yield batches of a sample of the source's photos, with its tags of people who have seeds."""
    # Files are often named by their hashes, and then filed by name, so the first digits need not be random.
    sample = _photos_of(source_id).order_by(func.substr(s.photos.c.sha256, -16)).limit(_SAMPLE)
    for photo_ids in batched(db.scalars(sample).all(), _BATCH):
        batch = PhotoBatch.load(db, photo_ids, method.whitening)
        tagged_photos = []
        for photo_id in photo_ids:
            tags = batch.tags_in.get(photo_id, [])
            if tags := [tag for tag in tags if source_id in tag.source_ids and not tag.seed.reason]:
                is_blocked = [
                    [(tag.seed.id, face.id) in batch.outside_box for tag in tags]
                    for face in batch.faces_in[photo_id]
                ]
                tagged_photos.append(batch.tagged_photo(photo_id, tags, is_blocked, {}))
        yield tagged_photos
