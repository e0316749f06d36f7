"""What reading a source yields: an `Entry` for each person or tag, and a `Dropped` for what is unusable."""

from dataclasses import KW_ONLY, dataclass

from webface.rules.reasons import Reason
from webface.rules.tag_boxes import TagBox

OwnCells = dict[str, str]  # the filled cells of the user's own columns, by heading


@dataclass(frozen=True)
class Entry:
    """A person and, if there is a `location`, a photo that is tagged with them."""

    id: str
    name: str
    _: KW_ONLY
    other_ids: tuple[str, ...] = ()  # such as a QID beside the source's own id
    born: str | None = None
    died: str | None = None
    aliases: tuple[str, ...] = ()
    opted_out: str | None = None  # how the person's own page opts out, if it does
    person_columns: OwnCells | None = None

    location: str | None = None  # a URL or an absolute path; with a `url`, any stable identifier
    url: str | None = None  # to download it from, if that is not `location`
    image: str | None = None  # the path or URL, as the source wrote it
    checksum: str | None = None
    opt_out: str | None = None  # how the page that shows the photo opts out
    taken: str | None = None
    license: str | None = None
    author: str | None = None
    page: str | None = None

    main: bool = False  # it is the person's main photo
    region: TagBox | None = None  # where in the photo they are
    tag_columns: OwnCells | None = None
    line: int | None = None  # of a list, for messages


@dataclass(frozen=True)
class Dropped:
    """A part of a source that could not be used."""

    role: str  # what it is: a row of a roster, a category, a saved page
    url: str  # or its text, title or path
    reason: Reason
    detail: str | None = None
