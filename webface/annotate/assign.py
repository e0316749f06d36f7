"""The assign stage: match each photo's faces to the seeds of the subjects tagged in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from sqlalchemy import Connection, insert, select

from webface.annotate.consensus import Thresholds
from webface.annotate.evidence import faces_ruled_out, filed_photos, load_cohort, load_tags, load_thresholds
from webface.annotate.hearing import fits_another, pass_marks
from webface.annotate.identities import Identity, load_identities
from webface.annotate.matching import Verdict, match_by_similarity, match_or_nobody
from webface.annotate.merge import keep_merged
from webface.annotate.reach import Order, load_orders
from webface.arrays import Bools, Floats
from webface.batches import batched
from webface.db import schema as s
from webface.db.catalog import AnyRow
from webface.db.staleness import UNASSIGNED_FACES, Inputs, Stage, begin_stage, has_work
from webface.db.workspace import Workspace
from webface.progress import progress_bar
from webface.reasons import Reason
from webface.settings import Settings
from webface.vision.align import is_profile
from webface.vision.cohort import Cohort

_BATCH = 500  # photos
_IMPOSSIBLE = -100.0  # as a score: no choice among real cosines makes up for it

Face = AnyRow
Assignment = dict[str, object]

_BLANK: Assignment = dict.fromkeys(s.assignments.c.keys())


@dataclass(frozen=True)
class _Rules:
    thresholds: Thresholds | None  # None: every tag takes a face, however poor the likeness
    cohort: Cohort | None
    rate: float
    keeps_labels: bool  # even of a subject who has no seed
    orders: dict[int, Order]


def assign_inputs(settings: Settings) -> Inputs:
    return {step: settings.does(step) for step in ("labels", "merges")}


def assign(workspace: Workspace) -> int:
    """Return the number of photos matched."""
    settings = workspace.settings
    with workspace.catalog.begin() as db:
        begin_stage(db, Stage.ASSIGN, assign_inputs(settings))
        if not has_work(db, Stage.ASSIGN):
            return 0
        keep_merged(db, cohort := load_cohort(db), settings.does("merges"))
        keeps_labels = "labels" in settings.skip
        thresholds = None if keeps_labels else load_thresholds(db)
        rules = _Rules(thresholds, cohort, settings.false_match_rate, keeps_labels, load_orders(db))
        waiting = db.scalars(UNASSIGNED_FACES.with_only_columns(s.faces.c.photo_id).distinct()).all()
    with progress_bar("Assign", len(waiting)) as bar:
        for batch in batched(waiting, _BATCH):
            with workspace.catalog.begin() as db:
                db.execute(insert(s.assignments), list(_assignments(db, batch, rules)))
            bar.advance(len(batch))
    return len(waiting)


def _assignments(db: Connection, photo_ids: list[int], rules: _Rules) -> Iterator[Assignment]:
    tagged, filed = load_tags(db, photo_ids), filed_photos(db, photo_ids)
    identities = load_identities(db, {subject for tags in tagged.values() for subject in tags}, photo_ids)
    ruled_out = {(identities[subject].id, face) for subject, face in faces_ruled_out(db, photo_ids)}
    rows = db.execute(
        select(s.faces, s.templates.c.vector)
        .join_from(s.faces, s.templates)
        .where(s.faces.c.photo_id.in_(photo_ids))
        .order_by(s.faces.c.photo_id, s.faces.c.x1, s.faces.c.y1)
    ).all()

    for face in (row for row in rows if not len(row.vector)):
        yield _BLANK | {"face_id": face.id, "reason": Reason.PRUNED}
    for photo_id, group in groupby((row for row in rows if len(row.vector)), key=lambda row: row.photo_id):
        faces = list(group)
        people = list({identities[subject].id: identities[subject] for subject in tagged[photo_id]}.values())
        ordered = _ordered(faces, people, rules.orders)
        matched = _matched(faces, people, ruled_out, ordered, photo_id in filed, rules)
        for face, row in zip(faces, matched, strict=True):
            yield _BLANK | {"face_id": face.id} | ordered.get(face.id, row)


def _ordered(
    faces: Sequence[Face], people: list[Identity], orders: dict[int, Order]
) -> dict[int, Assignment]:
    """What reviewers have settled in one photo, by face. Even they give a name only where it is tagged."""
    said = [(face, orders[face.id]) for face in faces if face.id in orders]
    tagged, taken, rows = {person.id: person for person in people}, set(), {}
    for face, order in sorted(said, key=lambda pair: (pair[1].by_copy, -pair[1].number)):
        row: Assignment = {"reviewed": "copy" if order.by_copy else "face"}
        if person := tagged.get(order.person):
            row |= {"subject_id": person.id, "score": _known(person.scores([face])[0])}
        if order.rejects:
            row["reason"] = Reason.REJECTED
        elif not person or person.id in taken:
            row["reason"] = Reason.OUTMATCHED if person else Reason.NO_MATCH
        else:
            taken.add(person.id)
        rows[face.id] = row
    return rows


def _matched(
    faces: Sequence[Face],
    people: list[Identity],
    ruled_out: set[tuple[int, int]],
    ordered: dict[int, Assignment],
    is_filed: bool,
    rules: _Rules,
) -> Iterator[Assignment]:
    """A row for each face of one photo. Faces and names that are `ordered` take no part."""
    if not (seeded := [person for person in people if not person.reason or rules.keeps_labels]):
        unnamed: Assignment = {"reason": people[0].reason if people else Reason.UNTAGGED}
        yield from [unnamed] * len(faces)
        return
    taken = {row["subject_id"] for row in ordered.values() if "reason" not in row}
    closed = np.array([[face.id in ordered or person.id in taken for person in seeded] for face in faces])
    elsewhere = np.array([[(person.id, face.id) in ruled_out for person in seeded] for face in faces])
    scores = np.column_stack([person.scores(faces) for person in seeded])
    verdicts, chances = _judge(faces, seeded, scores, elsewhere | closed, is_filed, rules)
    for at, verdict in enumerate(verdicts):
        reason = verdict.reason or (Reason.OUTMATCHED if closed[at, verdict.tag] else None)
        yield {
            "subject_id": seeded[verdict.tag].id,
            "score": _known(scores[at, verdict.tag]),
            "chance": chances[at],
            "reason": Reason.OUTSIDE_BOX if elsewhere[at, verdict.tag] else reason,
        }


def _known(score: float) -> float | None:
    return None if np.isnan(score) else float(score)


def _judge(
    faces: Sequence[Face],
    people: list[Identity],
    scores: Floats,
    elsewhere: Bools,
    is_filed: bool,
    rules: _Rules,
) -> tuple[list[Verdict], list[float | None]]:
    """A verdict on each face, and the chance that a stranger would have scored as it did."""
    if not rules.thresholds or not rules.cohort:
        sizes = np.array([[(face.x2 - face.x1) * (face.y2 - face.y1)] for face in faces])
        known = np.where(np.isnan(scores), sizes / sizes.max() - 2, scores)  # with no seed, the largest face
        return match_by_similarity(np.where(elsewhere, _IMPOSSIBLE, known)), [None] * len(faces)

    cohort, thresholds = rules.cohort, rules.thresholds
    tails, barred, marks = [cohort.plain] * len(faces), elsewhere, np.full(len(faces), thresholds.accept)
    rivalled = np.zeros_like(elsewhere)
    if is_filed:
        profile = np.array([is_profile(face.turn) for face in faces])
        placed = cohort.space.place(np.stack([face.vector for face in faces]), profile)
        scores = np.column_stack([person.wide_scores(faces, placed) for person in people])
        rivalled = np.column_stack(
            [
                fits_another(placed, profile, column, person.wide, cohort, rules.rate)
                for person, column in zip(people, scores.T, strict=True)
            ]
        )
        tails = [cohort.profile if turned else cohort.frontal for turned in profile]
        barred, marks = elsewhere | rivalled, pass_marks(profile, cohort, rules.rate)

    leads = np.where(barred, _IMPOSSIBLE + scores, scores - marks[:, None])
    verdicts = match_or_nobody(leads, Thresholds(thresholds.link, 0, thresholds.margin))
    # A face that failed beside a name that nobody took is a stranger's trial: those tell how many there were.
    untaken = set(range(len(people))) - {verdict.tag for verdict in verdicts if not verdict.reason}
    chances: list[float | None] = []
    for at, verdict in enumerate(verdicts):
        open_tags = [
            tag for tag in sorted(untaken) if not barred[at, tag] and verdict.reason == Reason.NO_MATCH
        ]
        tag = next(iter(open_tags), None) if verdict.reason else verdict.tag
        chances.append(None if tag is None else tails[at].chance(scores[at, tag]))
        if verdict.reason and verdict.tag in untaken and rivalled[at, verdict.tag]:
            verdicts[at] = Verdict(verdict.tag, Reason.FITS_ANOTHER)
    return verdicts, chances
