"""Archives that are downloaded once and kept unpacked: model packs and LFW."""

import tarfile
import tempfile
import zipfile
from pathlib import Path

from webface.errors import WebfaceError
from webface.files import new_folder
from webface.progress import say


class DownloadError(WebfaceError):
    """Raised by `unpacked`. Its callers add what the user can do instead."""


def unpacked(url: str, sha256: str | None, folder: Path) -> Path:
    """Return `folder`, first filling it from the zip or tar archive at `url` if it is not there."""
    if folder.is_dir():
        return folder
    import pooch

    say(f"Downloading {url} to {folder}")
    pooch.get_logger().setLevel("ERROR")
    try:
        with new_folder(folder) as filling, tempfile.TemporaryDirectory(dir=filling.parent) as scratch:
            archive = pooch.retrieve(url, known_hash=sha256, fname="archive", path=scratch)
            if zipfile.is_zipfile(archive):
                with zipfile.ZipFile(archive) as members:
                    members.extractall(filling)
            else:
                with tarfile.open(archive) as entries:
                    entries.extractall(filling, filter="data")
    except ValueError as error:
        raise DownloadError(f"the file at {url} does not match its checksum") from error
    except (OSError, tarfile.TarError, zipfile.BadZipFile) as error:
        raise DownloadError(f"{url} could not be downloaded ({type(error).__name__})") from error
    return folder
