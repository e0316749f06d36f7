"""InsightFace's .bin sets: a pickle of 2n encoded, aligned images and n answers. None of its code is run."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from webface.errors import WebfaceError
from webface.model.protocols.benchmark import Benchmark, Pairs, Picture

_FOLDS = 10
_OF_LFW_PEOPLE = ("lfw", "calfw", "cplfw")


def read_bin(path: Path) -> Benchmark:
    if not path.is_file():
        raise WebfaceError(f"There is no file {path}.")
    try:
        with path.open("rb") as file:
            encoded, answers = _Unpickler(file, encoding="bytes").load()
        images, same = [_bytes(image) for image in encoded], np.array(_answers(answers), bool)
    except Exception as error:  # A damaged pickle can raise nearly any kind.
        raise WebfaceError(f"{path} is not a verification set in InsightFace's format: {error}") from error
    if len(images) != 2 * len(same) or len(same) < _FOLDS or same.all() or not same.any():
        raise WebfaceError(
            f"{path} has {len(images):,} images and {len(same):,} answers. It needs two images an answer, "
            f"and at least {_FOLDS} answers, of both kinds."
        )
    pictures = [Picture(f"number {at} in {path}", image, aligned=True) for at, image in enumerate(images, 1)]
    folds = np.repeat(np.arange(_FOLDS), [len(fold) for fold in np.array_split(same, _FOLDS)])
    pairs = Pairs(np.arange(len(images)), None, np.arange(len(images)).reshape(-1, 2), same, folds)
    key = f"{path.stem}.bin"
    return Benchmark(key, key, pictures, pairs, drawn_from_lfw=path.stem.lower() in _OF_LFW_PEOPLE)


class _Array:
    """Stands in for a NumPy array or scalar, and keeps only its bytes."""

    def __init__(self, *arguments: object) -> None:
        self._keep(arguments)

    def __setstate__(self, state: tuple[object, ...]) -> None:
        self._keep(state)

    def _keep(self, parts: tuple[object, ...]) -> None:
        self.data = next((part for part in reversed(parts) if isinstance(part, bytes | bytearray)), b"")
        self.kind = next((part for part in parts if isinstance(part, _Dtype)), None)


class _Dtype:
    def __init__(self, code: str | bytes, *_: object) -> None:
        self.code = code.decode() if isinstance(code, bytes) else code

    def __setstate__(self, state: object) -> None:
        pass


def _latin1(text: str | bytes = b"", _: object = None) -> bytes:
    """How protocol 2 spells bytes."""
    return text.encode("latin-1") if isinstance(text, str) else _bytes(text)


_STAND_INS: dict[tuple[str, str], Any] = {
    **{("numpy", name): _Array for name in ("ndarray", "_reconstruct", "_frombuffer", "scalar")},
    ("numpy", "dtype"): _Dtype,
    ("_codecs", "encode"): _latin1,
    **{(module, name): _latin1 for module in ("builtins", "__builtin__") for name in ("bytes", "bytearray")},
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if stand_in := _STAND_INS.get((module.partition(".")[0], name)):
            return stand_in
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is neither an image nor an answer")


def _bytes(value: object) -> bytes:
    if isinstance(value, _Array) and value.kind and value.kind.code in ("u1", "b1"):
        value = value.data
    if not isinstance(value, bytes | bytearray):
        raise TypeError("it holds something other than encoded images and true or false answers")
    return bytes(value)


def _answers(answers: Any) -> list[bool]:
    listed = _bytes(answers) if isinstance(answers, _Array) else answers
    values = [_bytes(value)[0] if isinstance(value, _Array) else value for value in listed]
    if any(value not in (False, True) for value in values):
        raise TypeError("its answers are not all true or false")
    return [bool(value) for value in values]
