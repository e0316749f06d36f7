"""Read a workspace without its lock, and without loading the stages."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from webface.db.blocklist_file import is_enforced
from webface.db.workspace import DEFAULT_WORKSPACE, Workspace, read_workspace
from webface.errors import BusyError
from webface.pipeline.funnel import Funnel, read_funnel


def status(workspace: str | Path = DEFAULT_WORKSPACE, *, group_by: str | None = None) -> Funnel:
    """Return the funnel: what was found, what was dropped, and why. It works while a stage is running.

    `group_by` breaks it down by "source", by "split" or by one of the sources' own columns.
    """
    with open_read_only(workspace) as opened, opened.catalog.connect() as db:
        return read_funnel(db, opened.root, group_by)


@contextmanager
def open_read_only(workspace: str | Path) -> Iterator[Workspace]:
    """Open the workspace without its lock, after finishing any interrupted erasure."""
    finish_erasing(workspace)
    with read_workspace(Path(workspace)) as opened:
        yield opened


def finish_erasing(workspace: str | Path) -> None:
    """Finish an interrupted erasure. If another command has the lock, leave it to that command."""
    if not is_enforced(Path(workspace)):
        from webface.pipeline.context import Context

        with suppress(BusyError), Context.of(workspace).lock():
            pass
