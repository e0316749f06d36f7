"""A dataset follows its sources when they are edited, replaced, moved or out of reach."""

import json
import shutil
from dataclasses import replace

import pytest

from tests.helpers import contents, query, read_csv, write_list
from tests.pipeline.synthetic import NAMES, Row
from webface import pipeline


def source_names(project):
    return [source.name for source in pipeline.sources(project.work)]


@pytest.mark.parametrize("again", ["list.csv", None])
def test_a_list_overwritten_with_other_people_under_the_same_ids_names_them_rightly(project, again):
    del project.sources["list.csv"][4:]
    project.build()
    project.sources["list.csv"] = [
        project.person(index + 4, name, index) for index, name in enumerate(NAMES[4:8], 1)
    ]
    project.build(again)
    assert project.faces() == project.expected()
    assert read_csv(project.work / "dataset/excluded.csv") == []


def test_deleted_rows_go_from_the_dataset_but_stay_in_the_store_until_prune(project):
    project.build()
    people = project.sources["list.csv"]
    gone, row = people.pop(), people[0].rows.pop()
    project.save("list.csv")
    shown = project.run("build")
    assert project.faces() == project.expected()
    assert f"0 faces added, 5 removed.\nPeople removed: {gone.name}\n" in shown
    assert pipeline.status(project.work).photos.dropped == {"unlisted": 5}

    people[0].rows.append(row)
    assert (project.build().work["detect"], project.faces()) == (0, project.expected())
    assert pipeline.prune(project.work).photos == 4
    assert (
        len(list(project.work.glob("photos/*/*")))
        == query(project.work, "SELECT count(*) FROM embeddings")[0][0]
        == 28
    )
    assert gone.name.encode() not in (project.work / "catalog.sqlite").read_bytes()
    pipeline.export(project.work, format="recordio", crop="loose", out=project.folder / "rec")
    people.append(gone)
    assert (project.build().changes.people_added, project.faces()) == ([gone.name], project.expected())


def test_a_deleted_folder_goes_whether_it_is_a_source_s_or_a_list_gives_its_files(project):
    people = project.sources["people"] = [
        replace(person, id="") for person in project.sources.pop("list.csv")
    ]
    project.build("people")
    shutil.rmtree(project.folder / "people" / people.pop().name.replace(" ", "_"))
    pipeline.build(None, project.work)
    assert project.faces() == project.expected()

    rows = [
        [file.relative_to(project.folder), file.parent.name] for file in project.folder.glob("people/*/*")
    ]
    pipeline.build(
        write_list(project.folder / "a.csv", rows, ["image", "name"]), project.work, replace="people"
    )
    shutil.rmtree(project.folder / "people" / people.pop().name.replace(" ", "_"))
    pipeline.build(None, project.work)
    assert project.faces() == project.expected()


def test_files_that_swap_their_names_take_their_faces_along(project):
    project.build()
    first, second = project.sources["list.csv"][:2]
    for row, other_row in zip(first.rows, second.rows, strict=True):
        file, other = project.folder / row.file, project.folder / other_row.file
        spare = file.rename(project.folder / "spare")
        other.rename(file)
        spare.rename(other)
    first.face, second.face = second.face, first.face
    assert (project.build().work["detect"], project.faces()) == (0, project.expected())


@pytest.mark.parametrize("away", ["list.csv", "pictures"])
def test_a_source_that_cannot_be_reached_keeps_its_last_state_with_a_warning(project, away, capsys):
    before = contents(project.build().dataset)
    (project.folder / away).rename(project.folder / "unplugged")
    for source in (None, project.folder / "list.csv"):
        assert contents(pipeline.build(source, project.work).dataset) == before
        assert "cannot be reached" in capsys.readouterr().err


def test_a_site_follows_its_pages_but_keeps_its_state_while_it_is_down(project, server, capsys):
    def publish(people):
        server.routes = {"/": "".join(f'<a href="/{person.id}">x</a>' for person in people)}
        for person in people:
            about = json.dumps({"@type": "Person", "name": person.name})
            figures = "".join(f'<figure><img src="/{row.file}"></figure>' for row in person.rows)
            server.routes[f"/{person.id}"] = f'<script type="application/ld+json">{about}</script>{figures}'
            server.routes |= {f"/{row.file}": (project.folder / row.file).read_bytes() for row in person.rows}
        return pipeline.build(server.url, project.work)

    people = project.sources["list.csv"]
    publish(people)
    del people[3:], people[0].rows[0]
    publish(people)
    assert project.faces() == project.expected()
    server.routes["/robots.txt"] = f"User-agent: *\nDisallow: /{people[1].rows.pop().file}"
    for _ in range(2):  # it holds for a photo that is stored already
        before = contents((built := pipeline.build(server.url, project.work)).dataset)
        assert (built.funnel.links.dropped, project.faces()) == ({"robots": 1}, project.expected())
    assert max(server.requests.count(path) for path in server.requests if "png" in path) == 1
    for path in ("/1", "/"):
        server.routes[path] = (403, {}, "")
        assert contents(pipeline.build(server.url, project.work).dataset) == before
        assert "Warning" in capsys.readouterr().err


@pytest.mark.parametrize("how", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_project_keeps_its_sources_and_its_list_to_exclude(project, how, tmp_path):
    (project.folder / "benchmark.txt").write_text(NAMES[7])
    project.build(exclude=project.folder / "benchmark.txt")
    project.folder = how(project.folder, tmp_path / "elsewhere")
    project.sources["list.csv"][0].born = "2015"
    (project.folder / "benchmark.txt").write_text(NAMES[6])
    assert project.build().work["collect"] == 0
    assert project.faces().keys() == {*NAMES[1:6], NAMES[7]}
    project.build("list.csv")
    assert [source.location for source in pipeline.sources(project.work)] == [
        str(project.folder / "list.csv")
    ]


def test_a_renamed_list_takes_the_place_of_the_one_that_is_gone(project):
    project.build()
    (project.folder / "list.csv").unlink()
    project.sources = {"people.csv": project.sources["list.csv"][1:]}
    project.build("people.csv")
    assert (source_names(project), project.faces()) == (["people.csv"], project.expected())


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("list (1).csv", lambda people: None),
        ("fixed.csv", lambda people: setattr(people[0], "name", "Ann Other")),
        ("fixed.csv", lambda people: people.pop()),
        ("sub/list.csv", lambda people: setattr(people[0], "name", "Ann Other")),
    ],
)
def test_a_corrected_copy_of_a_list_stops_and_asks(project, name, edit):
    before = contents(project.build().dataset)
    shutil.copytree(project.folder / "pictures", project.folder / "sub/pictures")
    edit(people := project.sources.pop("list.csv"))
    project.sources[name] = people
    with pytest.raises(
        pipeline.WebfaceError, match=r"(?s)Does it replace that one.*--replace \S*list.csv.*--replace none"
    ):
        project.build(name)
    assert (source_names(project), contents(project.work / "dataset")) == (["list.csv"], before)
    project.run("build", project.folder / name, "--replace", "list.csv")
    assert (len(source_names(project)), project.faces()) == (1, project.expected())


def test_a_list_that_only_adds_dates_is_a_second_source_and_can_be_removed(project):
    project.build()
    project.sources["dates.csv"] = [replace(person, born="1960") for person in project.sources["list.csv"]]
    assert project.build("dates.csv").funnel.unknown_age == 0
    assert [
        (source["name"], source["people"], source["photos"], source["state"])
        for source in json.loads(project.run("sources", "--json"))
    ] == [
        ("dates.csv", 8, 32, "read"),
        ("list.csv", 8, 32, "read"),
    ]
    assert "dates.csv" not in project.run("sources", "--remove", "dates.csv")
    assert project.build().funnel.unknown_age == 8
    for mistake in (
        lambda: pipeline.sources(project.work, remove="typo"),
        lambda: project.build("dates.csv", replace="typo"),
    ):
        with pytest.raises(pipeline.WebfaceError, match=r"no source named 'typo'. Its sources are: list.csv"):
            mistake()


def test_a_list_that_has_gone_bad_stops_a_plain_build_and_changes_nothing(project):
    before = contents(project.build().dataset)
    with (project.folder / "list.csv").open("a") as file:
        file.write("a.png,,9\n")
    assert pipeline.sources(project.work)[0].state == "changed"
    with pytest.raises(pipeline.WebfaceError, match="line 34: the name is empty"):
        pipeline.build(None, project.work)
    assert contents(project.work / "dataset") == before


def test_merged_lookalikes_part_when_they_get_two_birth_years(project):
    people = project.sources["list.csv"]
    people.append(project.person(1, "Ann Twin", 9))
    assert project.build().funnel.subjects.dropped == {"merged": 1}
    people[0].born, people[-1].born = "1960", "1970"
    project.build()
    assert project.faces() == project.expected()


def test_skipping_labels_is_applied_under_the_papers_method(project):
    project.sources["list.csv"][0].rows[0].main = False
    project.build(method="paper")
    assert NAMES[0] not in project.faces()
    project.build(skip="labels")
    assert project.faces() == project.expected()


def test_every_exports_summary_says_what_was_skipped(project):
    project.build()
    assert "skipped" not in project.run("build")
    raw = ["--skip", "labels", "--skip", "merges", "--out", project.folder / "raw"]
    for command in (
        ["build", *raw],
        ["export", "--format", "recordio", "--crop", "loose"],
        ["export", "--release", "v1"],
    ):
        assert "these steps were skipped: labels, merges." in project.run(*command)
    assert "--method paper has none of the cleaning steps" in project.run("build", "--method", "paper")


def test_the_calibration_is_redone_once_a_tenth_of_the_tags_have_come_or_gone(project):
    project.build()
    people = project.sources["list.csv"]
    people[0].rows[1:] = [Row(project.photo(1)), *people[0].rows[2:]]
    assert project.build().work["seed"] == 1
    people[1] = project.person(20, "Ann Other", 2)
    assert project.build().work["seed"] == 8
