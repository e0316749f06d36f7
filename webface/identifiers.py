"""Wikidata's and IMDb's ids, alone or within a page's address."""

import re

_QID = re.compile(r"(?:(?:https?://)?(?:\w+\.)?wikidata\.org/\S*/|wd:)?(Q[1-9]\d{0,11})(?:[/?#]\S*)?", re.I)
_IMDB_ID = re.compile(r"(?:(?:https?://)?(?:\w+\.)?imdb\.com/(?:\S+/)?name/)?(nm\d{7,10})(?:[/?#]\S*)?", re.I)


def as_qid(text: str) -> str | None:
    return match[1].upper() if (match := _QID.fullmatch(text)) else None


def as_imdb_id(text: str) -> str | None:
    return match[1].lower() if (match := _IMDB_ID.fullmatch(text)) else None


def is_id(text: str) -> bool:
    return bool(as_qid(text) or as_imdb_id(text))


def is_person_page(text: str) -> bool:
    return is_id(text) or bool(re.match(r"https?://[\w.-]+\.wikipedia\.org/wiki/(?!\w+:)", text))
