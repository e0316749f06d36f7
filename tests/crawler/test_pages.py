import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webface.crawler.pages import Person, read_page

URL = "http://127.0.0.1/people/al/"
AL = {"@type": "Person", "name": "Al Test", "birthDate": "1963-3-27", "image": "al.jpg"}
WRITER = {"@type": "Person", "@id": "#writer", "name": "A Writer"}


def json_ld(data):
    return f'<script type="application/ld+json">{json.dumps(data)}</script>'


@pytest.mark.parametrize(
    "html",
    [
        json_ld(AL),
        json_ld([{"@type": "WebSite"}, AL]),
        json_ld({"@type": "ProfilePage", "mainEntity": AL, "author": WRITER}),
        json_ld({"@graph": [WRITER, {"@type": "WebPage", "author": {"@id": "#writer"}}, AL]}),
        json_ld({"@graph": [AL | {"image": {"@id": "#i"}}, {"@id": "#i", "contentUrl": "al.jpg"}]}),
        json_ld(AL | {"@type": ["Person", "Thing"], "image": [{"url": "al.jpg"}, "other.jpg"]}),
        json_ld([WRITER, AL | {"url": URL}]),
        '<script type="application/ld+json">{broken</script>' + json_ld(AL),
        '<div itemscope itemtype="https://schema.org/Person">'
        '<p itemprop="spouse" itemscope><b itemprop="name">Bo</b></p>'
        '<h1 itemprop="name"> Al\n Test</h1><time itemprop="birthDate" datetime="1963-3-27">then</time>'
        '<img itemprop="image" src="al.jpg"></div>',
    ],
)
def test_the_pages_person_is_found_however_it_is_marked_up(html):
    assert read_page(URL, html.encode()).person == Person(
        name="Al Test", born="1963-03-27", image=f"{URL}al.jpg"
    )


@pytest.mark.parametrize("data", [{"@type": "Article", "author": WRITER}, [AL, WRITER], {"@type": "Person"}])
def test_an_author_or_one_of_many_is_not_the_pages_person(data):
    assert read_page(URL, json_ld(data).encode()).person is None


def test_figures_give_their_image_and_their_captions_links():
    html = """<base href="/p/"><link rel="next" href="?page=2">
        <figure><figure><a href="big"><img src="1.jpg"></a>
            <figcaption><img src="icon.png"> With <a href="../bo/#top">Bo</a></figcaption></figure></figure>
        <figure><img src="file:///photo.jpg"></figure><figure><blockquote>No image</blockquote></figure>"""
    page = read_page(URL, html.encode())
    assert [figure.model_dump() for figure in page.figures] == [
        {"image": "http://127.0.0.1/p/1.jpg", "caption": "With Bo", "links": ["http://127.0.0.1/bo/"]}
    ]
    assert page.next == "http://127.0.0.1/p/?page=2"


_KEYS = st.sampled_from(
    ["@type", "@id", "@graph", "name", "image", "url", "author", "mainEntity", "birthDate"]
)
_JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["Person", "#a", "http://[", "\ud800", " ", "9999-99-99"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner),
)


@given(st.dictionaries(_KEYS, _JSON))
def test_any_json_ld_gives_a_named_person_or_none(oddities):
    person = read_page(URL, json_ld(AL | oddities).encode()).person
    assert person is None or (person.name.encode() and (person.image or "http").startswith("http"))
