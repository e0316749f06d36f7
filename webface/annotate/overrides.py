"""Turn reviewers' decisions on faces into overrides, for the seed stage and the assign stage."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, delete, select

from webface.db import queries as q
from webface.db import schema as s
from webface.db.decisions import Decision, DecisionRow, face_decisions
from webface.db.embeddings import as_embeddings, stored_embedding
from webface.db.pending_work import UNASSIGNED_FACES, invalidate_assignments
from webface.db.queries import Merges, load_merges, load_tags, photos_of
from webface.db.sql import add_rows, is_in, raw_rows
from webface.util.arrays import Floats
from webface.util.batching import batched
from webface.vision.alignment import PATCH_SIZE
from webface.vision.near_duplicates import find_near_duplicates
from webface.vision.score_normalisation import Whitening

_MAX_ANCHORS = 100  # faces


@dataclass(frozen=True)
class SeedOverrides:
    """The decisions that remove faces from a gallery, or that anchor a seed."""

    by_face: dict[int, DecisionRow]
    face_ids: dict[tuple[int, str], list[int]]  # by subject id and kind of decision

    @classmethod
    def load(cls, db: Connection) -> "SeedOverrides":
        by_face = face_decisions(db)
        photo_ids = {decision.photo_id for decision in by_face.values()}
        all_tags = select(s.links.c.photo_id, s.tags.c.subject_id).select_from(q.tagged_links)
        tags = set(raw_rows(db, all_tags.where(is_in(s.links.c.photo_id, photo_ids))))
        face_ids = defaultdict(list)
        for face_id, decision in by_face.items():
            if (decision.photo_id, decision.subject_id) in tags:  # only a tag gives a face a name
                face_ids[decision.subject_id, decision.kind].append(face_id)
        return cls(by_face, dict(face_ids))

    def excludes(self, subject_id: int, face_id: int) -> bool:
        """Return whether a reviewer rejected the face, or gave it to somebody else."""
        if (decision := self.by_face.get(face_id)) is None:
            return False
        return decision.kind == Decision.REJECT or decision.subject_id != subject_id

    def anchors(
        self, db: Connection, subject_id: int, kind: Decision, whitening: Whitening | None
    ) -> Floats | None:
        """Return the embeddings (k, d) of the subject's faces that have this kind of decision, if any do."""
        if not (face_ids := self.face_ids.get((subject_id, kind))):
            return None
        query = select(s.faces.c.yaw, stored_embedding).join_from(s.faces, s.embeddings)
        faces = db.execute(query.where(s.faces.c.id.in_(face_ids[-_MAX_ANCHORS:]), q.has_embedding)).all()
        return as_embeddings(faces, whitening) if faces else None


@dataclass(frozen=True)
class FaceOverride:
    """The decision that replaces the method's label for a face."""

    person_id: int | None  # None if no source lists the subject
    rejects: bool
    is_inherited: bool  # the decision was on a near-duplicate of this face
    decision_id: int  # a later decision has a higher one


def load_face_overrides(db: Connection) -> dict[int, FaceOverride]:
    """Return the overrides by face id, after bringing the decided faces' near-duplicates up to date."""
    merges = load_merges(db)
    decisions = face_decisions(db)
    decided_faces = defaultdict(set)  # by person id: those in the photos that tag them
    for batch in batched(decisions.values(), 1000):
        tags = load_tags(db, [decision.photo_id for decision in batch])
        for decision in batch:
            for subject_id in tags[decision.photo_id]:
                decided_faces[merges.person_of(subject_id)].add(decision.face_id)
    if decided_faces or db.scalar(select(s.near_duplicates.c.face_id)):
        _update_near_duplicates(db, decided_faces, merges)

    def override(decision: DecisionRow, is_inherited: bool) -> FaceOverride:
        rejects = decision.kind == Decision.REJECT
        return FaceOverride(merges.person_of(decision.subject_id), rejects, is_inherited, decision.id)

    inherited = [
        (face_id, override(decisions[original_id], is_inherited=True))
        for face_id, original_id in db.execute(select(*s.near_duplicates.c["face_id", "original_id"]))
        if original_id in decisions
    ]
    inherited.sort(key=lambda pair: pair[1].decision_id)  # so that the latest wins
    direct = {face_id: override(decision, is_inherited=False) for face_id, decision in decisions.items()}
    return dict(inherited) | direct


def _update_near_duplicates(db: Connection, decided_faces: dict[int, set[int]], merges: Merges) -> None:
    """Update `near_duplicates`, and invalidate the assignments of the faces that enter or leave it.

    Only people who have an unassigned face are searched again: nobody else's photos have changed.
    """
    unassigned_photos = UNASSIGNED_FACES.with_only_columns(s.faces.c.photo_id)
    changed_people = (
        select(q.tagged_person).select_from(q.tagged_links).where(s.links.c.photo_id.in_(unassigned_photos))
    )
    stored = defaultdict(set)
    for face_id, original_id, person_id in db.execute(select(s.near_duplicates)):
        stored[person_id].add((face_id, original_id))
    to_search = decided_faces.keys() & set(db.scalars(changed_people.distinct()))
    to_clear = stored.keys() - decided_faces.keys()
    for person_id in to_search | to_clear:
        pairs = set()
        if person_id in to_search:
            pairs = set(near_duplicates_among(db, merges.subjects_of(person_id), decided_faces[person_id]))
        if pairs != stored[person_id]:
            db.execute(delete(s.near_duplicates).where(s.near_duplicates.c.subject_id == person_id))
            add_rows(db, s.near_duplicates, ((*pair, person_id) for pair in pairs))
            is_changed = is_in(s.faces.c.id, [face_id for face_id, _ in pairs ^ stored[person_id]])
            invalidate_assignments(db, list(db.scalars(select(s.faces.c.photo_id).where(is_changed))))


def near_duplicates_among(
    db: Connection, subject_ids: list[int], original_ids: set[int]
) -> Iterator[tuple[int, int]]:
    """Yield (face id, original's id) for each near-duplicate of an original in the subjects' photos.

    The search is transitive: a near-duplicate of a near-duplicate counts too.
    """
    is_wanted = s.faces.c.photo_id.in_(photos_of(subject_ids)) | s.faces.c.id.in_(original_ids)
    faces = db.execute(
        select(s.faces.c.id, s.embeddings.c.patch)
        .select_from(s.faces.join(s.embeddings).join(s.photos))
        .where(is_wanted, s.embeddings.c.patch.is_not(None))
        .order_by(s.photos.c.sha256, s.faces.c.x1, s.faces.c.y1)
    ).all()
    pixels = np.frombuffer(b"".join(face.patch for face in faces), np.uint8)
    patches = pixels.reshape(-1, PATCH_SIZE, PATCH_SIZE)
    # A breadth-first search from the originals. It maps each index reached to the originals that lead to it.
    originals_of = {index: {face.id} for index, face in enumerate(faces) if face.id in original_ids}
    frontier = set(originals_of)
    while frontier:
        visited = set(originals_of)
        pairs = find_near_duplicates(patches, among=np.array(sorted(frontier)))
        for source, target in (*pairs, *(pair[::-1] for pair in pairs)):
            if source in frontier and faces[target].id not in original_ids:
                originals_of.setdefault(target, set()).update(originals_of[source])
        frontier = originals_of.keys() - visited
    for index, originals in originals_of.items():
        face_id = faces[index].id
        yield from ((face_id, original_id) for original_id in originals if original_id != face_id)
