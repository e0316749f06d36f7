"""A workspace: the folder that holds the settings, the catalog and the photo store."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Engine

from webface.db.catalog import open_catalog
from webface.db.store import PhotoStore
from webface.errors import WebfaceError
from webface.locks import hold_folder
from webface.settings import Settings, load_settings, save_settings

DEFAULT_WORKSPACE = "work"
SETTINGS_FILE = "webface.toml"
CATALOG_FILE = "catalog.sqlite"
DEMO_ADDRESS_FILE = "demo/address"  # a workspace that has it takes no other source


@dataclass(frozen=True)
class Workspace:
    root: Path
    settings: Settings
    catalog: Engine

    @property
    def store(self) -> PhotoStore:
        return PhotoStore(self.root.absolute() / "photos")


@contextmanager
def read_workspace(root: Path) -> Iterator[Workspace]:
    """Open an existing workspace without its lock."""
    require_workspace(root)
    settings = load_settings(root / SETTINGS_FILE)
    catalog = open_catalog(root / CATALOG_FILE)
    try:
        yield Workspace(root, settings, catalog)
    finally:
        catalog.dispose()


@contextmanager
def hold_workspace(root: Path, settings: Settings) -> Iterator[Workspace]:
    """Lock the workspace for a stage, making it if need be, and save `settings` in it."""
    with hold_folder(root, busy=f"Another webface command is working in {root}."):
        save_settings(root / SETTINGS_FILE, settings)
        with read_workspace(root) as workspace:
            yield workspace


def require_workspace(root: Path) -> None:
    if not (root / SETTINGS_FILE).exists() and not (root / CATALOG_FILE).exists():
        raise WebfaceError(
            f"There is no workspace at {root}. Start one with `webface build SOURCE -w {root}`."
        )


def as_setting(root: Path, given: str | Path) -> str:
    """A path as the user typed it, in a form that holds from any folder and when the workspace is moved."""
    path = Path(given).expanduser()
    if isinstance(given, str) and (given in ("", "none") or (os.sep not in given and not path.exists())):
        return given  # a name, such as buffalo_l or lfw
    path, root = path.resolve(), root.resolve()
    return f"./{path.relative_to(root).as_posix()}" if path.is_relative_to(root) else str(path)


def from_setting(root: Path, setting: str) -> Path:
    return root / Path(setting).expanduser()
