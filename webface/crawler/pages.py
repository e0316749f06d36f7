"""Read one web page: its schema.org Person, its figures and its links."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from bs4 import BeautifulSoup, Tag
from pydantic import BaseModel

from webface.crawler.addresses import web_address
from webface.crawler.dates import iso_date
from webface.text import tidy_name

Node = dict[str, Any]  # a JSON-LD object

# A Person in one of these roles made the page, and is not what it is about.
_CREDITS = ("author", "creator", "publisher", "editor", "contributor", "copyrightHolder")


class Person(BaseModel):
    name: str
    born: str | None = None
    image: str | None = None


class Figure(BaseModel):
    image: str
    caption: str
    links: list[str]


class Page(BaseModel):
    url: str  # after redirects
    person: Person | None
    figures: list[Figure]
    links: list[str]
    next: str | None


def read_page(url: str, html: bytes, encoding: str | None = None) -> Page:
    soup = BeautifulSoup(html, "lxml", from_encoding=encoding)
    base = next(iter(_addresses(soup, "base[href]", "href", url)), url)
    return Page(
        url=url,
        person=_person(soup, url, base),
        figures=[figure for element in soup.select("figure") if (figure := _figure(element, base))],
        links=_addresses(soup, "a[href]:not([rel~=next i])", "href", base),
        next=next(iter(_addresses(soup, ":is(a, link)[rel~=next i][href]", "href", base)), None),
    )


def _addresses(within: Tag, selector: str, attribute: str, base: str) -> list[str]:
    found = (web_address(str(element[attribute]), base) for element in within.select(selector))
    return list(dict.fromkeys(filter(None, found)))


def _figure(element: Tag, base: str) -> Figure | None:
    # A figure of figures is only a frame, and an image in the caption is an icon.
    images = _addresses(element, 'img[src]:not([src=""], figcaption img)', "src", base)
    if not images or element.find("figure"):
        return None
    caption = tidy_name(" ".join(part.get_text() for part in element.select("figcaption")))
    return Figure(
        image=images[0], caption=caption, links=_addresses(element, "figcaption a[href]", "href", base)
    )


def _person(soup: BeautifulSoup, url: str, base: str) -> Person | None:
    nodes = [*_json_ld(soup), *_microdata(soup)]
    by_id = {node["@id"]: node for node in nodes if isinstance(node.get("@id"), str)}

    def values(node: Node, key: str) -> list[Any]:
        """A property's values, with references to other nodes followed."""
        given = _as_list(node.get(key))
        return [
            by_id.get(str(value.get("@id")), value) if isinstance(value, dict) else value for value in given
        ]

    credited = {id(value) for node in nodes for role in _CREDITS for value in values(node, role)}
    declared = [value for node in nodes for value in values(node, "mainEntity")]
    people = [node for node in declared if _is_person(node)] or [
        node for node in nodes if _is_person(node) and id(node) not in credited
    ]
    if len({_text(node["name"]) for node in people}) > 1:
        people = [
            node for node in people if _text(node.get("url")) and web_address(_text(node["url"]), base) == url
        ]
    if len({_text(node["name"]) for node in people}) != 1:
        return None

    person = Person(name=_text(people[0]["name"]))
    with contextlib.suppress(ValueError):
        person.born = iso_date(_text(people[0].get("birthDate")))
    for image in values(people[0], "image")[:1]:
        reference = _text(image.get("contentUrl") or image.get("url") if isinstance(image, dict) else image)
        person.image = web_address(reference, base) if reference else None
    return person


def _json_ld(soup: BeautifulSoup) -> Iterator[Node]:
    for script in soup.select('script[type="application/ld+json" i]'):
        try:
            document = json.loads(script.get_text(), strict=False)
        except (ValueError, RecursionError):
            continue
        for top in _as_list(document):
            if isinstance(top, dict):
                yield from (node for node in [top, *_as_list(top.get("@graph"))] if isinstance(node, dict))


def _microdata(soup: BeautifulSoup) -> Iterator[Node]:
    """Person items that stand alone or are the page's main entity, in JSON-LD's shape."""
    for item in soup.select('[itemtype$="schema.org/Person"]:is(:not([itemprop]), [itemprop~=mainEntity])'):
        node: Node = {"@type": "Person"}
        for element in item.select("[itemprop]:not([itemscope])"):
            if element.find_parent(itemscope=True) is item:
                given = (element.get(name) for name in ("content", "datetime", "src"))
                is_address = element["itemprop"] in ("url", "image")
                value = next(filter(None, given), element.get("href") if is_address else element.get_text())
                node.setdefault(str(element["itemprop"]), value)
        yield node


def _is_person(node: object) -> bool:
    if not isinstance(node, dict) or not _text(node.get("name")):
        return False
    return any(str(kind).split("/")[-1].split(":")[-1] == "Person" for kind in _as_list(node.get("@type")))


def _text(value: object) -> str:
    first = next(iter(_as_list(value)), None)
    first = first.get("@value") if isinstance(first, dict) else first
    # JSON can spell half a character, which no file could hold.
    return tidy_name(first.encode(errors="replace").decode()) if isinstance(first, str) else ""


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
