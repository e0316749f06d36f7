"""Find the subjects whose names are in a benchmark, by edit distance."""

import hashlib
import re
from collections.abc import Iterable, Sequence

import numpy as np
from anyascii import anyascii
from rapidfuzz import process
from rapidfuzz.distance import OSA

from webface.batches import batched
from webface.text import tidy_name

_BATCH = 500  # names, so that the table of distances stays small


def listed_names(names: Iterable[str]) -> tuple[str, ...]:
    """A benchmark's names, tidied and in order. Underscores read as spaces."""
    return tuple(sorted({tidy_name(name.replace("_", " ")) for name in names} - {""}))


def names_sha256(names: Iterable[str]) -> str:
    """What an export records of a benchmark that it was cleared of."""
    return hashlib.sha256("\n".join(listed_names(names)).encode()).hexdigest()


def name_words(name: str) -> list[str]:
    """The name without case, accents or punctuation. "O'Neal" is one word, and "Zeta-Jones" two."""
    return re.findall(r"[a-z0-9]+", re.sub(r"['`]", "", anyascii(name).lower()))


def nearest_names(
    names: Sequence[str], benchmark: Sequence[str], least: float
) -> dict[int, tuple[str, float]]:
    """By index, the names at least so similar to one of the benchmark's: that one, and how similar."""
    theirs = [(form, name) for name in benchmark for form in _forms(name)]
    ours = [(form, at) for at, name in enumerate(names) for form in _forms(name)]
    found: dict[int, tuple[str, float]] = {}
    for batch in batched(ours if theirs else [], _BATCH):
        alike = process.cdist(
            [form for form, _ in batch],
            [form for form, _ in theirs],
            scorer=OSA.normalized_similarity,
            workers=-1,
        )
        for row, column in zip(*np.nonzero(alike >= least - 1e-6), strict=True):
            (form, at), (their_form, match), similarity = (
                batch[row],
                theirs[column],
                float(alike[row, column]),
            )
            # "Louis 14" is no misspelling of "Louis 15".
            if _digits(form) == _digits(their_form) and similarity > found.get(at, ("", 0))[1]:
                found[at] = match, similarity
    return found


def _forms(name: str) -> list[str]:
    """Spellings without spaces, whatever the word order.

    Sorting the words is not enough: a typo can change their order, and "Ryu Hyunjin" is "Hyun-jin Ryu".
    """
    words = name_words(name)
    orders = [sorted(words), words, words[1:] + words[:1], words[-1:] + words[:-1]]
    return sorted({"".join(order) for order in orders} - {""})


def _digits(form: str) -> list[str]:
    return re.findall(r"\d+", form)
