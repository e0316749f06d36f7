"""What `webface.load` returns: its interface, and its form for an export."""

from abc import ABC, abstractmethod
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from webface.dataset.checksums import is_unedited
from webface.dataset.description import load_description
from webface.dataset.embeddings_file import open_embeddings
from webface.dataset.file_names import EMBEDDINGS, MANIFEST
from webface.dataset.formats import FORMATS
from webface.dataset.frames import read_faces_frame, subjects_frame
from webface.errors import WebfaceError
from webface.util.arrays import Floats
from webface.vision.crop_specs import CROP_KINDS, CropKind

if TYPE_CHECKING:
    from webface.dataset.torch_dataset import CropReader, FaceCrops

_SUBJECTS_SHOWN = 10


class FaceDataset(ABC):
    """What `load` returns. Each part is read when it is first used.

    Attributes:
        path: The workspace's or the export's folder.
        faces: A frame with a row for each face, and the manifest's columns.
        subjects: A frame with each subject's id, name, split, number of faces, and own columns.
        embeddings: An array (faces, d) of unit length, in the order of `faces`.
    """

    path: Path
    _own_columns: list[str]
    _default_crop: CropKind = "arcface"

    @cached_property
    def faces(self) -> pd.DataFrame:
        return self._read_faces()

    @cached_property
    def subjects(self) -> pd.DataFrame:
        return subjects_frame(self.faces, self._own_columns)

    @cached_property
    def embeddings(self) -> Floats:
        return self._read_embeddings()

    def torch(
        self, split: str | None = None, crop: CropKind | None = None, faces: pd.DataFrame | None = None
    ) -> "FaceCrops":
        """Return a PyTorch `Dataset` of (image, label). Its labels number its own people from 0.

        Args:
            split: Take only the faces of this split.
            crop: "loose", "arcface" or "yi". The default is an export's own crop if all have one size, and
                otherwise "arcface".
            faces: Take only these rows of `faces`.
        """
        from webface.dataset.torch_dataset import FaceCrops

        if crop not in (None, *CROP_KINDS):
            raise WebfaceError(f"There is no crop '{crop}'. Choose from {', '.join(CROP_KINDS)}.")
        faces = self.faces if faces is None else faces
        if split is not None:
            if split not in (splits := sorted(faces["split"].unique())):
                raise WebfaceError(f"No face is in the split '{split}'. There are: {', '.join(splits)}.")
            faces = faces[faces["split"] == split]
        crop = crop or self._default_crop
        return FaceCrops(faces, self._crop_reader(crop), is_grey=crop == "yi")

    def __len__(self) -> int:
        return len(self.faces)

    def __repr__(self) -> str:
        return f"<{len(self):,} faces of {len(self.subjects):,} people in {self.path}>"

    def _repr_html_(self) -> str:
        splits = self.subjects.groupby("split").size().to_frame("people")
        splits["faces"] = self.faces.groupby("split").size()
        subjects = self.subjects.to_html(index=False, max_rows=_SUBJECTS_SHOWN)
        return f"<p>{escape(repr(self)[1:-1])}</p>{splits.to_html()}{subjects}"

    @abstractmethod
    def _read_faces(self) -> pd.DataFrame: ...

    @abstractmethod
    def _read_embeddings(self) -> Floats: ...

    @abstractmethod
    def _crop_reader(self, crop: CropKind) -> "CropReader": ...


class LoadedExport(FaceDataset):
    def __init__(self, path: Path) -> None:
        self.path, description = path, load_description(path)
        self._own_columns = description.get("own_columns", [])
        self._format, self._crop = description["format"], description["crop"]["kind"]
        if self._crop in CROP_KINDS:
            self._default_crop = self._crop

    def _read_faces(self) -> pd.DataFrame:
        return read_faces_frame(self.path / MANIFEST, self._own_columns)

    def _read_embeddings(self) -> Floats:
        if not (self.path / EMBEDDINGS).exists():
            raise WebfaceError(
                f"{self.path} has no embeddings. Export with --embeddings, or load its workspace."
            )
        if not is_unedited(self.path, MANIFEST):
            raise WebfaceError(f"{self.path / MANIFEST} was edited, so its rows are not the embeddings'.")
        return open_embeddings(self.path)

    def _crop_reader(self, crop: CropKind) -> "CropReader":
        from webface.dataset.torch_dataset import ExportedCrops

        if not FORMATS[self._format].has_pixels:
            raise WebfaceError(f"{self.path} has only links. Run `webface build` on it, and load the result.")
        if crop != self._crop and (crop == "loose" or self._crop == "yi"):
            raise WebfaceError(
                f"The export's {self._crop} crops cannot give {crop} ones. Load its workspace."
            )
        return ExportedCrops(self.path, self._format, None if crop == self._crop else crop)
