"""The seed stage: decide which face is each subject's."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict
from functools import cache, partial

from sqlalchemy import Connection, Select, insert
from threadpoolctl import ThreadpoolController

from webface.annotate.algorithms.gallery import NoSeed, Seed
from webface.annotate.algorithms.methods import METHOD_TYPES
from webface.annotate.algorithms.methods.method import Method
from webface.annotate.algorithms.seed_refinement import SubjectSeed
from webface.annotate.calibrate import load_method, update_calibration, update_label_model
from webface.annotate.galleries import CatalogTags, LoadedGallery, load_subject_gallery
from webface.annotate.overrides import SeedOverrides
from webface.db import schema as s
from webface.db.decisions import Decision, apply_decisions, resolve_decision_subjects
from webface.db.pending_work import (
    UNDRAFTED_SUBJECTS,
    UNSEEDED_SUBJECTS,
    StageInputs,
    begin_stage,
    invalidate_co_tagged,
)
from webface.db.sql import add_rows
from webface.db.workspace import Storage
from webface.rules.reasons import Reason
from webface.settings import Stage
from webface.util.arrays import Floats, l2_normalise
from webface.util.batching import batched
from webface.util.console import progress_bar

_thread_pools = cache(ThreadpoolController)  # finding them means scanning every loaded library

_BATCH = 200  # subjects


def seed(workspace: Storage, inputs: StageInputs, recalibrate: bool = False) -> int:
    """Choose a seed for each subject who has none, and return the number of those subjects."""
    resolve_decision_subjects(workspace.catalog)
    with workspace.catalog.begin() as db:
        begin_stage(db, Stage.SEED, inputs.record)
        apply_decisions(db)
    with workspace.catalog.begin() as db:
        if METHOD_TYPES[inputs.settings.method].is_calibrated:
            update_calibration(db, inputs.settings.false_match_rate, recalibrate)
        method, overrides = load_method(db), SeedOverrides.load(db)
    if method.is_calibrated:
        _for_each_batch(
            workspace, "Draft seeds", UNDRAFTED_SUBJECTS, partial(_store_drafts, method, overrides)
        )
        with workspace.catalog.begin() as db:
            update_label_model(db)
            method = load_method(db)
    return _for_each_batch(workspace, "Seed", UNSEEDED_SUBJECTS, partial(_store_seeds, method, overrides))


def _for_each_batch(
    workspace: Storage, title: str, subjects: Select[int], store: Callable[[Connection, list[int]], None]
) -> int:
    """Call `store` for each batch of the selected subjects, in a transaction. Return their number."""
    with workspace.catalog.connect() as db:
        subject_ids = db.scalars(subjects).all()
    with progress_bar(title, len(subject_ids)) as progress:
        for batch in batched(subject_ids, _BATCH):
            with workspace.catalog.begin() as db:
                store(db, batch)
            progress.advance(len(batch))
    return len(subject_ids)


def _one_thread() -> AbstractContextManager[object]:
    """A gallery's matrices are small, and threads would mostly wait for each other."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1)
    return limit


def _store_drafts(method: Method, overrides: SeedOverrides, db: Connection, subject_ids: list[int]) -> None:
    with _one_thread():
        add_rows(
            db,
            s.draft_seeds,
            [(subject_id, *_draft(db, subject_id, method, overrides)) for subject_id in subject_ids],
        )
    invalidate_co_tagged(db, subject_ids)


def _draft(
    db: Connection, subject_id: int, method: Method, overrides: SeedOverrides
) -> tuple[Floats, float] | tuple[None, None]:
    """Return the centroid and the support of the subject's draft seed."""
    gallery = load_subject_gallery(db, subject_id, method.whitening, overrides).gallery
    if len(gallery.photo):
        anchors = overrides.anchors(db, subject_id, Decision.SEED, method.whitening)
        draft = method.draft_seed(gallery) if anchors is None else method.seed_from_anchors(gallery, anchors)
        if isinstance(draft, Seed):
            return l2_normalise(gallery.embeddings[draft.members].sum(axis=0)), draft.support
    return None, None


def _store_seeds(method: Method, overrides: SeedOverrides, db: Connection, subject_ids: list[int]) -> None:
    seeds: dict[int, tuple[LoadedGallery, Seed]] = {}
    with _one_thread():
        for subject_id in subject_ids:
            loaded = load_subject_gallery(db, subject_id, method.whitening, overrides)
            seed = find_seed(db, subject_id, loaded, method, overrides)
            if isinstance(seed, Seed):
                seeds[subject_id] = loaded, seed
            else:
                db.execute(insert(s.seeds), {"subject_id": subject_id, **asdict(seed)})
    to_refine = [
        SubjectSeed(subject_id, loaded.gallery, seed.members)
        for subject_id, (loaded, seed) in seeds.items()
        if not seed.is_anchored
    ]
    refined = {seed.subject_id: seed.members for seed in method.refine(to_refine)}
    for subject_id, (loaded, seed) in seeds.items():
        members = refined.get(subject_id, seed.members)
        total = loaded.gallery.embeddings[members].sum(axis=0)
        db.execute(insert(s.seeds), {"subject_id": subject_id, "total": total, "runner_up": seed.runner_up})
        face_ids = loaded.face_ids[members].tolist()
        rows = [(subject_id, face_id, False) for face_id in face_ids]
        rows += [(subject_id, copy, True) for face_id in face_ids for copy in loaded.copies.get(face_id, ())]
        add_rows(db, s.seed_faces, rows)


def find_seed(
    db: Connection, subject_id: int, loaded: LoadedGallery, method: Method, overrides: SeedOverrides
) -> Seed | NoSeed:
    """Return the seed that a reviewer chose; or the method's; or else one from the accepted faces."""
    if not len(loaded.photo_ids):
        return NoSeed(Reason.NO_SEED, "no photo with a face")
    if (anchors := overrides.anchors(db, subject_id, Decision.SEED, method.whitening)) is None:
        seed = method.seed(loaded.gallery, CatalogTags(db, subject_id, loaded))
        if isinstance(seed, Seed):
            return seed
        if (anchors := overrides.anchors(db, subject_id, Decision.ACCEPT, method.whitening)) is None:
            return seed
    return method.seed_from_anchors(loaded.gallery, anchors)
