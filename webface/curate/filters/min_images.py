"""Drop the subjects who have too few images, unless a reviewer has kept them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from sqlalchemy import Connection, select

from webface.curate.filters.filter import Drop, Filter
from webface.db import schema as s
from webface.db.decisions import Decision, person_decisions
from webface.db.queries import load_merges
from webface.db.rows import Subject
from webface.rules.reasons import Reason


class MinImagesFilter(Filter):
    def drop_subjects(
        self, db: Connection, subjects: Sequence[Subject], images: Mapping[int, int]
    ) -> Iterator[Drop]:
        minimum, decisions = self.settings.min_images, person_decisions(db, load_merges(db))
        # The minimum is met before the maximum is applied, which may be the lower of the two.
        capped = select(s.assignments.c.subject_id).join_from(
            s.curated_faces, s.assignments, s.curated_faces.c.face_id == s.assignments.c.face_id
        )
        counts = Counter(db.scalars(capped.where(s.curated_faces.c.reason == Reason.TOO_MANY)))
        counts.update(images)
        for subject_id, count in counts.items():
            is_kept = subject_id in decisions and decisions[subject_id].kind == Decision.KEEP
            if count < (1 if is_kept else minimum):
                yield Drop(subject_id, Reason.TOO_FEW, f"{count} of the {minimum} images needed")
