"""The faces of a benchmark's people, embedded once for each pack."""

import io
from functools import partial
from pathlib import Path

import numpy as np

from webface.arrays import Floats
from webface.batches import batched
from webface.curate.benchmarks import Benchmark
from webface.db.workspace import Storage
from webface.files import write_whole
from webface.progress import progress_bar
from webface.vision.align import is_profile
from webface.vision.executors import Compute
from webface.vision.jobs import find_faces
from webface.vision.pack import Pack
from webface.vision.pool import pool_size, run_in_pool

_BATCH = 32
_MIN_FACE = 40


def benchmark_faces(
    workspace: Storage, benchmark: Benchmark, pack: Pack, compute: Compute
) -> dict[str, Floats]:
    """`templates` (n, d) and `profile` (n,) of the face nearest each photo's middle, and its `photo` (n,)."""
    file = workspace.root / "cache" / "overlap" / f"{benchmark.photos_sha256[:16]}-{pack.sha256[:16]}.npz"
    if not file.exists():
        _embed(benchmark, pack, compute.device, pool_size(compute.workers, compute.device), file)
    return dict(np.load(file))


def _embed(benchmark: Benchmark, pack: Pack, device: str, workers: int, file: Path) -> None:
    photos, templates, profile = [], [], []
    jobs = batched(((at, path) for at, (_, path) in enumerate(benchmark.photos)), _BATCH)
    with progress_bar(f"Embed {benchmark.title[:12]}", len(benchmark.photos)) as bar:
        for batch in run_in_pool(partial(find_faces, pack, device, _MIN_FACE, True), jobs, workers):
            for found in (one for one in batch if len(one.detections)):
                off_centre = found.detections[:, 0:2] + found.detections[:, 2:4] - np.array(found.size)
                at = int(np.linalg.norm(off_centre, axis=1).argmin())
                photos.append(found.photo_id)
                templates.append(found.descriptions[at].vector)
                profile.append(is_profile(found.turns[at]))
            bar.advance(len(batch))
    np.savez(data := io.BytesIO(), photo=photos, templates=np.array(templates, np.float16), profile=profile)
    write_whole(file, data.getvalue())
