"""Detect and embed wherever the settings say. Both executors run the same pool and the same jobs."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from webface.arrays import Floats
from webface.settings import Settings
from webface.vision.first_look import Photo, look_in_pool
from webface.vision.jobs import Description, Findings, crashed, embed_faces, find_faces
from webface.vision.pack import Pack
from webface.vision.pool import Job, Result, pool_size, run_in_pool
from webface.vision.ray_pool import Run, run_on_ray

Faces = list[tuple[Path, list[int], Floats]]


def detect_all(
    jobs: Iterable[list[Photo]], pack: Pack, embed: bool, settings: Settings, device: str
) -> Iterator[list[Findings]]:
    min_face = settings.min_face

    def run(device: str, jobs: Iterable[list[Photo]], workers: int) -> Iterator[list[Findings]]:
        return look_in_pool(partial(find_faces, pack, device, min_face, embed), jobs, workers, crashed)

    return _execute(run, jobs, settings, device)


def embed_all(
    jobs: Iterable[Faces], pack: Pack, settings: Settings, device: str
) -> Iterator[list[tuple[int, Description]]]:
    def run(device: str, jobs: Iterable[Faces], workers: int) -> Iterator[list[tuple[int, Description]]]:
        return run_in_pool(partial(embed_faces, pack, device), jobs, workers)

    return _execute(run, jobs, settings, device)


def _execute(run: Run[Job, Result], jobs: Iterable[Job], settings: Settings, device: str) -> Iterator[Result]:
    """`device` is this machine's. A cluster has its own."""
    if settings.executor == "ray":
        return run_on_ray(run, jobs, settings.device, settings.workers)
    return run(device, jobs, pool_size(settings.workers, device))
