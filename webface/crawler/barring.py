"""Keep out of a crawl or an import what has been erased."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from sqlalchemy import Connection, select

from webface.blocklist import Blocklist
from webface.crawler.intake import Intake, file_hash, file_stamp
from webface.db import schema as s
from webface.db.catalog import one_of
from webface.forgotten import Mark
from webface.reasons import Reason
from webface.vision.first_look import look_in_pool
from webface.vision.picture_hash import Pictures, picture_hashes


def load_blocklist(db: Connection) -> Blocklist:
    return Blocklist((Mark(kind), value) for kind, value in db.execute(select(s.forgotten)))


def file_hashes(db: Connection, locations: set[str]) -> dict[str, str | None]:
    """The SHA-256 of local files. Only those that are new or have changed are read."""
    stored = select(s.links.c.location, s.links.c.stamp, s.photos.c.sha256).join(s.photos)
    rows = db.execute(stored.where(one_of(s.links.c.location, locations)))
    known = {location: sha256 for location, stamp, sha256 in rows if stamp == file_stamp(location)}
    return {location: known.get(location) or file_hash(location) for location in locations}


class PhotoBar:
    """Turns away an erased photo's file and its copies, before they are stored."""

    def __init__(self, db: Connection, workers: int) -> None:
        self._blocklist, self._workers = load_blocklist(db), workers
        self._forgotten = Pictures(value for kind, value in self._blocklist.marks if kind == Mark.PICTURE)
        of_minors = select(s.photos.c.sha256, s.photos.c.picture_hash).where(
            s.is_erased, s.photos.c.copy_of.is_(None)
        )
        rows = db.execute(of_minors.where(s.photos.c.picture_hash != "").order_by(s.photos.c.sha256)).all()
        self._originals, self._minors = (
            [sha256 for sha256, _ in rows],
            Pictures(picture or "" for _, picture in rows),
        )

    def __bool__(self) -> bool:
        return bool(self._blocklist or self._minors)

    def screened(self, intakes: Sequence[tuple[int, Intake]]) -> list[tuple[int, Intake]]:
        # Decoding is native code, which a bad file can crash, so workers do it.
        jobs = ([(link, one.data)] for link, one in intakes if one.data and (self._forgotten or self._minors))
        pictures = dict(chain(*look_in_pool(picture_hashes, jobs, self._workers, lambda link: (link, ""))))
        return [(link, self._checked(one, pictures.get(link)) if one.data else one) for link, one in intakes]

    def _checked(self, intake: Intake, picture: str | None) -> Intake:
        sha256 = hashlib.sha256(intake.data).hexdigest()
        if self._blocklist.has_photo(sha256) or (picture and self._forgotten.like(picture).any()):
            return Intake(stamp=intake.stamp, reason=Reason.FORGOTTEN, detail=sha256)
        if picture and (alike := self._minors.like(picture)).any():
            return replace(intake, copy_of=self._originals[alike.argmax()])
        return intake
