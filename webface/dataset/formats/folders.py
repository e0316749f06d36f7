"""A folder of crops for each subject."""

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from webface.dataset.file_names import CROP_PATTERN, FOLDER_PATTERN, SPLIT_PATTERN
from webface.dataset.formats.format import Format, Sample


class FoldersFormat(Format):
    paths = rf"{SPLIT_PATTERN}|({SPLIT_PATTERN}/)?{FOLDER_PATTERN}(/{CROP_PATTERN})?"
    has_subject_folders = True
    crop_glob: ClassVar[str | None] = "*/*.*"

    def file(self, sample: Sample) -> str:
        # A trainer takes every folder for a class, so the people of val and test must lie apart.
        split = f"{sample.face.split}/" if sample.is_split else ""
        return f"{split}{sample.face.folder}/{sample.file_name}"

    def write(self, root: Path, split: str, samples: Iterable[tuple[Sample, bytes]]) -> None:
        for sample, image in samples:
            path = root / self.file(sample)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(image)
