"""The kinds of source. A path or an address is read by the first kind that recognises it."""

from typing import TYPE_CHECKING

from webface.db.schema import SourceKind
from webface.util.registry import Registry

if TYPE_CHECKING:
    from webface.crawler.sources.source import Source

SOURCES: "Registry[type[Source]]" = Registry(
    __name__,
    {
        "site": "site:Site",
        "recordio": "recordio:RecordFile",
        "saved_pages": "saved_pages:SavedPages",
        "list_folder": "list_folder:ListFolder",
        "folders": "folders:Folders",
        "photo_list": "photo_list:PhotoList",
        "roster": "roster:RosterSource",
    },
)


def open_source(location: str) -> "Source":
    """Return the source at a web address or an absolute path. Raise an error if it cannot be read."""
    return next(filter(None, (source_type.open(location) for source_type in SOURCES.values())))


def stored_source(location: str, kind: str) -> "Source":
    """Return a source that the catalog has, without reading it."""
    sources = (source_type(location) for source_type in SOURCES.values() if source_type.kind == kind)
    return next(source for source in sources if source.fits_location)


def reopen_source(location: str, kind: str) -> "Source":
    """Return a source that the catalog has, to read it. An edit can turn a photo list into a roster."""
    is_table = kind in (SourceKind.LIST, SourceKind.ROSTER)
    return open_source(location) if is_table else stored_source(location, kind)
