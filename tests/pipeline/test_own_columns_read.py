"""The user's own columns, from a source into the catalog."""

import json

import pytest

from tests.helpers import files_holding, query, write_list
from tests.pipeline.synthetic import NAMES
from webface import pipeline


def save(project, headings, cells=lambda person: []):
    rows = [
        [row.file, person.name, person.born, *cells(person)]
        for person in project.sources["list.csv"]
        for row in person.rows
    ]
    return write_list(project.folder / "own.csv", rows, ["image", "name", "born", *headings])


def stored(project, table, column="own_columns"):
    rows = query(project.work, f"SELECT DISTINCT {column} FROM {table} WHERE {column} IS NOT NULL")
    return [json.loads(text) for [text] in rows]


def test_cells_are_kept_as_written_and_editing_one_costs_no_labelling(project):
    headings = [" Código ", "Partition", "note"]
    pipeline.build(save(project, headings, lambda _: ["007", "1", ""]), project.work)
    assert stored(project, "sources", "own_headings") == [["Código", "split", "note"]]
    assert stored(project, "tags") == [{"Código": "007", "split": "val"}]

    pipeline.import_(save(project, headings, lambda _: ["", "Training", "N/A"]), project.work)
    assert stored(project, "tags") == [{"split": "train", "note": "N/A"}]
    assert not query(project.work, "SELECT 1 FROM stages WHERE name IN ('curate', 'export')")
    work = pipeline.build(None, project.work).work
    assert (work["seed"], work["assign"]) == (0, 0)

    with pytest.raises(pipeline.WebfaceError, match="line 2: the split is 'spare'"):
        pipeline.import_(save(project, headings, lambda _: ["", "spare", ""]), project.work)


def test_they_go_with_a_person_who_is_forgotten_or_a_minor(project):
    names = project.folder / "names.csv"
    write_list(names, [[n, name, f"person-note-{n}"] for n, name in enumerate(NAMES, 1)], ["id", "name", "a"])
    people = project.sources["list.csv"]
    rows = [[row.file, person.id, f"tag-note-{person.id}"] for person in people for row in person.rows]
    listed = write_list(project.folder / "numbered.csv", rows, ["image", "id", "b"])
    pipeline.build(listed, project.work, names=names)
    assert stored(project, "sources", "own_headings") == [["b", "a"]]
    assert all(files_holding(project.work, f"{kind}-note-1".encode()) for kind in ("person", "tag"))

    pipeline.forget(NAMES[0], project.work)
    minor = [[project.photo(2), NAMES[1], "2", "2020-01-01"]]
    pipeline.build(write_list(project.folder / "b.csv", minor, ["image", "name", "id", "born"]), project.work)
    for _ in range(2):
        assert not files_holding(project.work, b"-note-1", b"-note-2")
        assert len(stored(project, "listings")) == len(stored(project, "tags")) == 6
        pipeline.build(listed, project.work)


def test_only_a_misspelt_heading_is_warned_of_and_only_once(project, capsys):
    for _ in range(2):
        pipeline.import_(save(project, ["Licnese", "rank", "race"]), project.work)
    assert capsys.readouterr().err.count("does not read 'Licnese' as 'license'. ") == 1


def test_nested_folders_give_the_split_and_take_their_names_later(project):
    for face in range(4):
        for shot in range(3):
            project.photo(face, file=f"set/{'train' if face else 'dev'}/n00000{face}/{shot}.png")
    pipeline.build(project.folder / "set", project.work)
    rows = [[f"n00000{face}", NAMES[face], "f"] for face in range(4)]
    names = write_list(project.folder / "meta.csv", rows, ["Class_ID", " Name", " Gender"])
    pipeline.build(None, project.work, names=names)
    assert project.faces() == {NAMES[face]: {face: 3} for face in range(4)}
    assert stored(project, "sources", "own_headings") == [["split", "Gender"]]
    assert sorted(cells["split"] for cells in stored(project, "tags")) == ["train", "val"]
