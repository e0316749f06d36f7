"""Say which of the excluded benchmarks the dataset is cleared of. A check that had no power clears none."""

from typing import Any, NamedTuple

from sqlalchemy import Connection

from webface.db.pending_work import POWERLESS_CHECKS, recorded_inputs
from webface.settings import Stage


class Clearances(NamedTuple):
    """The exclude lists' summaries, as `dataset.json` has them."""

    cleared: list[dict[str, Any]] | None  # None until the dataset is curated
    not_cleared: list[dict[str, Any]]  # each also has a "reason"


def load_clearances(db: Connection) -> Clearances:
    if not (inputs := recorded_inputs(db, Stage.CURATE)):
        return Clearances(None, [])
    benchmarks, reasons = inputs["benchmarks"], recorded_inputs(db, POWERLESS_CHECKS) or {}
    return Clearances(
        [entry for entry in benchmarks if entry["sha256"] not in reasons],
        [entry | {"reason": reasons[entry["sha256"]]} for entry in benchmarks if entry["sha256"] in reasons],
    )
