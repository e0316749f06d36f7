"""Estimate and store how noisy each source is. The assign stage does this before it labels any face."""

from collections.abc import Iterator

from sqlalchemy import Connection, func, insert, select

from webface.annotate.algorithms.methods.method import Method, TaggedPhoto
from webface.annotate.algorithms.source_noise import SourceNoise
from webface.annotate.tagged_photos import PhotoBatch
from webface.db import schema as s
from webface.db.pending_work import invalidate_assignments
from webface.db.tag_sample import has_changed, tag_sample
from webface.util.batching import batched

_SAMPLE = 20_000  # photos of each source
_BATCH = 2000  # photos


def update_source_noise(db: Connection, method: Method, max_wrong: float) -> dict[int, SourceNoise]:
    """Return each source's noise by its id. A new estimate invalidates the labels in the source's photos."""
    old_samples: dict[int, list[str]] = dict(
        db.execute(select(*s.source_noise.c["source_id", "sample"])).all()
    )
    for source_id in db.scalars(select(s.sources.c.id)).all():
        sample = tag_sample(db, source_id)
        if has_changed(old_samples.get(source_id), sample):
            noise = method.source_noise(_sample_photos(db, source_id, method), max_wrong)
            row = {"source_id": source_id, "sample": sample, **noise._asdict()}
            db.execute(insert(s.source_noise).prefix_with("OR REPLACE"), row)
            invalidate_assignments(db, select(s.links.c.photo_id).where(s.links.c.source_id == source_id))
    rows = db.execute(select(*s.source_noise.c["source_id", "wrong_tags", "min_confidence"]))
    return {source_id: SourceNoise(*noise) for source_id, *noise in rows}


def _sample_photos(db: Connection, source_id: int, method: Method) -> Iterator[list[TaggedPhoto]]:
    """Yield batches of a sample of the source's photos, with its tags of people who have seeds."""
    in_source = select(s.links.c.photo_id).where(s.links.c.source_id == source_id)
    photos = select(s.photos.c.id).where(s.photos.c.id.in_(in_source), s.photos.c.reason.is_(None))
    # Files are often named by their hashes, and then filed by name, so the first digits need not be random.
    sample = photos.order_by(func.substr(s.photos.c.sha256, -16)).limit(_SAMPLE)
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
