"""Tell what a cell or a folder's name is: a person's name, a code that stands for one, or a split."""

import re
from collections.abc import Callable, Iterable

SPLIT = "split"  # the heading under which train, val or test is stored
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "development"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_CODE = re.compile(
    r"([a-zA-Z]{1,2}|(?i:person|subject|class|identity))?[_-]?\d+(\.0+)?"  # 45, n000001, person_7
    r"|m\.0\w+"  # Freebase's ids, in MS-Celeb-1M and the sets that are made from it
    r"|\d+@N\d+\w*"  # Flickr's, in MegaFace
    r"|(?=.*\d)[0-9a-f-]{16,}"
)


def is_code(text: str) -> bool:
    """Return whether the text is a dataset's number or id for a person, and so no name."""
    return bool(_CODE.fullmatch(text))


def is_full_name(text: str) -> bool:
    """Return whether the text looks like "Ada Example" or "Ada_Example"."""
    words = text.replace("_", " ").split()
    return len(words) > 1 and words[0][0].isupper() and words[-1][0].isupper() and not re.search(r"\d", text)


def as_split(text: str) -> str | None:
    """Return "train", "val" or "test", if the text is a word for one of them."""
    return _SPLITS.get(text.casefold())


def mostly(test: Callable[[str], object], texts: Iterable[str]) -> bool:
    """Return whether more than half of the texts pass the test."""
    results = [bool(test(text)) for text in texts]
    return 2 * sum(results) > len(results)
