"""Files that the `demo` extra's packages carry. The packages themselves are never imported."""

from importlib import metadata
from pathlib import Path

from webface.errors import WebfaceError


def carried_file(package: str, path: str) -> Path:
    try:
        return Path(str(metadata.distribution(package).locate_file(path)))
    except metadata.PackageNotFoundError as error:
        raise WebfaceError(
            f"The demo needs the package {package}. Install webface with its demo extra: "
            'in a checkout, pip install ".[demo]"'
        ) from error
