"""What a page says, whatever its markup. A crawl journals it in this form."""

from pydantic import BaseModel

PAGE_BYTES = 20_000_000


class Person(BaseModel):
    name: str
    aliases: tuple[str, ...] = ()
    born: str | None = None
    died: str | None = None
    image: str | None = None


class Figure(BaseModel):
    image: str
    caption: str = ""
    links: list[str] = []  # in the caption
    ids: list[str] = []  # of the people whom the site tags in it
    in_gallery: bool = True  # else it is any image on the page, and counts only for whom it names
    taken: str | None = None
    license: str | None = None
    author: str | None = None


class Page(BaseModel):
    url: str  # after redirects
    asked: str = ""  # before them
    about: str | None = None  # the id of the person whose page or gallery this is
    person: Person | None = None
    is_gallery: bool = False  # so that `person` is at most a name
    figures: list[Figure] = []
    links: list[str] = []
    next: str | None = None
    more: list[str] = []  # other pages with the same person's photos
    opt_out: str | None = None  # of the whole page
    image_opt_out: str | None = None
