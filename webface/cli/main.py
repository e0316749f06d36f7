"""The `webface` command."""

import errno
import io
import sqlite3
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from webface import __version__
from webface.cli import model_commands
from webface.cli import options as o
from webface.cli.display import (
    show_address,
    show_dataset,
    show_deferred,
    show_funnel,
    show_preview,
    show_run,
    show_sources,
    show_work,
)
from webface.cli.forget_summary import show_erased, show_erasure
from webface.dataset.formats import ExportCrop
from webface.errors import WebfaceError
from webface.util.text import printable

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, "SQLITE_FULL", "SQLITE_IOERR_SHMSIZE")

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)


def main() -> None:
    """Run the command line. This is the one place where errors become messages."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may be unable to show a name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="webface")
    except Exception as error:
        if message := _user_message(error):
            sys.exit(printable(f"Error: {message}"))
        raise
    except SystemExit as exit:
        if exit.code == 130:
            print("Stopped. Finished work is kept: run the same command to resume.", file=sys.stderr)
        raise


def _user_message(error: BaseException) -> str | None:
    """Return the message for an error that the user can act on, or None for a bug."""
    error = getattr(error, "orig", None) or error  # SQLAlchemy wraps SQLite's
    if getattr(error, "sqlite_errorname", None) in _DISK_FULL or getattr(error, "errno", None) in _DISK_FULL:
        return "The disk is full. Finished work is kept: make room, and run the same command again."
    if isinstance(error, sqlite3.DatabaseError):
        return f"The catalog cannot be used: {error}."
    return str(error) if isinstance(error, WebfaceError | OSError) else None


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"webface {__version__}")
        raise typer.Exit


@app.callback()
def _webface(
    version: Annotated[
        bool, typer.Option("--version", is_eager=True, callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Turn name-tagged photos of listed people into a clean, documented face dataset."""


@app.command()
def demo(workspace: o.Workspace = o.WORK) -> None:
    """Run the whole pipeline offline, on a sample site, and train on the result."""
    from webface.demo.run import review_command, run_demo, train_demo

    built, score = run_demo(workspace)
    run = train_demo(workspace, built)
    show_funnel(built.funnel)
    print(f"Precision {score.precision:.1%}: {score.right} of {score.exported} faces have the right name.")
    print(f"Recall {score.recall:.1%}: {score.found} of {score.findable} rightly tagged portraits are in.")
    if run:
        show_run(run)
    show_dataset(built)
    print(printable(f"Next, look through its faces: {review_command(workspace)}"))


@app.command(cls=o.WithSettings)
def build(
    context: typer.Context,
    source: Annotated[
        str | None,
        typer.Argument(
            help="A roster, a site, a photo list, a folder per person, a train.rec, saved pages, or links."
        ),
    ] = None,
    workspace: o.Workspace = o.WORK,
    out: o.Out = None,
    replace: o.Replace = None,
    root: Annotated[Path | None, o.option("For a links release: your own copy of its photos.", "DIR")] = None,
    is_partial: Annotated[
        bool, typer.Option("--partial", help="Build even if a host has put some downloads off.")
    ] = False,
) -> None:
    """Read a source and any that has changed, and run every stage that has work to do.

    Settings given here are saved in the workspace's webface.toml, and apply to later commands.
    """
    from webface import pipeline

    built = pipeline.build(
        source, workspace, out=out, replace=replace, root=root, partial=is_partial, **context.obj
    )
    show_funnel(built.funnel)
    show_dataset(built)


@app.command()
def status(workspace: o.Workspace = o.WORK, group_by: o.GroupBy = None, as_json: o.Json = False) -> None:
    """Show the funnel: what was found, what was dropped, and why."""
    from webface import pipeline

    show_funnel(pipeline.status(workspace, group_by=group_by), as_json)


@app.command()
def sources(
    workspace: o.Workspace = o.WORK,
    remove: Annotated[list[str] | None, o.option("Remove a source. It can be repeated.", "NAME")] = None,
    as_json: o.Json = False,
) -> None:
    """List the workspace's sources, or remove one."""
    from webface import pipeline

    show_sources(pipeline.sources(workspace, remove=remove), as_json)


@app.command()
def review(
    workspace: o.Workspace = o.WORK,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 is any free port.")] = 8765,
    reviewer: Annotated[str | None, o.option("Who decides. Default: your login name.", "NAME")] = None,
) -> None:
    """Serve a local page on which to check the doubtful faces, and to measure the dataset's purity."""
    from webface.review.server import review

    with suppress(KeyboardInterrupt):  # the usual way to end it
        review(workspace, port=port, reviewer=reviewer, on_ready=show_address)
    print("Every decision is saved. `webface build` applies them to the dataset.", file=sys.stderr)


@app.command()
def report(
    workspace: o.Workspace = o.WORK,
    out: Annotated[
        Path | None, o.option("Where to write it, if not to report.html in the workspace.", "FILE")
    ] = None,
    faces: Annotated[bool, typer.Option("--faces", help="Also show some of the dataset's faces.")] = False,
    group_by: o.GroupBy = None,
) -> None:
    """Write an HTML report on the dataset. `build` does this too."""
    from webface import pipeline

    file = pipeline.report(workspace, out=out, faces=faces, group_by=group_by)
    print(printable(f"Report: {file.resolve()}"))


@app.command(cls=o.WithSettings)
def init(context: typer.Context, workspace: o.Workspace = o.WORK) -> None:
    """Create a workspace, or change its settings."""
    from webface import pipeline

    print(f"The settings are in {pipeline.init(workspace, **context.obj) / 'webface.toml'}")


@app.command(cls=o.WithSettings)
def crawl(
    context: typer.Context,
    source: Annotated[
        str,
        typer.Argument(help="A roster of names, QIDs or IMDb ids; or a page that links to people's pages."),
    ],
    workspace: o.Workspace = o.WORK,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show who would be found and left out. Download no photo.")
    ] = False,
    replace: o.Replace = None,
    as_json: o.Json = False,
) -> None:
    """Add a roster's people from Wikidata and Commons, or a site of person pages."""
    from webface import pipeline

    if dry_run:
        show_preview(pipeline.dry_run(source, workspace, **context.obj), as_json)
    else:
        pipeline.crawl(source, workspace, replace=replace, **context.obj)
        show_funnel(pipeline.status(workspace), as_json)


@app.command("import")
def import_(
    path: Annotated[str, typer.Argument(help="A CSV with image and name columns, or a folder.")],
    workspace: o.Workspace = o.WORK,
    replace: o.Replace = None,
) -> None:
    """Add a photo list, a folder per person, or saved IMDb pages."""
    from webface import pipeline

    pipeline.import_(path, workspace, replace=replace)
    show_funnel(pipeline.status(workspace))


@app.command()
def detect(workspace: o.Workspace = o.WORK) -> None:
    """Detect the faces in new photos."""
    from webface import pipeline

    show_work(pipeline.detect(workspace), "photos searched")


@app.command()
def embed(workspace: o.Workspace = o.WORK) -> None:
    """Compute the embedding of each new face."""
    from webface import pipeline

    show_work(pipeline.embed(workspace), "faces embedded")


@app.command()
def seed(
    workspace: o.Workspace = o.WORK,
    recalibrate: Annotated[
        bool, typer.Option("--recalibrate", help="Calibrate the thresholds again.")
    ] = False,
) -> None:
    """Decide which face is each subject's."""
    from webface import pipeline

    show_work(pipeline.seed(workspace, recalibrate=recalibrate), "subjects checked")


@app.command()
def assign(workspace: o.Workspace = o.WORK) -> None:
    """Match each photo's faces to its name tags."""
    from webface import pipeline

    show_work(pipeline.assign(workspace), "photos matched")


@app.command()
def curate(workspace: o.Workspace = o.WORK) -> None:
    """Leave out minors, other licences, a benchmark's people, and subjects with too few images."""
    from webface import pipeline

    show_work(pipeline.curate(workspace), "subjects checked")


@app.command(cls=o.WithSettings)
def export(
    context: typer.Context,
    workspace: o.Workspace = o.WORK,
    out: o.Out = None,
    export_format: o.Format = None,
    crop: Annotated[
        ExportCrop | None,
        o.option(
            "250 px, 112 px, grey 100 px, or the photo itself. Default: arcface for recordio and webdataset, "
            "and otherwise loose, unless the photo is a tight crop."
        ),
    ] = None,
    release: Annotated[str | None, o.option("An export for other people, in releases/NAME.", "NAME")] = None,
    opaque: Annotated[bool, typer.Option("--opaque", help="Give a release's people aliases.")] = False,
    keep_column: Annotated[
        list[str] | None,
        o.option("An own column for a release to carry. It can be repeated.", "COLUMN"),
    ] = None,
    embeddings: Annotated[bool, typer.Option("--embeddings", help="Also write embeddings.npy.")] = False,
) -> None:
    """Write the dataset in a trainer's format, with its manifest and datasheet."""
    from webface import pipeline

    built = pipeline.export(
        workspace,
        out=out,
        format=export_format,
        crop=crop,
        release=release,
        opaque=opaque,
        embeddings=embeddings,
        keep_columns=keep_column or (),
        **context.obj,
    )
    show_deferred(built.funnel)
    show_dataset(built)


@app.command()
def datasheet(workspace: o.Workspace = o.WORK) -> None:
    """Print a draft of the datasheet. This works before any crawl."""
    from webface import pipeline

    print(pipeline.datasheet(workspace))


@app.command()
def forget(
    who: Annotated[str | None, typer.Argument(metavar="ID_OR_NAME", show_default=False)] = None,
    workspace: o.Workspace = o.WORK,
    photo: Annotated[
        list[str] | None,
        o.option("A photo instead: its address, path, hash or crop. It can be repeated.", "PHOTO"),
    ] = None,
    from_list: Annotated[
        list[Path] | None,
        typer.Option("--list", metavar="FILE", help="Erase what another workspace's forgotten.csv names."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Erase a person, with every photo that they are in, and keep them out for good."""
    from webface import pipeline

    confirm = None if yes else partial(typer.confirm, "Erase all this? It cannot be undone", abort=True)
    erased = pipeline.forget(
        who, workspace, photo=photo, from_list=from_list, show=show_erasure, confirm=confirm
    )
    if erased:
        show_erased(erased, workspace)


@app.command()
def prune(
    workspace: o.Workspace = o.WORK,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
    restore: Annotated[
        bool, typer.Option("--restore", help="Have the next build collect and embed it all again.")
    ] = False,
) -> None:
    """Delete bystanders' embeddings, and the photos that give the dataset no face."""
    from webface import pipeline

    pruned = pipeline.prune(workspace, dry_run=dry_run, restore=restore)
    done = "restored by the next build" if restore else "deleted"
    verb = "would be" if dry_run else "are"
    print(f"{pruned.photos:,} photos and {pruned.embeddings:,} embeddings {verb} {done}.")


for _command in (model_commands.train, model_commands.evaluate, model_commands.compare):
    app.command()(_command)
