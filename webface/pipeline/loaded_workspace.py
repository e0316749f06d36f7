"""What `load` returns for a workspace. It reads the catalog, so it needs no export."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from webface.curate.export.face_embeddings import face_embeddings
from webface.curate.export.manifest_rows import LabelledFaces, rebuilt_faces
from webface.dataset.frames import read_faces_frame
from webface.dataset.loaded import FaceDataset
from webface.dataset.manifest import manifest_header
from webface.dataset.spool import Spool
from webface.db.pending_work import REBUILT_FROM, recorded_inputs
from webface.errors import WebfaceError
from webface.pipeline.read_only import open_read_only
from webface.settings import Stage
from webface.util.arrays import Floats
from webface.vision.crop_specs import CropKind

if TYPE_CHECKING:
    from webface.dataset.torch_dataset import CropReader


class LoadedWorkspace(FaceDataset):
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._connect():
            pass

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        with open_read_only(self.path) as workspace, workspace.catalog.connect() as db:
            if recorded_inputs(db, Stage.CURATE) is None and recorded_inputs(db, REBUILT_FROM) is None:
                raise WebfaceError(f"The workspace {self.path} is not built. Run `webface build`.")
            self._settings, self._store = workspace.settings, workspace.store
            yield db

    def _read_faces(self) -> pd.DataFrame:
        with self._connect() as db:
            if description := recorded_inputs(db, REBUILT_FROM):
                self._own_columns, spool = description.get("own_columns", []), Spool(rebuilt_faces(db))
            else:
                labelled = LabelledFaces(db, self._settings, "loose")
                self._own_columns, spool = labelled.own_columns.names, Spool(labelled.rows())
        with closing(spool), tempfile.TemporaryFile() as file:
            lines = (face.as_line("", "loose", self._own_columns) for face in spool)
            file.writelines(map(str.encode, chain([manifest_header(self._own_columns)], lines)))
            file.seek(0)
            return read_faces_frame(file, self._own_columns)

    def _read_embeddings(self) -> Floats:
        with self._connect() as db:
            batches = face_embeddings(db, zip(self.faces["id"], self.faces["sha256"], strict=True))
            return np.concatenate(list(batches) or [np.empty((0, 0), np.float32)])

    def _crop_reader(self, crop: CropKind) -> "CropReader":
        from webface.dataset.torch_dataset import StoredCrops

        return StoredCrops(self._store.path, crop)
