"""Render the report's page. It holds no path and no reviewer's name, so that it can be passed around."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from sqlalchemy import func, select

from webface import __version__
from webface.curate.clearance import load_clearances
from webface.curate.spot_check import Pool, estimate
from webface.db import schema as s
from webface.db.decision_journal import SAVED_DECISIONS
from webface.db.pending_work import recorded_inputs
from webface.db.sql import count
from webface.db.workspace import Workspace
from webface.errors import WebfaceError
from webface.pipeline.funnel import read_funnel
from webface.pipeline.reporting import charts, tables
from webface.rules.reasons import Reason
from webface.settings import Stage
from webface.util.files import write_atomic

REPORT_FILE = "report.html"
REPORT_COUNTS = (*charts.CHART_COUNTS, tables.LICENCES)
_GENERATOR_TAG = b'<meta name="generator" content="webface'


def is_our_report(file: Path) -> bool:
    """Return whether the file is a report that webface wrote."""
    return file.is_file() and _GENERATOR_TAG in _first_bytes(file)


def require_our_report(file: Path) -> None:
    """Raise an error if the file exists and is not a webface report, the only kind that we replace."""
    if file.exists() and not is_our_report(file):
        raise WebfaceError(
            f"Cannot write the report to {file}, which is not a webface report. Move that away."
        )


def write_report(workspace: Workspace, file: Path, faces: bool = False, group_by: str | None = None) -> None:
    """Write the report to `file`. With `faces`, it shows a sample of the dataset's faces."""
    require_our_report(file)
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {
        "n": "{:,}".format,
        "percent": "{:.2%}".format,
        "meaning": lambda code: Reason(code).meaning,
    }
    with workspace.catalog.connect() as db:
        funnel = read_funnel(db, workspace.root, group_by)
        inputs = {**(recorded_inputs(db, Stage.SEED) or {}), **(recorded_inputs(db, Stage.CURATE) or {})}
        page = environment.get_template("report.html.jinja").render(
            version=__version__,
            title=workspace.root.resolve().name,
            pack=Path(workspace.settings.pack).name,
            inputs=inputs,
            collected=db.execute(select(func.min(s.links.c.collected), func.max(s.links.c.collected))).one(),
            funnel=funnel,
            images=charts.images_per_subject(db, inputs.get("min_images", workspace.settings.min_images)),
            scores=charts.scores(db),
            poses=charts.poses(db),
            sizes=charts.face_sizes(db),
            licences=tables.LICENCES.read(db),
            clearances=load_clearances(db),
            overlap=tables.overlapping_subjects(db),
            purity=estimate(db, Pool.ACCEPTED, SAVED_DECISIONS),
            loss=estimate(db, Pool.REJECTED, SAVED_DECISIONS),
            decisions=count(db, select(s.decisions.c.step).distinct()),
            published=tables.PUBLISHED_SIZES,
            benchmarks=tables.latest_benchmarks(workspace.root),
            faces=tables.sample_faces(db, workspace.store) if faces else [],
        )
    write_atomic(file, page.encode(errors="replace"))


def _first_bytes(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(500)
