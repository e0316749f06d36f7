"""Hugging Face's imagefolder: a folder for each class below each split's, and a `metadata.jsonl`."""

import json
from collections.abc import Iterable
from pathlib import Path

from webface.dataset.file_names import CROP_PATTERN, SPLIT_PATTERN
from webface.dataset.formats.format import Format, Sample


class ImageFolderFormat(Format):
    paths = rf"{SPLIT_PATTERN}(/metadata\.jsonl|/\d+(/{CROP_PATTERN})?)?"
    crop_glob = "*/*/*.*"

    def file(self, sample: Sample) -> str:
        # By class id, since Hugging Face would take the folder of somebody called Dev or Val for a split.
        return f"{sample.face.split}/{sample.label:06}/{sample.file_name}"

    def write(self, root: Path, split: str, samples: Iterable[tuple[Sample, bytes]]) -> None:
        (root / split).mkdir()
        with (root / split / "metadata.jsonl").open("w", encoding="utf-8", newline="") as metadata:
            for sample, image in samples:
                file = self.file(sample)
                (root / file).parent.mkdir(exist_ok=True)
                (root / file).write_bytes(image)
                print(
                    json.dumps({"file_name": file.removeprefix(f"{split}/"), **sample.metadata}),
                    file=metadata,
                )
