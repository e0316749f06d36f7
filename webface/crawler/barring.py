"""Keep out of a crawl or an import what has been forgotten."""

import hashlib
from collections.abc import Sequence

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

    def __init__(self, blocklist: Blocklist, workers: int) -> None:
        self._blocklist, self._workers = blocklist, workers
        self._pictures = Pictures(value for kind, value in blocklist.marks if kind == Mark.PICTURE)

    def __bool__(self) -> bool:
        return bool(self._blocklist)

    def screened(self, intakes: Sequence[tuple[int, Intake]]) -> list[tuple[int, Intake]]:
        # Decoding is native code, which a bad file can crash, so workers do it.
        jobs = ([(link, one.data)] for link, one in intakes if one.data and self._pictures)
        found = look_in_pool(picture_hashes, jobs, self._workers, lambda link: (link, ""))
        copies = {link for [(link, picture)] in found if picture and self._pictures.like(picture).any()}
        return [(link, self._unless_erased(one, link in copies)) for link, one in intakes]

    def _unless_erased(self, intake: Intake, is_copy: bool) -> Intake:
        sha256 = hashlib.sha256(intake.data).hexdigest()
        if intake.data and (is_copy or self._blocklist.has_photo(sha256)):
            return Intake(stamp=intake.stamp, reason=Reason.FORGOTTEN, detail=sha256)
        return intake
