"""`webface.load`: a workspace or an export as pandas frames, embeddings and a PyTorch dataset."""

from pathlib import Path

from webface.dataset.description import DESCRIPTION
from webface.dataset.loaded import FaceDataset, LoadedExport
from webface.errors import WebfaceError


def load(path: str | Path) -> FaceDataset:
    """Open a built workspace, or an export in any format.

    A workspace has the faces of all splits, the held-out ones too. An export has those of its manifest.
    """
    folder = Path(path).expanduser().resolve()
    if (folder / DESCRIPTION).is_file():
        return LoadedExport(folder)
    # The catalog's libraries take a second to import, and an export needs none of them.
    from webface.db.workspace import SETTINGS_FILE
    from webface.pipeline.loaded_workspace import LoadedWorkspace

    if not (folder / SETTINGS_FILE).is_file():
        raise WebfaceError(f"{folder} is neither a workspace nor an export.")
    return LoadedWorkspace(folder)
