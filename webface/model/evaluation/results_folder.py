"""Choose the folder for a command's results, and write them there without overwriting anything else."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from webface.errors import WebfaceError
from webface.model.evaluation.results import GENERATOR
from webface.model.protocols.benchmark import Benchmark
from webface.util.files import write_atomic

_JSON_FILE = "results.json"
_FILES = (_JSON_FILE, "results.md", "comparison.png", "roc-{}.png", "roc-{}.csv", "scores-{}.csv")


def inputs_sha256(subject: object, benchmarks: Sequence[Benchmark]) -> str:
    """Return a hash of what is scored, given as plain values, and of the benchmarks' images and protocols."""
    digest = hashlib.sha256(repr(subject).encode())
    for benchmark in benchmarks:
        digest.update(
            json.dumps([benchmark.key, asdict(benchmark.protocol)], default=np.ndarray.tolist).encode()
        )
        for image in benchmark.images:
            digest.update(image.cache_key)
    return digest.hexdigest()


def default_folder(parent: Path, names: Sequence[str], sha256: str) -> Path:
    """Return the first of NAME, NAME-2, … that is new, or that holds results for the same inputs."""
    name = "+".join(names).replace("/", "-")[:60]
    folders = chain([parent / name], (parent / f"{name}-{number}" for number in count(2)))
    return next(
        path for path in folders if not path.exists() or _earlier(path).get("inputs_sha256") == sha256
    )


def require_results_folder(folder: Path) -> None:
    """Raise an error if writing results here would overwrite anything but earlier results."""
    if folder.exists() and not folder.is_dir():
        raise WebfaceError(f"Cannot write the results to {folder}: it is a file.")
    existing = [path for pattern in _FILES for path in folder.glob(pattern.format("*"))]
    if existing and not _earlier(folder):
        raise WebfaceError(f"{existing[0]} is not from `webface evaluate`. Choose another folder with --out.")


def write_results(folder: Path, document: dict[str, Any], files: Mapping[str, bytes]) -> None:
    """Write results.json and the other files. Earlier ones go, or they would be mistaken for these."""
    for key in _earlier(folder).get("benchmarks", ()):
        for pattern in _FILES[1:]:
            (folder / Path(pattern.format(key)).name).unlink(missing_ok=True)
    write_atomic(folder / _JSON_FILE, json.dumps(document, indent=2).encode() + b"\n")
    for name, data in files.items():
        write_atomic(folder / name, data)


def _earlier(folder: Path) -> dict[str, Any]:
    """Return the folder's results.json, or nothing if it has none of ours."""
    try:
        earlier = json.loads((folder / _JSON_FILE).read_bytes())
        return dict(earlier) if earlier["generator"] == GENERATOR else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}
