"""InsightFace's `train.rec`, in the flat layout, which DALI reads too."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import ClassVar

from webface.dataset.file_names import SPLIT_PATTERN
from webface.dataset.formats.format import Format, Sample
from webface.util.files import read_lines
from webface.util.recordio import pack_record, read_record


class RecordIOFormat(Format):
    paths = rf"{SPLIT_PATTERN}\.(rec|idx)|property"
    default_crop = "arcface"
    is_packed = True
    media_types: ClassVar[Mapping[str, str]] = {".rec": "application/x-recordio"}

    def file(self, sample: Sample) -> str:
        return f"{sample.face.split}.rec#{sample.index}"

    def write(self, root: Path, split: str, samples: Iterable[tuple[Sample, bytes]]) -> None:
        with (root / f"{split}.rec").open("wb") as records, (root / f"{split}.idx").open("wb") as index:
            for sample, image in samples:
                index.write(b"%d\t%d\n" % (sample.index, records.tell()))
                records.write(pack_record(sample.index, sample.label or 0, image))

    def read(self, root: Path, path: str, keys: Iterable[str]) -> Iterator[bytes]:
        offsets = _offsets(index := (root / path).with_suffix(".idx"), index.stat().st_ctime_ns)
        with (root / path).open("rb") as records:
            for key in keys:
                records.seek(int(offsets[key]))
                yield read_record(records)[1]

    def text_files(self, classes: int | None, crop_size: int) -> dict[str, str]:
        return {"property": f"{classes},{crop_size},{crop_size}"}


@lru_cache(maxsize=4)
def _offsets(index: Path, _changed: int) -> dict[str, str]:
    """Read an index once, since a data loader asks for one record at a time."""
    return dict(line.split() for line in read_lines(index))
