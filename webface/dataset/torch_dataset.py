"""Faces as a PyTorch `Dataset`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch.utils.data import Dataset

from webface.dataset.manifest_columns import BOX_COLUMNS, CROP_LANDMARK_COLUMNS, LANDMARK_COLUMNS
from webface.dataset.reader import read_crops
from webface.vision.alignment import align
from webface.vision.crop_specs import ALIGNED_CROPS, CropKind
from webface.vision.crops import CropJob, render_crops
from webface.vision.images import decode


class CropReader(Protocol):
    """Returns the crop of a row of a frame of faces. It is pickled for a data loader's workers."""

    def __call__(self, face: "pd.Series[Any]") -> Image.Image: ...


@dataclass(frozen=True)
class ExportedCrops:
    """Reads an export's crops, and aligns them if another `crop` is wanted."""

    folder: Path
    format: str
    crop: CropKind | None

    def __call__(self, face: "pd.Series[Any]") -> Image.Image:
        [data] = read_crops(self.folder, self.format, [face["file"]])
        image = decode(data)
        if self.crop is None or (self.crop == "arcface" and pd.notna(face["aligned"])):
            return image
        landmarks = face[CROP_LANDMARK_COLUMNS].to_numpy(float).reshape(5, 2)
        return Image.fromarray(align(image, landmarks, ALIGNED_CROPS[self.crop]).squeeze())


@dataclass(frozen=True)
class StoredCrops:
    """Cuts crops from a workspace's photos, as an export would."""

    path_of: Callable[[str], Path]  # takes a photo's SHA-256
    crop: CropKind

    def __call__(self, face: "pd.Series[Any]") -> Image.Image:
        hidden = face["hidden"].replace(";", " ").split() if pd.notna(face["hidden"]) else []
        job = CropJob(
            self.path_of(face["sha256"]),
            None if self.crop == "arcface" and pd.notna(face["aligned"]) else self.crop,
            face[BOX_COLUMNS].to_numpy(float),
            face[LANDMARK_COLUMNS].to_numpy(float).reshape(5, 2),
            np.array(hidden, float).reshape(-1, 4),
        )
        return decode(render_crops([job])[0])


class FaceCrops(Dataset[tuple[torch.Tensor, int]]):
    """Yields (image, label). An image is float32 (channels, height, width), from 0 to 1.

    Attributes:
        faces: The manifest's row for each item.
        classes: The subject's id for each label.
    """

    def __init__(self, faces: pd.DataFrame, read: CropReader, is_grey: bool) -> None:
        self.faces = faces
        self._labels, ids = pd.factorize(faces["id"], sort=True)
        self.classes: list[str] = list(ids)
        self._read, self._mode = read, "L" if is_grey else "RGB"

    def __len__(self) -> int:
        return len(self.faces)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        image = self._read(self.faces.iloc[int(index)]).convert(self._mode)
        pixels = np.atleast_3d(np.asarray(image, np.float32) / 255)
        return torch.from_numpy(pixels.transpose(2, 0, 1).copy()), int(self._labels[index])
