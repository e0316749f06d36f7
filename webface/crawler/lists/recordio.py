"""Read InsightFace's train.rec, in its flat layout or its old one."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from webface.crawler.entries import Entry
from webface.errors import WebfaceError
from webface.files import read_lines

_MAGIC = struct.pack("<I", 0xCED7230A)
_HEADER = struct.Struct("<IfQQ")  # the number of labels that follow, the label if none does, and two ids
_WHOLE, _LAST = 0, 3  # kinds of piece


def record_file(path: Path) -> Path | None:
    """The RecordIO file that `path` is, or that it holds under its usual name."""
    return next((one for one in (path / "train.rec", path) if one.suffix == ".rec" and one.is_file()), None)


def read_records(path: Path) -> Iterator[Entry]:
    """A record's label is the person's id. It is cited by its key or, without an index, its place."""
    keys, images = _keys(path.with_suffix(".idx")), 0
    with path.open("rb") as file:
        for place, offset in enumerate(iter(file.tell, path.stat().st_size)):
            try:
                label, image = _read(file)
            except ValueError as error:
                raise WebfaceError(f"{path}, at byte {offset:,}: {error}.") from error
            if image:  # the old layout's header and ranges have none
                images += 1
                cited = f"{path.name}#{keys.get(offset, place)}"
                yield Entry(str(label), str(label), location=f"{path}#{offset}", image=cited)
    if not images:
        raise WebfaceError(f"{path} holds no image.")


def split_location(location: str) -> tuple[Path, int | None]:
    """The file, and the offset of the record if the location is one."""
    record = re.fullmatch(r"(.*\.rec)#(\d+)", location, re.DOTALL)
    return (Path(record[1]), int(record[2])) if record else (Path(location), None)


def read_image(path: Path, offset: int) -> bytes:
    """Raises ValueError if no record is there."""
    with path.open("rb") as file:
        file.seek(offset)
        return _read(file)[1]


def _read(file: BinaryIO) -> tuple[int, bytes]:
    pieces = []
    while True:
        frame = file.read(8)
        if len(frame) < 8 or frame[:4] != _MAGIC:
            raise ValueError("no record starts here. The file is not RecordIO, or is damaged")
        kind, length = divmod(int.from_bytes(frame[4:], "little"), 1 << 29)
        padded = file.read(length + -length % 4)
        if len(padded) < length:
            raise ValueError("the file is cut off")
        pieces.append(padded[:length])
        if kind in (_WHOLE, _LAST):
            break
    payload = _MAGIC.join(pieces)  # a record is cut wherever it holds the magic
    try:
        labels, label, *_ = _HEADER.unpack_from(payload)
        label = struct.unpack_from("<f", payload, _HEADER.size)[0] if labels else label
        return round(label), payload[_HEADER.size + 4 * labels :]
    except (struct.error, ValueError, OverflowError) as error:
        raise ValueError("the record has no label") from error


def _keys(index: Path) -> dict[int, int]:
    lines = (line.split() for line in read_lines(index)) if index.exists() else ()
    return {int(words[1]): int(words[0]) for words in lines if len(words) == 2 and "".join(words).isdecimal()}
