import json
import subprocess
import threading
import time
from datetime import date
from itertools import pairwise, repeat

import pytest
import requests

from tests.crawler.wikimedia.crawling import add_photo, crawl, dropped, roster, subjects
from tests.crawler.wikimedia.replay import Wikimedia, file_page, item, lagged
from tests.helpers import (
    EVERYBODY,
    WEBFACE,
    contents,
    facts,
    in_turn,
    outside_file,
    query,
    read_csv,
    saved,
    webface,
)
from webface import pipeline
from webface.demo.album import Album, subject_name
from webface.demo.sample_data import load_portraits


def test_the_server_notices_each_breach(clock):
    with Wikimedia(clock) as wiki:
        for _ in range(2):
            wiki._api_allowed_at = clock.monotonic() + 60
            requests.get(f"{wiki.options['wikidata_api']}?action=wbgetentities&ids=Q1&props=info")
        requests.get(f"{wiki.url}/thumb/640px-1.jpg")
    assert {breach.split(":")[0].split(",")[0] for breach in wiki.breaches} == {
        *("a contact in the User-Agent", "maxlag", "200 requests a minute", "thumbnails as given")
    }


def test_a_roster_becomes_a_dataset_with_a_licence_for_every_photo_and_nobody_else(wiki, options, tmp_path):
    album = Album(subjects=8)
    for index, photo in enumerate(album.photos, 1):
        qids = [f"Q1{tag}" for tag in photo.tags]
        title = f"File:Main {photo.tags[0]}.jpg" if photo.main else f"File:{photo.file}"
        # Group photos are known by their statements, and the others by their category.
        where = ([], qids) if len(qids) > 1 else ([f"{subject_name(photo.tags[0])} in 2020"], ["Q146"])
        wiki.add_file(
            file_page(index, title, DateTimeOriginal="2020-05-01 12:00"), saved(photo.image), *where
        )
    for n in album.subjects:
        name = subject_name(n)
        wiki.add(item(f"Q1{n}", name, P373=name, P18=f"Main {n}.jpg", P345=f"nm000000{n}"))
        wiki.categories[f"Category:{name}"].append(f"{name} in 2020")

    people = roster(tmp_path, "Subject 01", "subject 02", "nm0000003", *(f"Q1{n}" for n in range(4, 9)))
    built = pipeline.build(people, tmp_path / "work", **options, **wiki.options)

    rows = read_csv(built.dataset / "manifest.csv")
    assert {(row["id"], row["name"]) for row in rows} == {(f"Q1{n}", subject_name(n)) for n in album.subjects}
    assert len(rows) >= 72  # of 80 portraits
    for row in rows:
        pageid = int(row["image"].split("px-")[1].split(".")[0])
        middle, shown = (float(row["x1"]) + float(row["x2"])) / 2, album.photos[pageid - 1].shown
        assert [f"Q1{subject}" for (subject, _), (x1, x2) in shown.items() if x1 < middle < x2] == [row["id"]]
        assert (row["license"], row["author"], row["taken"]) == (
            "CC BY 4.0",
            f"Camera {pageid}",
            "2020-05-01",
        )
        assert row["page"].endswith(wiki.pages[pageid]["title"])
    assert sorted(wiki.downloads) == sorted(wiki.pages)
    assert query(tmp_path / "work", "SELECT count(*) FROM tags WHERE main") == [(7,)]

    built = pipeline.build(roster(tmp_path, "Q11", "Q12"), tmp_path / "work")
    assert {row["id"] for row in read_csv(built.dataset / "manifest.csv")} == {"Q11", "Q12"}


def test_real_items_and_files_go_from_a_roster_to_an_export_with_attribution(wiki, options, tmp_path):
    def recording(name):
        return json.loads(outside_file(f"recordings/wikimedia/{name}.json").read_bytes())

    for name in ("wbgetentities_Q42_2017", "entitydata_Q20145_all_props", "entitydata_Q16231742_redirected"):
        wiki.add(*recording(name)["entities"].values())
    wiki.merged["Q16231742"] = "Q3571994"
    # The real responses, over the demo's faces. Most of those files predate these people.
    portraits = load_portraits()
    pages = list(recording("generator_imageinfo_28_files")["query"]["pages"].values())
    for index, page in enumerate(pages):
        del page["imageinfo"][0]["extmetadata"]["DateTimeOriginal"]
        where = [(["Douglas Adams"], []), (["IU (vocalist)"], []), ([], ["Q3571994"])][index % 3]
        wiki.add_file(page, saved(portraits[index % 3 + 1][index // 3].resize((184, 224))), *where)
    wiki.add(*recording("entitydata_Q494290_no_image")["entities"].values())
    wiki.add(item("Q11", "Al Test"))  # for enough faces to calibrate on
    for index in range(20):
        page, photo = (
            file_page(index + 1, f"File:{index}.jpg"),
            portraits[4 + index % 2][index // 2].resize((184, 224)),
        )
        wiki.add_file(page, saved(photo), depicts=[["Q494290", "Q11"][index % 2]])

    people = roster(tmp_path, "Douglas Noël Adams", "nm4653224", "Q16231742", "Shin Jung-hyeon", "Q11")
    built = pipeline.build(people, tmp_path / "work", **options, **wiki.options)
    rows = read_csv(built.dataset / "manifest.csv")
    assert {row["id"]: row["name"] for row in rows} == {
        "Q42": "Douglas Adams",
        "Q20145": "IU",
        "Q3571994": "Kangnam",
        "Q494290": "Shin Jung-hyeon",
        "Q11": "Al Test",
    }
    assert all(row["license"] and row["author"] and "/wiki/File:" in row["page"] for row in rows)
    assert any(row["author"].startswith("Photo: Eckhard Henkel / Wikimedia Commons") for row in rows)


def test_a_roster_needs_a_contact_before_anything_is_asked_or_made(tmp_path):
    people = roster(tmp_path, "Q11")
    for command in ("build", "crawl"):
        assert "add --contact" in webface(command, people, "-w", tmp_path / "work").stderr
    for contact, message in [("me", "add --contact"), ("you@example.org", "only an example")]:
        with pytest.raises(pipeline.WebfaceError, match=message):
            pipeline.crawl(people, tmp_path / "work", contact=contact)
    assert "use `webface crawl`" in webface("import", people, "-w", tmp_path / "work").stderr
    assert not (tmp_path / "work").exists()


def test_nobody_is_guessed(wiki, tmp_path):
    wiki.add(
        *(item(f"Q9{n}", f"Al Tester {n}") for n in range(25)),
        item("Q11", "Al Test"),
        item("Q12", "Al Test", kind="Q11424"),
        item("Q21", "Bo Test", born="1960-05-06"),
        item("Q22", "Robert Test", aliases=["Bo Test"]),
        item("Q31", "Cy Test"),
        item("Q41", "Di Test", born=None),
    )
    wiki.merged["Q30"] = "Q31"
    rows = ["Al Test,,", "Bo Test,,", "Bo Test,,1960", "Nobody,,", ",Q30,", "Cy Test,Q90,", ",Q12,", ",Q7,"]
    crawl(wiki, tmp_path, "name,qid,born", *rows, ",Q99999999999,", '"Test, Di",,1980', "Cy Test,,1999")
    assert query(tmp_path / "work", "SELECT key, born FROM subjects ORDER BY key") == [
        ("Q11", "1970-01-01"),
        ("Q21", "1960-05-06"),
        ("Q31", "1970-01-01"),
        ("Q41", "1980"),
    ]
    assert dropped(tmp_path) == {
        **dict.fromkeys(("Bo Test", "Cy Test, Q90", "Cy Test (born 1999)"), "ambiguous"),
        **dict.fromkeys(("Nobody", "Q12", "Q7", "Q99999999999"), "not_found"),
    }


def test_a_choice_in_the_file_of_candidates_settles_a_name_however_it_is_saved(wiki, tmp_path):
    wiki.add(item("Q21", "=Bo Test"), item("Q22", "=Bo Test", P373="Bo"))
    with pytest.raises(pipeline.WebfaceError, match=r"No row of .* has been resolved to a person yet"):
        crawl(wiki, tmp_path, "=Bo Test")
    choices = tmp_path / "work/roster-ambiguous.csv"
    header, *rows = choices.read_text("utf-8-sig").splitlines()
    assert [row.split(",")[:4] for row in rows] == [
        ["", "'=Bo Test", qid, "'=Bo Test"] for qid in ("Q22", "Q21")
    ]

    choices.write_text("\r\n".join([header, rows[0], f"Yes{rows[1]}"]).replace(",", ";").replace("'", ""))
    wiki.add(item("Q31", "Cy Test"), item("Q32", "Cy Test"))
    for _ in range(2):  # the file is written again, with more candidates
        crawl(wiki, tmp_path, "=Bo Test", "Cy Test")
        assert (subjects(tmp_path), dropped(tmp_path)) == (["Q21"], {"Cy Test": "ambiguous"})


def test_a_dry_run_shows_what_would_happen_and_the_crawl_then_repeats_no_request(wiki, al, tmp_path):
    child = item("Q51", "Ed Child", born=f"{date.today().year - 10}-01-01", P373="Ed Child")
    wiki.add(
        item("Q21", "Bo Test"), item("Q22", "Bo Test"), item("Q31", "Cy Test"), item("Q41", "Di Test"), child
    )
    add_photo(wiki, 4, depicts=["Q31", "Q41"])
    add_photo(wiki, 5, "Al Test", depicts=["Q51"])
    (tmp_path / "benchmark.txt").write_text("Di_Test")
    work = pipeline.init(tmp_path / "work", **wiki.options)
    people = roster(tmp_path, "Q11", "Bo Test", "Q31", "Q41", "Q51")

    shown = webface(
        "crawl", people, "-w", work, "--dry-run", "--min-images", 2, "--exclude", tmp_path / "benchmark.txt"
    )
    assert [" ".join(line.split()) for line in shown.stdout.splitlines()[1:8]] == [
        "Al Test Q11 1970-01-01 3 in",
        "Cy Test Q31 1970-01-01 1 left out, too_few: 1 of the 2 images needed",
        "Di Test Q41 1970-01-01 1 left out, overlap: Di Test in benchmark.txt: the same name",
        "Left out as under 18: 1",
        "",
        "Not resolved",
        "Bo Test: ambiguous (2 people fit)",
    ]
    assert "Photos to fetch: 3, which takes at least 0 s." in shown.stdout
    assert "roster-ambiguous.csv" in shown.stderr
    assert (wiki.downloads, subjects(tmp_path), pipeline.status(work).links.total) == ([], [], 0)

    calls_before = len(wiki.api_calls)
    pipeline.crawl(people, work)
    assert (len(wiki.api_calls), sorted(wiki.downloads)) == (calls_before, [1, 2, 3])
    assert "Ed Child" not in json.dumps(wiki.api_calls)
    assert pipeline.dry_run(people, work).downloads == 0


def test_the_gallery_is_the_category_to_a_depth_and_what_depicts_them(wiki, al, tmp_path):
    wiki.add(item("Q21", "Bo Test"), item("Q31", "Cy Unlisted"))
    wiki.merged["Q20"] = "Q21"
    tree = {
        "Al Test": ["Al Test by year", "Wax figures of Al Test", "Al Test in 2015"],
        "Al Test by year": ["Al Test in 2015", "Al Test in 2016"],
        "Al Test in 2016": ["Al Test", "Al Test in May 2016"],
    }
    for title, children in tree.items():
        wiki.categories[f"Category:{title}"] += children
    add_photo(wiki, 4, "Al Test in 2016", depicts=["Q20", "Q31"])
    add_photo(wiki, 5, depicts=["Q11"])
    add_photo(wiki, 6, "Al Test in May 2016", "Wax figures of Al Test")
    add_photo(wiki, 7, "Al Test", mime="video/webm")
    add_photo(wiki, 8, "Al Test", LicenseShortName=None)
    add_photo(wiki, 9, "Al Test", LicenseShortName="GFDL 1.2")
    crawl(wiki, tmp_path, "Q11", "Q21", category_depth=2, licenses=["cc-by"])

    assert sorted(wiki.downloads) == [1, 2, 3, 4, 5]
    assert subjects(tmp_path) == ["Q11", "Q21"]
    with_bo = (
        "SELECT author FROM tags JOIN links ON links.id = link_id JOIN subjects ON subjects.id = subject_id"
    )
    assert query(tmp_path / "work", f"{with_bo} WHERE key = 'Q21'") == [("Camera 4",)]
    assert pipeline.status(tmp_path / "work").links.dropped == {"license": 2}
    assert dropped(tmp_path) == {
        "Category:Al Test": "loop",
        "Category:Wax figures of Al Test": "off_subject",
        "Category:Al Test in May 2016": "too_large",
    }


def test_a_gallery_is_read_past_its_continuations_up_to_the_limit(wiki, al, tmp_path):
    for pageid in range(4, 100):
        add_photo(wiki, pageid, "Al Test")
    assert crawl(wiki, tmp_path, "Q11", gallery_limit=70) == 70
    assert dropped(tmp_path) == {"Q11": "too_large"}


def test_a_second_crawl_fetches_only_what_is_new_though_addresses_and_the_rosters_name_change(
    wiki, al, tmp_path
):
    crawl(wiki, tmp_path, "Q11")
    add_photo(wiki, 4, "Al Test")
    wiki.utm = "utm_content=another"
    crawl(wiki, tmp_path, "Q11")
    pipeline.crawl((tmp_path / "roster.csv").rename(tmp_path / "renamed.csv"), tmp_path / "work")
    assert sorted(wiki.downloads) == [1, 2, 3, 4]
    assert pipeline.status(tmp_path / "work").links.kept == 4
    assert [row.name for row in pipeline.sources(tmp_path / "work")] == ["renamed.csv"]


def test_maxlag_429_and_a_slow_response_are_each_waited_out(wiki, al, clock, tmp_path):
    def slowly():
        clock.sleep(1.1)

    turns = in_turn(lambda: lagged("db"), lambda: (429, {"Retry-After": "5"}, ""), slowly, lambda: None)
    wiki.intercept = lambda _: turns()()
    wiki.photos[2] = in_turn((429, {"Retry-After": "1"}, ""), wiki.photos[2])
    assert crawl(wiki, tmp_path, "Q11") == 3
    assert pipeline.status(tmp_path / "work").links.kept == 3


def api_waits(wiki):
    return [later - earlier for earlier, later in pairwise(wiki.arrivals["/wikidata/w/api.php"])]


def test_an_api_that_only_ever_says_slow_down_is_given_up_after_twelve_tries(wiki, clock, tmp_path):
    wiki.intercept = lambda _: (429, {}, "")
    with pytest.raises(pipeline.WebfaceError, match="keeps asking us to slow down"):
        crawl(wiki, tmp_path, "Q11")
    pauses = [5, 5, 5, 8, 16, 32, 60, 60, 60, 60, 60]
    assert all(wait >= pause for wait, pause in zip(api_waits(wiki), pauses, strict=True))
    assert clock.skipped <= sum(pauses)


def test_three_requests_that_each_fail_three_times_stop_the_crawl(wiki, tmp_path):
    wiki.intercept = lambda _: (500, {}, "")
    with pytest.raises(pipeline.WebfaceError, match="cannot be reached: HTTP 500"):
        crawl(wiki, tmp_path, "Al Test", "Bo Test", "Cy Test", "Di Test")
    least_waits = [1, 2, 0.3, 1, 2, 0.3, 1, 2]
    assert all(wait >= least for wait, least in zip(api_waits(wiki), least_waits, strict=True))


def test_downloads_keep_under_25_megabits_a_second(wiki, al, tmp_path):
    for pageid in range(1, 7):
        add_photo(wiki, pageid, "Al Test")
        wiki.photos[pageid] += bytes(1_000_000)
    crawl(wiki, tmp_path, "Q11")
    starts = sorted(times[0] for path, times in wiki.arrivals.items() if "/thumb/" in path)
    assert starts[-1] - starts[0] >= 4_000_000 * 8 / 25e6  # four have ended when the sixth starts


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        ({"continue": {"cmcontinue": "same"}, "query": {"categorymembers": []}}, "loop"),
        ({"error": {"code": "invalidcategory", "info": "No."}}, "dead_link"),
        ((500, {}, ""), "unreachable"),
        ("<html>Our servers are resting</html>", "unreachable"),
        ((200, {"Content-Length": 99}, b"{}"), "unreachable"),
        ((200, {}, repeat(bytes(2**20))), "too_large"),
    ],
)
def test_a_bad_response_drops_only_what_it_was_for(wiki, al, tmp_path, response, reason):
    wiki.categories["Category:Al Test"].append("Al Test in 2015")
    wiki.intercept = lambda params: response if params.get("cmtitle", "").endswith("2015") else None
    assert crawl(wiki, tmp_path, "Q11") == 3
    assert dropped(tmp_path) == {"Category:Al Test in 2015": reason}
    assert len(wiki.api_calls) <= 9


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((403, {}, ""), "refused us with HTTP 403"),
        ((302, {"Location": "/elsewhere"}, ""), "HTTP 302"),
        ((429, {"Retry-After": "7200"}, ""), "asks us to wait 120 minutes"),
    ],
)
def test_a_refusal_stops_the_crawl_at_once(wiki, al, tmp_path, response, message):
    wiki.intercept = lambda _: response
    with pytest.raises(pipeline.WebfaceError, match=message):
        crawl(wiki, tmp_path, "Q11", "Al Test")
    assert len(wiki.requests) == 1


def test_a_crawl_killed_while_listing_ends_like_an_uninterrupted_one_and_does_not_start_over(
    wiki, al, clock, tmp_path
):
    wiki.add(item("Q21", "Bo Test", P373="Bo Test"))
    add_photo(wiki, 4, "Bo Test", depicts=["Q11"])
    people, reached = roster(tmp_path, "Al Test", "Q21"), threading.Event()
    killed, unbroken = (
        pipeline.init(tmp_path / name, **wiki.options, **EVERYBODY) for name in ("killed", "unbroken")
    )
    process = subprocess.Popen([*WEBFACE, "crawl", people, "-w", killed])

    def kill_at_bo(params):
        if params.get("cmtitle") == "Category:Bo Test":
            process.kill()
            reached.set()

    wiki.intercept = kill_at_bo
    assert reached.wait(60)
    process.wait()
    time.sleep(0.3)  # as a new process takes to start
    wiki.api_calls.clear()
    pipeline.crawl(people, killed)
    assert "Al Test" not in json.dumps(wiki.api_calls)
    clock.sleep(5)  # the other workspace does not know of this one's pause
    pipeline.crawl(people, unbroken)
    assert facts(killed) == facts(unbroken)


def test_a_forgotten_person_is_not_listed_again_and_nor_is_a_new_photo_that_depicts_them(wiki, al, tmp_path):
    def traces():
        files = contents(tmp_path / "work")
        return [name for name, data in files.items() if b"Bo Sample" in data or b"Q12" in data]

    wiki.add(item("Q12", "Bo Sample", P373="Bo Sample"))
    wiki.categories["Category:Bo Sample"].append("Autographs of Bo Sample")
    add_photo(wiki, 4, "Bo Sample")
    add_photo(wiki, 5, "Al Test", depicts=["Q12"])
    crawl(wiki, tmp_path, "Q11", "Q12", exclude="none")
    pipeline.dry_run(tmp_path / "roster.csv", tmp_path / "work")  # which keeps Wikimedia's responses
    assert traces() == ["catalog.sqlite"]
    assert (pipeline.forget("Q12", tmp_path / "work").photos, traces()) == (2, [])

    add_photo(wiki, 6, "Bo Sample")
    add_photo(wiki, 7, "Al Test", depicts=["Q12"])
    assert [row.id for row in pipeline.dry_run(tmp_path / "roster.csv", tmp_path / "work").people] == ["Q11"]
    assert crawl(wiki, tmp_path, "Q11", "Q12") == 0
    assert (subjects(tmp_path), traces()) == (["Q11"], [])


@pytest.mark.usefixtures("al")
def test_a_rosters_own_columns_are_kept_for_each_person(wiki, tmp_path):
    for cells, kept in (("NZ,dev", {"Country": "NZ", "split": "val"}), (",2", {"split": "test"})):
        crawl(wiki, tmp_path, "name,Country,Split", f"Al Test,{cells}")
        [stored] = query(tmp_path / "work", "SELECT own_headings, own_columns FROM sources, listings")
        assert list(map(json.loads, stored)) == [["Country", "split"], kept]
