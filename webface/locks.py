"""One command at a time may work in a workspace, or in a run's folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from webface.errors import BusyError


@contextmanager
def hold_folder(folder: Path, busy: str) -> Iterator[None]:
    """Lock the folder, making it if need be. If it is held already, fail at once and say `busy`."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise BusyError(f"{busy} Wait for it to end.") from error
    with lock:
        yield
