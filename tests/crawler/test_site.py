import json
import signal
import subprocess
import threading

import pytest
from protego import Protego

from tests.helpers import WEBFACE, plain_jpeg, query, tags
from webface import pipeline
from webface.crawler.manners import delay_for


def links(*paths):
    return "".join(f'<a href="{path}">link</a>' for path in paths)


def person(name, **more):
    return (
        f'<script type="application/ld+json">{json.dumps({"@type": "Person", "name": name, **more})}</script>'
    )


def figure(image, caption=""):
    return f'<figure><img src="{image}"><figcaption>{caption}</figcaption></figure>'


def redirect(to):
    return 302, {"Location": to}, ""


def outcomes(workspace):
    return {image.split("/")[-1]: why for image, why in query(workspace, "SELECT image, reason FROM links")}


def test_only_people_on_the_start_page_become_subjects_with_their_captions_tags(server, tmp_path):
    elsewhere = server.url.replace("127.0.0.1", "localhost")
    server.routes = {
        "/": links("/al", "/about", f"{elsewhere}/far", "mailto:x") + '<a rel="next" href="/more">More</a>',
        "/more": links("/bo/", "/moved"),
        "/moved": redirect(f"{elsewhere}/far"),
        "/far": person("Far"),
        "/about": "About us",
        "/al": redirect("/al/"),
        "/al/": person("Al", image="/0.jpg", birthDate="1970-01-02")
        + figure("/1.jpg", links("/al", "/bo", "/unlisted"))
        + figure("/2.jpg")
        + '<a rel="next" href="2">More</a>',
        "/al/2": figure("/3.jpg", links("/bo/"))
        + figure("/4.jpg", "Al with " + links("/bo/"))
        + links("/x")
        + '<a rel="next" href="3">More</a>',
        "/al/3": '<a rel="next" href="2">Round again</a>',
        "/bo/": person("Bo") + figure("/1.jpg", links("/bo/")) + '<a rel="next" href="/unlisted">Next</a>',
        "/unlisted": person("Unlisted") + figure("/5.jpg"),
        **{f"/{n}.jpg": plain_jpeg(n * 20) for n in range(6)},
    }
    pipeline.init(tmp_path, contact="me@example.org")
    assert pipeline.crawl(server.url, tmp_path) == 5

    assert query(tmp_path, "SELECT key, name, born FROM subjects ORDER BY name") == [
        (f"{server.url}/al/", "Al", "1970-01-02"),
        (f"{server.url}/bo/", "Bo", None),
    ]
    assert tags(tmp_path) == {
        ("0.jpg", "Al", True),
        *((f"{n}.jpg", "Al", False) for n in (1, 2, 4)),
        *((f"{n}.jpg", "Bo", False) for n in (1, 3, 4)),
    }
    assert pipeline.status(tmp_path).dropped_pages == {"blocked_address": 1, "not_a_person": 1}
    assert not {"/far", "/x", "/5.jpg"} & set(server.requests)
    [agent] = server.agents
    assert agent.startswith("webface/")
    assert "(me@example.org)" in agent


def test_each_bad_link_gets_its_reason_and_a_second_crawl_asks_only_for_what_may_have_changed(
    server, tmp_path
):
    private = server.url.replace("127.0.0.1", "localhost")
    expected = {
        "good": None,
        "gone": "dead_link",
        "secret": "robots",
        "to-secret": "robots",
        "forbidden": "refused",
        "failing": "unreachable",
        "cut-off": "unreachable",
        "huge": "too_large",
        "to-private": "blocked_address",
    }
    server.routes = {
        "/robots.txt": "User-agent: *\nDisallow:\n\nUser-agent: webface\nDisallow: /secret",
        "/": links("/al"),
        "/al": person("Al") + "".join(figure(f"/{name}") for name in expected),
        "/good": plain_jpeg(0),
        "/secret": plain_jpeg(1),
        "/to-secret": redirect("/secret"),
        "/forbidden": (403, {}, ""),
        "/failing": (500, {}, ""),
        "/cut-off": (200, {"Content-Length": 5000}, b"short"),
        "/huge": (200, {"Content-Length": 10**9}, b"start"),
        "/to-private": redirect(f"{private}/inside"),
    }
    pipeline.crawl(server.url, tmp_path)
    assert outcomes(tmp_path) == expected
    assert not {"/secret", "/inside"} & set(server.requests)
    assert server.requests.count("/forbidden") == 1

    server.routes["/failing"] = plain_jpeg(50)
    server.requests.clear()
    pipeline.crawl(server.url, tmp_path)
    assert outcomes(tmp_path) == expected | {"failing": None}
    assert not {"/good", "/gone", "/huge"} & set(server.requests)


def test_a_page_that_is_down_on_a_later_crawl_costs_no_tag(server, tmp_path):
    together = figure("/1.jpg", links("/al", "/bo"))
    server.routes = {
        "/": links("/al", "/bo"),
        "/al": person("Al") + together,
        "/bo": person("Bo", image="/1.jpg") + together,
        "/1.jpg": plain_jpeg(0),
    }
    for _ in range(2):
        pipeline.crawl(server.url, tmp_path)
        assert tags(tmp_path) == {("1.jpg", "Al", False), ("1.jpg", "Bo", True)}
        server.routes["/bo"] = (500, {}, "")


def test_a_redirect_cannot_read_a_local_file(server, tmp_path):
    (tmp_path / "mine.jpg").write_bytes(plain_jpeg(0))
    server.routes = {
        "/": links("/al"),
        "/al": person("Al", image="/a.jpg"),
        "/a.jpg": redirect((tmp_path / "mine.jpg").as_uri()),
    }
    pipeline.crawl(server.url, tmp_path / "work")
    assert pipeline.status(tmp_path / "work").photos.total == 0


def test_a_site_that_says_slow_down_is_left_alone(server, tmp_path):
    photos = {f"/{n}.jpg": (429, {}, "") for n in range(60)}
    server.routes = {"/": links("/al"), "/al": person("Al") + "".join(map(figure, photos)), **photos}
    pipeline.crawl(server.url, tmp_path)
    assert sum(path in photos for path in server.requests) <= 16  # those already on their way
    assert pipeline.status(tmp_path).links.kept == 0


@pytest.mark.parametrize(
    ("routes", "message", "requested"),
    [
        ({"/robots.txt": "User-agent: *\nDisallow: /"}, "forbidden by .*robots.txt", {"/robots.txt"}),
        ({"/robots.txt": (503, {}, "")}, "robots.txt gave HTTP 503", {"/robots.txt"}),
        ({}, "could not be read: HTTP 404", {"/robots.txt", "/"}),
        ({"/": links("/a"), "/a": "Hello"}, "leads to no person page", {"/robots.txt", "/", "/a"}),
    ],
)
def test_a_crawl_that_finds_nobody_says_why(server, tmp_path, routes, message, requested):
    server.routes = routes
    with pytest.raises(pipeline.WebfaceError, match=message):
        pipeline.crawl(server.url, tmp_path)
    assert set(server.requests) == requested
    assert pipeline.status(tmp_path).dropped_pages == {}


def test_an_interrupted_crawl_goes_on_without_reading_pages_again(server, tmp_path):
    asked, released = threading.Event(), threading.Event()

    def slow_page():
        asked.set()
        released.wait(60)
        return figure("/2.jpg")

    server.routes = {
        "/": links("/al"),
        "/al": person("Al") + figure("/1.jpg") + '<a rel="next" href="/al2">More</a>',
        "/al2": slow_page,
        "/1.jpg": plain_jpeg(0),
        "/2.jpg": plain_jpeg(99),
    }
    process = subprocess.Popen([*WEBFACE, "crawl", server.url, "-w", tmp_path])
    assert asked.wait(60)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert pipeline.status(tmp_path).next_stage == "crawl"

    released.set()
    pipeline.crawl(server.url, tmp_path)
    assert tags(tmp_path) == {("1.jpg", "Al", False), ("2.jpg", "Al", False)}
    assert server.requests.count("/al") == 1


def test_the_longer_of_our_delay_and_the_sites_applies_except_on_loopback():
    rules = Protego.parse("User-agent: *\nCrawl-delay: 5")
    assert [delay_for("example.org", ours, rules) for ours in (1, 9)] == [5, 9]
    assert [delay_for(host, 1, rules) for host in ("localhost", "127.0.0.1", "::1")] == [0, 0, 0]
