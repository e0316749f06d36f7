"""Collect how the dataset was made, for `dataset.json` and the datasheet. It holds no name or path."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, func, select

from webface import __version__
from webface.curate.clearance import load_clearances
from webface.curate.spot_check import Pool, estimate
from webface.dataset.description import GENERATOR, Description
from webface.db import schema as s
from webface.db.pending_work import recorded_inputs
from webface.db.sql import count
from webface.rules.blocklist import HashKind
from webface.rules.reasons import Reason
from webface.settings import DATASHEET, Settings, Stage
from webface.util.urls import host_of
from webface.vision.pack import ZOO_PACKS

_MAX_HOSTS = 20  # that are named; the rest are "other hosts"


def describe(
    db: Connection, settings: Settings, funnel: Mapping[str, Any], pack: Mapping[str, str]
) -> Description:
    """Return the dataset's provenance. `pack` has the pack's name and, if it is known yet, its hash."""
    inputs: dict[str, Any] = settings.model_dump(
        mode="json", include={"method", "min_face", "min_images", "licenses"}
    )
    for stage in Stage:
        inputs |= recorded_inputs(db, stage) or {}
    networks = {role: inputs.pop(role, None) for role in ("detector", "recogniser")}
    inputs.pop("benchmarks", None)
    clearances = load_clearances(db)
    inputs.pop("keeps_labels", None)
    inputs["namesakes"] = len(settings.namesakes)
    zoo_license = "InsightFace's: non-commercial research only" if settings.pack in ZOO_PACKS else "unknown"
    thresholds = db.execute(select(*s.calibration.c["link", "accept", "margin"])).mappings().first()
    return {
        "generator": GENERATOR,
        "version": __version__,
        "release": None,
        "rebuilt": None,
        "erased_faces": 0,
        "statement": settings.read_by(DATASHEET),
        "minors_left_out": count(db, select(s.exclusions).where(s.exclusions.c.reason == Reason.MINOR)),
        "people_forgotten": count(db, select(s.forgotten).where(s.forgotten.c.kind == HashKind.PERSON)),
        "pack": {**pack, **networks, "license": settings.pack_license or zoo_license},
        "settings": dict(sorted(inputs.items())),
        "thresholds": thresholds and {name: round(value, 4) for name, value in thresholds.items()},
        "benchmarks_cleared": clearances.cleared,
        "benchmarks_not_cleared": clearances.not_cleared,
        "review": _review(db),
        "sources": _sources(db),
        "funnel": dict(funnel),
    }


def _review(db: Connection) -> dict[str, object]:
    """Return the number of decisions of each kind, and the spot check's estimates that have not lapsed."""

    def measured(pool: Pool) -> dict[str, float] | None:
        result = estimate(db, pool)
        if not result or result.has_lapsed:
            return None
        return {name: round(value, 5) for name, value in asdict(result).items()}

    kind = s.decisions.c.kind
    by_kind = select(kind, func.count()).where(s.decisions.c.draw_id.is_(None)).group_by(kind).order_by(kind)
    counts = dict(db.execute(by_kind).all())
    return {"decisions": counts, "purity": measured(Pool.ACCEPTED), "loss": measured(Pool.REJECTED)}


def _sources(db: Connection) -> list[dict[str, object]]:
    """Return the number of photos and the days of collection, for each kind of source and host.

    Nothing more is said, since a list's file name or a page's URL can identify a person.
    """
    link = s.links.c
    origin = func.substr(link.url, 1, 8 + func.instr(func.substr(link.url, 9), "/"))  # "https://host/"
    collection_day = func.substr(link.collected, 1, 10)
    counts = db.execute(
        select(s.sources.c.kind, origin, collection_day, func.count())
        .join_from(s.links, s.sources)
        .where(link.photo_id.is_not(None), link.reason.is_(None))
        .group_by(link.source_id, origin, collection_day)
    ).all()
    by_host = Counter[str]()
    for _, url, _, photos in counts:
        by_host[host_of(url or "")] += photos
    top_hosts = sorted(by_host, key=lambda host: (-by_host[host], host))[:_MAX_HOSTS]

    totals = Counter[tuple[str, str]]()
    days = defaultdict[tuple[str, str], list[str]](list)
    for kind, url, day, photos in counts:
        host = host_of(url or "")
        if not host:
            host = "local files"
        elif host not in top_hosts:
            host = "other hosts"
        totals[kind, host] += photos
        days[kind, host].append(day)
    return [
        {
            "kind": kind,
            "host": host,
            "photos": photos,
            "from": min(days[kind, host]),
            "to": max(days[kind, host]),
        }
        for (kind, host), photos in sorted(totals.items())
    ]
