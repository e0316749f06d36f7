"""Align an export's faces once, into a .npy file that training memory-maps.

The libraries that alignment needs are imported late, so a machine that is given the file can do without them.
"""

from functools import partial
from pathlib import Path

import numpy as np
from filelock import FileLock

from webface.dataset.training_manifest import TrainingManifest
from webface.errors import WebfaceError
from webface.util.arrays import Floats, Pixels
from webface.util.batching import batched
from webface.util.console import progress_bar
from webface.vision.crop_specs import CropSpec

_FACES_PER_JOB = 128


def aligned_faces(export: TrainingManifest, crop_spec: CropSpec, cache_folder: Path) -> Pixels:
    """Return the export's faces (n, height, width, channels) in its order, aligning them if not cached."""
    path = cache_folder / f"{crop_spec.name}-{export.sha256[:16]}.npy"
    if not path.exists():
        cache_folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):  # under torchrun one rank aligns, and the others wait
            if not path.exists():
                _write_cache(export, crop_spec, path)
    faces: Pixels = np.load(path, mmap_mode="r")
    return faces


def _write_cache(export: TrainingManifest, crop_spec: CropSpec, path: Path) -> None:
    from webface.parallel.local_pool import pool_size, run_in_pool

    crops = zip(export.files, export.landmarks, strict=True)
    align_crops = partial(_align_crops, crop_spec, export.folder, export.description.get("format", "folders"))
    jobs = batched(crops, _FACES_PER_JOB)
    header = {"descr": "|u1", "fortran_order": False, "shape": (len(export.files), *crop_spec.shape)}
    partial_path = path.with_suffix(".partial")
    try:
        with partial_path.open("wb") as file, progress_bar("Align", len(export.files)) as bar:
            np.lib.format.write_array_header_1_0(file, header)
            for faces in run_in_pool(align_crops, jobs, pool_size(0)):
                file.write(faces.tobytes())
                bar.advance(len(faces))
        partial_path.replace(path)
    finally:
        partial_path.unlink(missing_ok=True)


def _align_crops(
    crop_spec: CropSpec, folder: Path, format_name: str, crops: list[tuple[str, Floats]]
) -> Pixels:
    """Return the aligned face of each (file, landmarks), as (n, height, width, channels). Workers run it."""
    from webface.dataset.reader import CROP_ERRORS, read_crops
    from webface.vision.alignment import align
    from webface.vision.images import BrokenImageError, decode

    faces = []
    for file, landmarks in crops:
        try:
            [data] = read_crops(folder, format_name, [file])
            faces.append(align(decode(data), landmarks, crop_spec))
        except (BrokenImageError, *CROP_ERRORS) as error:
            raise WebfaceError(
                f"The export's crop {folder / file} cannot be read: {error}. Export again."
            ) from error
    return np.stack(faces)
