"""WebDataset: tar shards, in which each face has an image, a `.cls` and a `.json`."""

import io
import json
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import ClassVar

from webface.dataset.file_names import SPLIT_PATTERN
from webface.dataset.formats.format import Format, Sample

SHARD_SIZE = 10_000  # faces


class WebDatasetFormat(Format):
    paths = rf"{SPLIT_PATTERN}-\d+\.tar"
    default_crop = "arcface"
    is_packed = True
    media_types: ClassVar[Mapping[str, str]] = {".tar": "application/x-tar"}

    def file(self, sample: Sample) -> str:
        return f"{_shard_name(sample)}#{sample.index:09}"

    def write(self, root: Path, split: str, samples: Iterable[tuple[Sample, bytes]]) -> None:
        for shard, members in groupby(samples, key=lambda pair: _shard_name(pair[0])):
            with tarfile.open(root / shard, "w") as archive:
                for sample, image in members:
                    label, metadata = str(sample.label).encode(), json.dumps(sample.metadata).encode()
                    for suffix, data in ((sample.suffix, image), ("cls", label), ("json", metadata)):
                        member = tarfile.TarInfo(f"{sample.index:09}.{suffix}")
                        member.size = len(data)
                        archive.addfile(member, io.BytesIO(data))

    def read(self, root: Path, path: str, keys: Iterable[str]) -> Iterator[bytes]:
        with (root / path).open("rb") as shard:
            images = _image_members(root / path, (root / path).stat().st_ctime_ns)
            for key in keys:
                offset, size = images[key]
                shard.seek(offset)
                yield shard.read(size)


@lru_cache(maxsize=256)
def _image_members(shard: Path, _changed: int) -> dict[str, tuple[int, int]]:
    """Return each image's offset and size, by key. A data loader asks for one image at a time."""
    with tarfile.open(shard) as archive:
        images = (member for member in archive if not member.name.endswith(("cls", "json")))
        return {member.name.split(".")[0]: (member.offset_data, member.size) for member in images}


def _shard_name(sample: Sample) -> str:
    return f"{sample.face.split}-{sample.index // SHARD_SIZE:06}.tar"
