"""`embeddings.npy`: a row for each row of the manifest."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from webface.dataset.file_names import EMBEDDINGS
from webface.dataset.manifest import ManifestRow
from webface.util.arrays import Floats

Embedder = Callable[[Iterable[ManifestRow]], Iterator[Floats]]  # yields the faces' embeddings, in batches


def write_embeddings(root: Path, batches: Iterator[Floats], faces: int) -> None:
    """Write batches (n, d) with this many rows in all, without holding them in memory."""
    first = next(batches, np.empty((0, 0)))
    with (root / EMBEDDINGS).open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (faces, first.shape[1])}
        np.lib.format.write_array_header_1_0(file, header)
        file.write(first.astype("<f4").tobytes())
        file.writelines(batch.astype("<f4").tobytes() for batch in batches)


def open_embeddings(root: Path) -> Floats:
    """Return the export's embeddings (n, d), mapped from the file."""
    embeddings: Floats = np.load(root / EMBEDDINGS, mmap_mode="r")
    return embeddings
