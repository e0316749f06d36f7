"""The view `face_outcomes`, which users query in the catalog's file."""

import numpy as np
import pytest
from sqlalchemy import insert

from tests.helpers import query
from webface.db import queries as q
from webface.db import schema as s
from webface.db.catalog import open_catalog

ADA, BO = 1, 2  # Bo is excluded
# By face id: its subject, the reasons that `assign`, its photo and a face filter give, and its outcome.
FACES = {
    1: (ADA, None, None, None, None),
    2: (ADA, "no_match", None, None, "no_match"),
    3: (None, "unlisted", None, None, "unlisted"),
    4: (ADA, None, "license", None, "license"),
    5: (ADA, None, None, "duplicate", "duplicate"),
    6: (BO, None, None, None, "too_few"),
    7: (BO, "outmatched", "license", None, "outmatched"),
    8: (BO, None, "license", "duplicate", "license"),
    9: (BO, None, None, "conflict", "conflict"),
    10: (ADA, None, None, None, None),
}
UNASSIGNED = 11


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outcomes")
    with open_catalog(folder / "catalog.sqlite").begin() as db:

        def add(table, **row):
            db.execute(insert(table), row)

        add(s.subjects, id=ADA, key="17", name="Ada")
        add(s.subjects, id=BO, key="18", name="Bo")
        for id_ in (*FACES, UNASSIGNED):
            add(s.photos, id=id_, sha256=f"hash {id_}")
            add(
                s.faces, id=id_, photo_id=id_, x1=1, y1=2, x2=3, y2=4, confidence=0.99, landmarks=np.zeros(10)
            )
        for id_, (subject_id, reason, photo_reason, face_reason, _) in FACES.items():
            add(s.assignments, face_id=id_, subject_id=subject_id, score=0.5, confidence=0.75, reason=reason)
            if photo_reason:
                add(s.ineligible_photos, photo_id=id_, reason=photo_reason)
            if face_reason:
                add(s.curated_faces, face_id=id_, reason=face_reason)
        add(s.exclusions, subject_id=BO, reason="too_few")
    return folder


def test_it_has_the_documented_columns(folder):
    columns = "sha256, x1, y1, x2, y2, key, name, score, confidence, reason"
    assert query(folder, f"SELECT {columns} FROM face_outcomes WHERE face_id <= 2 ORDER BY face_id") == [
        ("hash 1", 1, 2, 3, 4, "17", "Ada", 0.5, 0.75, None),
        ("hash 2", 1, 2, 3, 4, None, None, 0.5, None, "no_match"),
    ]


def test_every_assigned_face_has_one_row_with_the_first_reason_that_dropped_it(folder):
    rows = query(folder, "SELECT face_id, reason FROM face_outcomes ORDER BY face_id")
    assert rows == [(id_, outcome) for id_, (*_, outcome) in FACES.items()]


def test_its_rows_with_no_reason_are_exactly_the_dataset(folder):
    with open_catalog(folder / "catalog.sqlite").connect() as db:
        dataset = db.execute(q.dataset_faces.add_columns(s.faces.c.id).order_by(s.faces.c.id)).all()
    rows = query(folder, "SELECT face_id FROM face_outcomes WHERE reason IS NULL ORDER BY face_id")
    assert rows == dataset == [(1,), (10,)]
