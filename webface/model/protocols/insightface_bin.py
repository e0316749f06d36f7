"""InsightFace's .bin verification sets: a pickle of 2n encoded, aligned images and n same-person labels.

The pickle is read with stubs in place of the classes that it names, so it cannot run code.
"""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from webface.errors import WebfaceError
from webface.model.protocols.benchmark import FOLDS, Benchmark, BenchmarkImage, Pairs, require_file

_DRAWN_FROM_LFW = ("lfw", "calfw", "cplfw")


def read_bin(path: Path) -> Benchmark:
    """Read a .bin set. Consecutive images form a pair, and the pairs are cut into ten contiguous folds."""
    require_file(path)
    try:
        with path.open("rb") as file:
            pickled_images, pickled_labels = _SafeUnpickler(file, encoding="bytes").load()
        encoded = [_as_bytes(image) for image in pickled_images]
        same = np.array(_as_labels(pickled_labels), bool)
    except Exception as error:  # A damaged pickle can raise nearly any exception.
        raise WebfaceError(f"{path} is not a verification set in InsightFace's format: {error}") from error
    if len(encoded) != 2 * len(same):
        raise WebfaceError(
            f"{path} has {len(encoded):,} images and {len(same):,} labels, not two images per label."
        )
    if len(same) < FOLDS:
        raise WebfaceError(f"{path} has {len(same)} pairs, and needs at least {FOLDS}: one for each fold.")
    if same.all() or not same.any():
        raise WebfaceError(
            f"{path} has no {'mismatched' if same.all() else 'matched'} pair, and needs both kinds."
        )
    images = [
        BenchmarkImage(f"number {number} in {path}", data, aligned=True)
        for number, data in enumerate(encoded, 1)
    ]
    indices = np.arange(len(images))
    folds = np.repeat(np.arange(FOLDS), [len(fold) for fold in np.array_split(same, FOLDS)])
    pairs = Pairs(indices, people=None, templates=indices.reshape(-1, 2), same=same, folds=folds)
    key = f"{path.stem}.bin"
    return Benchmark(key, key, images, pairs, drawn_from_lfw=path.stem.lower() in _DRAWN_FROM_LFW)


class _ArrayStub:
    """Replaces a NumPy array or scalar in the pickle. It keeps only the bytes and the dtype."""

    def __init__(self, *arguments: object) -> None:
        self.__setstate__(arguments)

    def __setstate__(self, state: tuple[object, ...]) -> None:
        self.data = next((part for part in reversed(state) if isinstance(part, bytes | bytearray)), b"")
        self.dtype = next((part for part in state if isinstance(part, _DtypeStub)), None)


class _DtypeStub:
    """Replaces a NumPy dtype in the pickle. It keeps only the type code, such as "u1"."""

    def __init__(self, code: str | bytes, *_: object) -> None:
        self.code = code.decode() if isinstance(code, bytes) else code

    def __setstate__(self, state: object) -> None:
        pass


def _bytes_stub(text: str | bytes = b"", _: object = None) -> bytes:
    """Rebuild bytes, which pickle's protocol 2 stores as Latin-1 text."""
    return text.encode("latin-1") if isinstance(text, str) else _as_bytes(text)


_STUBS: dict[tuple[str, str], Any] = {
    **{("numpy", name): _ArrayStub for name in ("ndarray", "_reconstruct", "_frombuffer", "scalar")},
    ("numpy", "dtype"): _DtypeStub,
    ("_codecs", "encode"): _bytes_stub,
    **{("builtins", name): _bytes_stub for name in ("bytes", "bytearray")},
    **{("__builtin__", name): _bytes_stub for name in ("bytes", "bytearray")},  # Python 2's module
}


class _SafeUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if stub := _STUBS.get((module.partition(".")[0], name)):
            return stub
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is neither an image nor a label")


def _as_bytes(value: object) -> bytes:
    if isinstance(value, _ArrayStub) and value.dtype and value.dtype.code in ("u1", "b1"):
        value = value.data
    if not isinstance(value, bytes | bytearray):
        raise TypeError("it holds something other than encoded images and true or false labels")
    return bytes(value)


def _as_labels(pickled: Any) -> list[bool]:
    """Return the labels from an array, or from a list of booleans, integers or NumPy scalars."""
    items = _as_bytes(pickled) if isinstance(pickled, _ArrayStub) else pickled
    labels = [_as_bytes(item)[0] if isinstance(item, _ArrayStub) else item for item in items]
    if any(label not in (False, True) for label in labels):
        raise TypeError("its labels are not all true or false")
    return [bool(label) for label in labels]
