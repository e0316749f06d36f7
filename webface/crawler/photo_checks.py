"""Check a local file or a download before it is stored: its header, its checksum and any opt-out."""

import hashlib
import os
import re
import stat
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from webface.crawler.http.messages import FetchResponse
from webface.crawler.http.opt_out import find_xmp_opt_out
from webface.rules.dates import iso_date
from webface.rules.reasons import Reason
from webface.util.recordio import read_record
from webface.vision.images import MAX_BYTES, BrokenImageError, read_header

CHECKSUM_ALGORITHMS = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}  # by their number of hex digits


@dataclass(frozen=True)
class CheckedPhoto:
    """A photo's bytes, or the reason why it is dropped."""

    data: bytes = b""  # empty if there is a reason
    taken: str | None = None  # from its EXIF
    stamp: str | None = None  # a local file's `file_stamp`
    reason: Reason | None = None
    detail: str | None = None
    copy_of: str | None = None  # the SHA-256 of a minor's photo, if this is a near-duplicate of it


def drop_reason(response: FetchResponse) -> tuple[Reason | None, str | None]:
    """Return why a response may not be used, and the detail: a failed request, or an opt-out header."""
    if response.opt_out:
        return Reason.OPTED_OUT, f"its headers say {response.opt_out.detail}"
    return response.reason, response.detail


def check_download(response: FetchResponse, checksum: str | None) -> CheckedPhoto:
    reason, detail = drop_reason(response)
    return CheckedPhoto(reason=reason, detail=detail) if reason else _check_bytes(response.body, checksum)


def check_file(location: str, checksum: str | None) -> CheckedPhoto:
    """Read and check a local file, or a record such as `train.rec#1024`."""
    path, offset = _split_location(location)
    if not (stamp := file_stamp(location)):
        return CheckedPhoto(reason=Reason.MISSING_FILE, detail="no such file")
    try:
        if offset is not None:
            return replace(_check_bytes(_read_record_image(path, offset), checksum), stamp=stamp)
        if path.stat().st_size > MAX_BYTES:
            return CheckedPhoto(stamp=stamp, reason=Reason.TOO_LARGE, detail=f"over {MAX_BYTES:,} bytes")
        return replace(_check_bytes(path.read_bytes(), checksum), stamp=stamp)
    except OSError as error:
        return CheckedPhoto(reason=Reason.MISSING_FILE, detail=error.strerror)
    except ValueError as error:
        return CheckedPhoto(stamp=stamp, reason=Reason.BROKEN_IMAGE, detail=str(error))


def file_stamp(location: str) -> str | None:
    """Return a text that changes when the file is edited or replaced. None if there is no regular file."""
    try:
        status = os.stat(_split_location(location)[0] if "#" in location else location)  # noqa: PTH116
    except OSError:
        return None
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
    return stamp if stat.S_ISREG(status.st_mode) else None


def file_hash(location: str) -> str | None:
    """Return the SHA-256 under which the file would be stored, or None if it cannot be read."""
    path, offset = _split_location(location)
    with suppress(OSError, ValueError):
        if path.is_file() and (offset is not None or path.stat().st_size <= MAX_BYTES):
            data = path.read_bytes() if offset is None else _read_record_image(path, offset)
            return hashlib.sha256(data).hexdigest()
    return None


def _check_bytes(data: bytes, checksum: str | None) -> CheckedPhoto:
    try:
        header = read_header(data)
    except BrokenImageError as error:
        return CheckedPhoto(reason=error.reason, detail=str(error))
    if checksum:
        algorithm = CHECKSUM_ALGORITHMS[len(checksum)]
        if (actual := hashlib.new(algorithm, data).hexdigest()) != checksum:
            return CheckedPhoto(reason=Reason.WRONG_CHECKSUM, detail=f"its {algorithm} is {actual}")
    # Pillow unzips a PNG's XMP, but misses a GIF's and any after the pixels: search the bytes too.
    if opt_out := find_xmp_opt_out(header.xmp, data):
        return CheckedPhoto(reason=Reason.OPTED_OUT, detail=opt_out)
    with suppress(ValueError):
        return CheckedPhoto(data, iso_date(header.taken[:10]))
    return CheckedPhoto(data)


def _split_location(location: str) -> tuple[Path, int | None]:
    """Return the file and, if the location is a RecordIO record, its offset."""
    record = re.fullmatch(r"(.*\.rec)#(\d+)", location, re.DOTALL)
    return (Path(record[1]), int(record[2])) if record else (Path(location), None)


def _read_record_image(path: Path, offset: int) -> bytes:
    """Return a record's image. Raise ValueError if no record starts at the offset."""
    with path.open("rb") as file:
        file.seek(offset)
        return read_record(file)[1]
