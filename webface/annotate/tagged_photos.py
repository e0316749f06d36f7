"""Load the assign stage's inputs: photos' faces, their tags' seeds and sources, and their scores."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, select

from webface.annotate.algorithms.methods.method import TaggedPhoto
from webface.annotate.algorithms.seed_scoring import EmbeddedFace, MergedSeed, Scores, score_pairs
from webface.annotate.algorithms.source_noise import SourceNoise
from webface.annotate.galleries import faces_outside_tag_boxes
from webface.db import queries as q
from webface.db import schema as s
from webface.db.embeddings import as_embeddings, stored_embedding
from webface.db.sql import is_in
from webface.util.arrays import Floats
from webface.vision.score_normalisation import Whitening

_face = s.faces.c
_FACES = (
    select(*_face["id", "photo_id", "yaw"], ((_face.x2 - _face.x1) * (_face.y2 - _face.y1)).label("area"))
    .add_columns(stored_embedding)
    .join_from(s.faces, s.embeddings)
    .order_by(_face.photo_id, _face.x1, _face.y1)
)
_TAGS = (
    select(s.links.c.photo_id, s.subjects.c.id, s.links.c.source_id)
    .select_from(q.tagged_links.join(s.subjects, s.subjects.c.id == s.tags.c.subject_id))
    .order_by(s.subjects.c.key)
)
_SEED_FACES = (
    select(_face.yaw, stored_embedding)
    .select_from(s.seed_faces.join(s.faces).join(s.embeddings).join(s.photos))
    .where(s.seed_faces.c.subject_id.in_(bindparam("subjects")), ~s.seed_faces.c.is_copy, q.has_embedding)
    .order_by(s.photos.c.sha256, _face.x1)
)


class Tag(NamedTuple):
    """A person who is tagged in a photo, under any of their ids."""

    seed: MergedSeed
    source_ids: set[int]


@dataclass(frozen=True)
class PhotoBatch:
    """The faces and tags of some photos."""

    faces_in: dict[int, list[EmbeddedFace]]  # by photo id, for the tagged photos
    tags_in: dict[int, list[Tag]]
    scores: Scores
    outside_box: set[tuple[int, int]]  # (person id, face id), where a tag's box rules the pair out
    untagged: list[int]  # the ids of the faces in photos that no source lists
    pruned: list[int]  # and of the others that have no embedding

    @classmethod
    def load(cls, db: Connection, photo_ids: list[int], whitening: Whitening | None) -> "PhotoBatch":
        tags = db.execute(_TAGS.where(s.links.c.photo_id.in_(photo_ids))).all()
        seed_of = load_merged_seeds(db, {subject_id for _, subject_id, _ in tags}, photo_ids, whitening)
        by_person = defaultdict[int, dict[int, Tag]](dict)
        for photo_id, subject_id, source_id in tags:
            seed = seed_of[subject_id]
            by_person[photo_id].setdefault(seed.id, Tag(seed, set())).source_ids.add(source_id)

        rows = db.execute(_FACES.where(_face.photo_id.in_(photo_ids))).all()
        untagged = [row.id for row in rows if row.photo_id not in by_person]
        pruned = [row.id for row in rows if row.photo_id in by_person and not row.embedding]
        rows = [row for row in rows if row.photo_id in by_person and row.embedding]
        faces_in = defaultdict(list)
        for (face_id, photo_id, _, area, _), embedding in zip(
            rows, as_embeddings(rows, whitening), strict=True
        ):
            faces_in[photo_id].append(EmbeddedFace(face_id, area, embedding))

        tags_in = {photo_id: list(by_person[photo_id].values()) for photo_id in faces_in}
        scores = score_pairs(
            (face, tag.seed)
            for photo_id, faces in faces_in.items()
            for face, tag in product(faces, tags_in[photo_id])
        )
        outside = faces_outside_tag_boxes(db, photo_ids)
        outside_box = {(seed_of[subject_id].id, face_id) for subject_id, face_id in outside}
        return cls(faces_in, tags_in, scores, outside_box, untagged, pruned)

    def tagged_photo(
        self,
        photo_id: int,
        tags: list[Tag],
        is_blocked: Sequence[Sequence[object]],
        noise_of: Mapping[int, SourceNoise],
    ) -> TaggedPhoto:
        """Return what a method needs to match these tags. A tag has the noise of its cleanest source."""
        faces = self.faces_in[photo_id]
        scores = np.array([[self.scores[face.id, tag.seed.id] for tag in tags] for face in faces])
        noise = [min(map(noise_of.__getitem__, tag.source_ids)) for tag in tags] if noise_of else []
        return TaggedPhoto(faces, [tag.seed for tag in tags], scores, np.array(is_blocked, bool), noise)


def load_merged_seeds(
    db: Connection, subject_ids: set[int], photo_ids: list[int], whitening: Whitening | None
) -> dict[int, MergedSeed]:
    """Return each subject's merged seed. Of its member faces, only those in these photos are recorded."""

    @cache
    def seed_faces(person_id: int) -> Floats:
        return as_embeddings(
            db.execute(_SEED_FACES, {"subjects": merges.subjects_of(person_id)}).all(), whitening
        )

    merges = q.load_merges(db)
    seeds = {
        person_id: MergedSeed(person_id, merges.subjects_of(person_id), partial(seed_faces, person_id))
        for person_id in map(merges.person_of, subject_ids)
    }
    seed_of = {subject_id: seed for seed in seeds.values() for subject_id in seed.subject_ids}
    stored = select(*s.seeds.c["subject_id", "total", "reason"]).join(s.subjects).order_by(s.subjects.c.key)
    for subject_id, total, reason in db.execute(stored.where(is_in(s.subjects.c.id, seed_of))).all():
        seed = seed_of[subject_id]
        if not reason:
            seed.sums[subject_id] = total
        seed.reason = None if seed.sums else reason

    members = select(*s.seed_faces.c["subject_id", "face_id"]).join(s.faces)
    for subject_id, face_id in db.execute(members.where(_face.photo_id.in_(photo_ids))).all():
        if subject_id in seed_of:
            seed_of[subject_id].members.add((subject_id, face_id))
    return seed_of
