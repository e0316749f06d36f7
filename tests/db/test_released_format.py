"""Workspaces and releases of format 6 still open. The code that writes them comes from the git history."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import contents, files_holding, query, read_csv, write_list
from webface import pipeline
from webface.dataset.manifest_columns import MANIFEST_COLUMNS

RELEASED = "087e1fd"
HEADER = ["image", "name", "id", "license"]
WRITE = """
import sys
from pathlib import Path
from webface import pipeline
from webface.db.catalog import FORMAT
from webface.db.workspace import read_workspace
from webface.review.steps import Step, save

assert FORMAT == "6"
folder, pack = map(Path, sys.argv[1:])
work = folder / "work"
quick = {"workers": 1, "min_face": 80}  # the networks load once, and the detector sees smaller photos
pipeline.build(folder / "list.csv", work, pack=pack, min_images=3, exclude="none", hold_out=0.32, **quick)
pipeline.export(work, release="v1", format="folders")
pipeline.forget("5", work)
with read_workspace(work) as opened:
    save(opened.catalog, Step(kind="drop", subject="2"), "tester")
pipeline.build(None, work)
"""


def rows_of(people, shots=range(6)):
    """Return a photo list's rows, in which `people` get the ids 1, 2, 3... in their order."""
    return [
        [f"{who}-{shot}.jpg", f"Person {'ABCDEFGHIJ'[who - 21] * 4}", id_, "CC0"]
        for id_, who in enumerate(people, 1)
        for shot in shots
    ]


def names(export):
    """Return the last letter of the name of everybody in an export."""
    tables = (export / name for name in ("manifest.csv", "verification.csv", "verification/manifest.csv"))
    return {row["name"][-1] for table in tables if table.exists() for row in read_csv(table)}


@pytest.fixture(scope="module")
def written(shots, pack, tmp_path_factory):
    code, folder = tmp_path_factory.mktemp("released"), tmp_path_factory.mktemp("old") / "project"
    archive = subprocess.run(
        ["git", "archive", RELEASED, "webface"], cwd=Path(__file__).parents[2], capture_output=True
    )
    if archive.returncode:
        pytest.skip(f"this checkout lacks the commit {RELEASED}")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=code, check=True)
    folder.mkdir()
    for who in range(21, 29):
        for shot in range(8):
            shots[who][shot].save(folder / f"{who}-{shot}.jpg", quality=92)
    write_list(folder / "list.csv", rows_of(range(21, 29)), HEADER)
    environment = os.environ | {"PYTHONPATH": str(code), "LD_PRELOAD": ""}  # it cannot use SQLite 3.34
    subprocess.run([sys.executable, "-c", WRITE, folder, pack], cwd=code, env=environment, check=True)
    return folder, shutil.copytree(folder, folder.with_name("as written"))


@pytest.fixture
def old(written):
    """The project, at the path where it was made."""
    folder, pristine = written
    shutil.rmtree(folder)
    return shutil.copytree(pristine, folder)


def test_its_workspace_opens_whole_and_builds_the_same_dataset(old, pack):
    work = old / "work"

    def row_counts(*renamed):
        tables = ("photos", "faces", "assignments", "seeds", "releases", "links", "tags", "subjects")
        return [query(work, f"SELECT count(*) FROM {table}") for table in (*tables, *renamed)]

    def manifest():
        columns = MANIFEST_COLUMNS[: MANIFEST_COLUMNS.index("hidden") + 1]
        stable = [column for column in columns if column not in ("score", "confidence")]
        return [[row[column] for column in stable] for row in read_csv(work / "dataset/manifest.csv")]

    before, rows = contents(work / "dataset"), manifest()
    counts = row_counts("templates", "enrolments")
    forgotten = (work / "forgotten.csv").read_bytes()
    evaluation = pipeline.evaluate(pack, work, held_out=work / "dataset").as_json()
    assert evaluation["held-out"]["A"]["accuracy"] > 90
    assert pipeline.status(work).subjects.dropped == {"rejected": 1}
    assert row_counts("embeddings", "class_ids") == counts
    assert query(work, "PRAGMA foreign_key_check") == []
    built = pipeline.build(None, work)
    assert [built.work[stage] for stage in ("collect", "detect", "embed")] == [0, 0, 42]  # for their quality
    same = [name for name in before if name.endswith("jpg") and "verification" not in name]
    after = contents(built.dataset)
    assert {name: after[name] for name in same} == {name: before[name] for name in same}
    assert manifest() == rows
    assert names(built.dataset) == {*"ACDFGH"}
    assert (work / "forgotten.csv").read_bytes() == forgotten


def test_its_decisions_class_numbers_and_erasures_stay_with_their_people(old):
    work = old / "work"
    rows = [[*row[:2], row[2] + 10, row[3]] for row in rows_of(range(28, 20, -1))]
    write_list(old / "list.csv", rows, HEADER)
    assert names(pipeline.build(None, work, hold_out=0).dataset) == {*"ACDFGH"}
    first, second = (
        {row["name"]: row["class"] for row in read_csv(release / "classes.csv")}
        for release in (work / "releases/v1", pipeline.export(work, release="v2").dataset)
    )
    assert first.items() - second.items() <= {("Person BBBB", first.get("Person BBBB"))}
    assert len(first.items() & second.items()) > 1


def test_its_release_is_redacted_and_can_be_audited(old):
    release = old / "work/releases/v1"
    held_out = read_csv(release / "verification/manifest.csv")[0]["name"]
    pipeline.forget(held_out, old / "work")
    assert names(release) == {*"ABCDFGH"} - {held_out[-1]}
    assert files_holding(old / "work", held_out.encode(), held_out.replace(" ", "_").encode()) == []
    assert pipeline.import_(release, old / "other") == len(read_csv(release / "manifest.csv"))


def test_its_blocklist_keeps_new_photos_of_that_person_out(old):
    write_list(old / "list.csv", rows_of(range(21, 29), range(8)), HEADER)
    assert names(pipeline.build(None, old / "work").dataset) == {*"ACDFGH"}


def test_an_ambiguous_entry_in_its_blocklist_stops_the_build_and_erases_nothing(old):
    work = old / "work"
    write_list(old / "list.csv", rows_of([21, 22, 23, 24, 26, 27, 28]), HEADER)
    before = contents(work / "photos"), contents(work / "dataset")
    with pytest.raises(pipeline.WebfaceError, match="Is it 'Person FFFF'") as error:
        pipeline.build(None, work)
    assert (contents(work / "photos"), contents(work / "dataset")) == before

    hash_prefix = str(error.value).split("the hash ")[1][:16]
    lines = (work / "forgotten.csv").read_text().splitlines(keepends=True)
    (work / "forgotten.csv").write_text("".join(line for line in lines if hash_prefix not in line))
    assert names(pipeline.build(None, work, hold_out=0).dataset) == {*"ACDFGH"}


def test_a_project_that_was_moved_before_the_upgrade_is_recognised_by_its_photos(old, tmp_path):
    moved = shutil.copytree(old, tmp_path / "moved")
    shutil.rmtree(old / "work")
    (old / "list.csv").unlink()
    assert names(pipeline.build(moved / "list.csv", moved / "work").dataset) == {*"ACDFGH"}
    assert [source.location for source in pipeline.sources(moved / "work")] == [str(moved / "list.csv")]
