"""Keep out of a crawl or an import what has been forgotten."""

import hashlib

from sqlalchemy import Connection, select

from webface.crawler.entries import Entry
from webface.crawler.intake import file_stamp
from webface.db import schema as s
from webface.forgotten import Mark, address_mark, page_marks, person_marks
from webface.vision.picture_hash import Pictures, picture_hash


class Barred:
    def __init__(self, db: Connection) -> None:
        self._marks = {(Mark(kind), value) for kind, value in db.execute(select(s.forgotten))}
        self._pictures = Pictures(value for kind, value in self._marks if kind == Mark.PICTURE)

    def __bool__(self) -> bool:
        return bool(self._marks)

    def person(self, key: str, name: str = "", source: str = "") -> bool:
        return bool(self) and not self._marks.isdisjoint(person_marks(key, name, source))

    def page(self, url: str | None) -> bool:
        return bool(self) and not self._marks.isdisjoint(page_marks(url or ""))

    def address(self, entry: Entry) -> bool:
        if not self or not entry.location:
            return False
        places = {address_mark(entry.location, file_stamp(entry.location)), address_mark(entry.url or "")}
        return not self._marks.isdisjoint(places) or self.file(entry.checksum)

    def file(self, sha256: str | None) -> bool:
        return (Mark.PHOTO, sha256) in self._marks

    def photo(self, data: bytes) -> bool:
        if self and self.file(hashlib.sha256(data).hexdigest()):
            return True
        return bool(self._pictures and (its := picture_hash(data)) and self._pictures.like(its).any())
