"""Make, store and load what the default method learns from the dataset. The seed stage does this first."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import cache, partial

import numpy as np
from sqlalchemy import Connection, Engine, LargeBinary, delete, insert, select, type_coerce, update

from webface.annotate.algorithms.calibration import Calibration, CalibrationError, calibrate
from webface.annotate.algorithms.clustering import Thresholds
from webface.annotate.algorithms.decoys import fit_label_model
from webface.annotate.algorithms.evidence import Reference, ReferenceRows, Trial, measure_evidence
from webface.annotate.algorithms.gallery import Gallery, Seed
from webface.annotate.algorithms.label_model import LabelModel, MeasureEvidence
from webface.annotate.algorithms.methods import METHOD_TYPES
from webface.annotate.algorithms.methods.method import Method
from webface.annotate.algorithms.seed_refinement import SubjectSeed, refine_seeds
from webface.annotate.galleries import LoadedGallery, load_subject_gallery, without_near_duplicates
from webface.db import queries as q
from webface.db import schema as s
from webface.db.embeddings import as_embeddings, decode_embeddings, stored_embedding
from webface.db.pending_work import CALIBRATED, recorded_inputs
from webface.db.sql import add_rows
from webface.db.tag_sample import has_changed, tag_sample
from webface.settings import Stage
from webface.util.arrays import Floats, l2_normalise
from webface.vision.score_normalisation import Cohort, Whitening

# The two samples, each as (the most faces, the most photos of one subject).
_CALIBRATION_SAMPLE = 15_000, 40
_REFERENCE_SAMPLE = 50_000, 100


def update_calibration(db: Connection, false_match_rate: float, force: bool) -> None:
    """Calibrate if there is no calibration, if the tags have changed too much since, or if forced."""
    old_sample = db.scalar(select(s.calibration.c.sample))
    sample = tag_sample(db)
    if not sample or not (force or has_changed(old_sample, sample)):
        return
    try:
        thresholds, cohort, comparisons = calibrate(_calibration_galleries(db), false_match_rate)
    except CalibrationError:
        if old_sample is None or force:  # or else the dataset has shrunk, and the old thresholds still serve
            raise
        return
    for table in (*CALIBRATED, s.draft_seeds, s.seeds):
        db.execute(delete(table))
    row = {"sample": sample, "trials": comparisons, "cohort": cohort.as_arrays(), **asdict(thresholds)}
    db.execute(insert(s.calibration), row)


def update_label_model(db: Connection) -> None:
    """Store the reference and fit the label model, once for each calibration. It needs the draft seeds."""
    method = load_method(db)
    if not method.calibration or method.label_model:
        return
    drafts = select(*s.draft_seeds.c["subject_id", "centroid"]).where(s.draft_seeds.c.centroid.is_not(None))
    add_rows(db, s.reference_centroids, db.execute(drafts).all())
    seeds = []
    for subject_id, loaded in _sample_galleries(db, method.whitening, *_REFERENCE_SAMPLE):
        add_rows(db, s.reference_faces, ((subject_id, face_id) for face_id in loaded.face_ids.tolist()))
        if isinstance(seed := method.draft_seed(loaded.gallery), Seed):
            seeds.append(SubjectSeed(subject_id, loaded.gallery, seed.members))

    cohort = method.calibration.cohort
    measure = partial(measure_evidence, _load_reference(db, cohort), cohort.genuine_score)
    # The seeds that it will score against are refined ones, so the model is fitted again to those.
    refined = refine_seeds(seeds, fit_label_model(seeds, measure, cohort.genuine_score), measure)
    label_model = fit_label_model(refined, measure, cohort.genuine_score)
    db.execute(update(s.calibration).values(label_model=asdict(label_model)))


def load_calibration(db: Connection) -> Calibration | None:
    """Return the stored calibration. A method without thresholds stores none."""
    row = db.execute(select(*s.calibration.c["link", "accept", "margin", "cluster", "trials"])).first()
    cohort = q.load_cohort(db)
    return Calibration(Thresholds(*row[:4]), cohort, row.trials) if row and cohort else None


def load_method(db: Connection) -> Method:
    """Return the method that the seed stage last began with, given the stored calibration."""
    record = recorded_inputs(db, Stage.SEED) or {}
    method_type = METHOD_TYPES[record["method"]]
    if not (calibration := load_calibration(db)):
        return method_type()
    if not record["looks"]:  # no second cluster is then similar enough to join a seed
        calibration = calibration._replace(thresholds=replace(calibration.thresholds, cluster=np.inf))
    weights = db.scalar(select(s.calibration.c.label_model))
    label_model = LabelModel(**weights) if weights else None
    return method_type(calibration, label_model, _lazy_measure(db.engine, calibration.cohort))


def _lazy_measure(catalog: Engine, cohort: Cohort) -> MeasureEvidence:
    """Return `measure_evidence` with the stored reference, which is loaded only if a face is doubtful."""

    @cache
    def reference() -> Reference:
        with catalog.connect() as db:
            return _load_reference(db, cohort)

    def measure(trials: Sequence[Trial]) -> Floats:
        return measure_evidence(reference(), cohort.genuine_score, trials) if trials else np.empty((0, 4))

    return measure


def _load_reference(db: Connection, cohort: Cohort) -> Reference:
    """Load the reference. Its order follows keys and hashes, so that rounding does not depend on row ids."""
    centroid = type_coerce(s.reference_centroids.c.centroid, LargeBinary)
    centroids = db.execute(
        select(s.subjects.c.id, centroid)
        .join_from(s.reference_centroids, s.subjects)
        .order_by(s.subjects.c.key)
    ).all()
    faces = db.execute(
        select(s.faces.c.id, s.faces.c.yaw, stored_embedding)
        .select_from(s.faces.join(s.embeddings).join(s.photos))
        .where(s.faces.c.id.in_(select(s.reference_faces.c.face_id)), q.has_embedding)
        .order_by(s.photos.c.sha256, s.faces.c.x1, s.faces.c.y1)
    ).all()
    row_of = {face.id: row for row, face in enumerate(faces)}
    rows_of = defaultdict(list)
    for subject_id, face_id in db.execute(select(s.reference_faces)):
        if face_id in row_of:
            rows_of[subject_id].append(row_of[face_id])
    return Reference(
        ReferenceRows(
            decode_embeddings([centroid for _, centroid in centroids]),
            {subject_id: [row] for row, (subject_id, _) in enumerate(centroids)},
        ),
        ReferenceRows(as_embeddings(faces, cohort.whitening), rows_of),
    )


def _calibration_galleries(db: Connection) -> list[Gallery]:
    """Return a sample of the galleries, with the pack's own embeddings and no near-duplicates."""
    sample = [loaded for _, loaded in _sample_galleries(db, None, *_CALIBRATION_SAMPLE)]
    if not sample:
        return []
    mean = np.concatenate([loaded.gallery.embeddings for loaded in sample]).mean(axis=0)
    return [
        without_near_duplicates(db, loaded, l2_normalise(loaded.gallery.embeddings - mean)).gallery
        for loaded in sample
    ]


def _sample_galleries(
    db: Connection, whitening: Whitening | None, max_faces: int, max_photos: int
) -> Iterator[tuple[int, LoadedGallery]]:
    """Yield the ids and galleries of the subjects whose keys have the lowest hashes."""
    subjects = db.execute(select(s.subjects.c.key, s.subjects.c.id)).all()
    faces = 0
    for subject in sorted(subjects, key=lambda row: hashlib.sha256(row.key.encode()).digest()):
        loaded = load_subject_gallery(db, subject.id, whitening, max_photos=max_photos)
        if len(loaded.face_ids):
            yield subject.id, loaded
        faces += len(loaded.face_ids)
        if faces >= max_faces:
            return
