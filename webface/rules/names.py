"""Normalise people's names and match them fuzzily, to tell which names could be one person's."""

import hashlib
import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from anyascii import anyascii
from rapidfuzz import process
from rapidfuzz.distance import OSA

from webface.util.batching import batched
from webface.util.text import normalise_name

NEAR_SIMILARITY = 0.8  # allows two edits in ten letters
_BATCH = 500  # names compared at a time, so that the matrix of similarities stays small

_Words = dict[int, list[str]]  # of each name, by its index


@dataclass(frozen=True)
class NameMatch:
    """A benchmark's name that could mean the same person as one of ours."""

    benchmark_name: str  # as the benchmark spells it
    similarity: float  # 1 minus the normalised edit distance, in the best word order
    is_identical: bool  # apart from case, accents and punctuation
    is_homophone: bool = False  # both are in one script, and similar only after transliteration


def listed_names(names: Iterable[str]) -> tuple[str, ...]:
    """Return a benchmark's distinct names, normalised and sorted."""
    return tuple(sorted(set(map(listed_name, names)) - {""}))


def listed_name(name: str) -> str:
    """Normalise a name from a benchmark's list, where underscores stand for spaces."""
    return normalise_name(name.replace("_", " "))


def numbered_names(names: Iterable[str]) -> set[str]:
    """Return the names that are mere numbers, such as "0000045" or "Person 12". "50 Cent" is not one."""
    words_of = {
        name: {word for word in name_words(name) if word.isalpha() and len(word) > 2}
        for name in names
        if any(map(str.isdigit, name))
    }
    counts = Counter(word for words in words_of.values() for word in words)
    return {name for name, words in words_of.items() if all(counts[word] > 1 for word in words)}


def names_sha256(names: Iterable[str]) -> str:
    """Return the hash of a benchmark's names, by which an export records that it excludes those people."""
    return hashlib.sha256("\n".join(listed_names(names)).encode()).hexdigest()


def name_words(name: str) -> list[str]:
    """Return a name's words in lower-case ASCII. "O'Neal" is one word, and "Zeta-Jones" is two.

    Different names can have one transliteration (李薇 and 李伟), so use `fold_name` to test for equality.
    """
    return re.findall(r"[a-z0-9]+", re.sub(r"['`]", "", anyascii(name).lower()))


def fold_name(name: str) -> str:
    """Return the key by which names are equal: in their own script, without case, accents or separators."""
    kept = (char for char in without_accents(name).casefold() if unicodedata.category(char)[0] in "LMN")
    return "".join(kept) or name


def without_accents(text: str) -> str:
    """Strip accents, and turn Latin letters into ASCII. No other script is transliterated."""
    if text.isascii():
        return text
    bare = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)))
    return "".join(anyascii(char) if _script(char) in ("LATIN", "MODIFIER") else char for char in bare)


def spellings(name: str, aliases: str | None) -> list[str]:
    """Return a subject's name and their `aliases` (a JSON list), leaving out aliases of a single word."""
    return [name, *(alias for alias in json.loads(aliases or "[]") if len(name_words(alias)) > 1)]


def are_near(name: str, other: str) -> bool:
    """Return whether two names could be one person's."""
    return bool(near_names([name], [other], NEAR_SIMILARITY))


def near_names(
    names: Sequence[str], benchmark: Sequence[str], min_similarity: float
) -> dict[int, list[NameMatch]]:
    """Map the index of each name to the benchmark's names that it could be, the closest first.

    Two names match if one is a misspelling of the other, or a longer form of it. A bare number matches
    nothing, and names with no match are left out.
    """
    words = {name: name_words(name) for name in (*names, *benchmark)}
    queries = {i: words[name] for i, name in enumerate(names) if re.search("[a-z]", "".join(words[name]))}
    references = {j: words[name] for j, name in enumerate(benchmark)}
    pairs = {
        pair
        for block in _comparable_blocks(queries, references)
        for pair in (*_misspelt_pairs(*block, min_similarity), *_expanded_pairs(*block))
    }

    matches = defaultdict(list)
    for i, j in pairs:
        if not _numbers_agree(queries[i], references[j]):
            continue
        similarity = max(
            OSA.normalized_similarity(a, b)
            for a in _word_orders(queries[i])
            for b in _word_orders(references[j])
        )
        folded, folded_reference = fold_name(names[i]), fold_name(benchmark[j])
        is_homophone = _differ_in_own_script(folded, folded_reference, min_similarity)
        matches[i].append(NameMatch(benchmark[j], similarity, folded == folded_reference, is_homophone))
    return {i: sorted(candidates, key=closest_first) for i, candidates in matches.items()}


def closest_first(match: NameMatch) -> tuple[bool, float, str]:
    """Return a sort key that puts identical names first, and then the most similar."""
    return not match.is_identical, -match.similarity, match.benchmark_name


def _comparable_blocks(queries: _Words, references: _Words) -> Iterator[tuple[_Words, _Words]]:
    """Yield the queries and references whose numbers may agree, so that "Person 1" never meets "Person 2"."""
    queries_with, references_with = (defaultdict[tuple[str, ...], _Words](dict) for _ in range(2))
    for groups, names in ((queries_with, queries), (references_with, references)):
        for index, words in names.items():
            groups[_numbers(words)][index] = words
    plain_queries, plain_references = queries_with.pop((), {}), references_with.pop((), {})
    yield plain_queries, references
    yield {i: words for i, words in queries.items() if i not in plain_queries}, plain_references
    yield from ((group, references_with[numbers]) for numbers, group in queries_with.items())


def _misspelt_pairs(queries: _Words, references: _Words, min_similarity: float) -> Iterator[tuple[int, int]]:
    """Yield (query, reference) for the names, given as words, that are similar enough in some word order."""
    columns = [(form, j) for j, words in references.items() for form in _word_orders(words)]
    rows = [(form, i) for i, words in queries.items() for form in _word_orders(words)]
    for batch in batched(rows if columns else [], _BATCH):
        similarities = process.cdist(
            [form for form, _ in batch],
            [form for form, _ in columns],
            scorer=OSA.normalized_similarity,
            score_cutoff=min_similarity - 1e-6,
            workers=-1 if len(columns) > _BATCH else 1,
        )
        for row, column in zip(*np.nonzero(similarities), strict=True):
            yield batch[row][1], columns[column][1]


def _expanded_pairs(queries: _Words, references: _Words) -> Iterator[tuple[int, int]]:
    """Yield (query, reference) for the names that share a word, and of which one expands the other."""
    references_by_word = defaultdict(list)
    for j, words in references.items():
        for word in set(words):
            references_by_word[word].append(j)
    for i, words in queries.items():
        sharing = {j for word in words if len(word) > 2 for j in references_by_word[word]}
        yield from ((i, j) for j in sharing if _is_expansion(words, references[j]))


def _is_expansion(a: list[str], b: list[str]) -> bool:
    """Return whether one name is the other with more words, or with initials or short forms written out."""
    shorter, longer = sorted((a, b), key=len)
    if len(shorter) == 1:
        return shorter[0] == longer[0]  # a star who is known by a first name
    unmatched = list(longer)
    for word in sorted(shorter, key=len, reverse=True):
        variants = (other for other in unmatched if _is_variant(word, other))
        counterpart = word if word in unmatched else next(variants, None)
        if counterpart is None:
            return False
        unmatched.remove(counterpart)
    return True


def _is_variant(a: str, b: str) -> bool:
    """Return whether one word is the start of the other, or a misspelling of it."""
    shorter, longer = sorted((a, b), key=len)
    return longer.startswith(shorter) or OSA.normalized_similarity(a, b) >= NEAR_SIMILARITY


def _word_orders(words: list[str]) -> list[str]:
    """Return the name without spaces, with its words sorted, as given, and rotated by one either way.

    Sorting alone is not enough: a typo can change the order, and "Ryu Hyunjin" is "Hyun-jin Ryu".
    """
    orders = [sorted(words), words, words[1:] + words[:1], words[-1:] + words[:-1]]
    return sorted({"".join(order) for order in orders} - {""})


def _numbers_agree(a: list[str], b: list[str]) -> bool:
    """Return whether two names have the same numbers: Louis 14 is no misspelling of Louis 15.

    A full name with no number agrees with any, since a list may put a count or a year beside a name.
    """
    numbers_a, numbers_b = _numbers(a), _numbers(b)
    return numbers_a == numbers_b or (not numbers_a and len(a) > 1) or (not numbers_b and len(b) > 1)


def _numbers(words: list[str]) -> tuple[str, ...]:
    return tuple(sorted(re.findall(r"\d+", " ".join(words))))


def _differ_in_own_script(a: str, b: str, min_similarity: float) -> bool:
    """Return whether two folded names share a script other than Latin, and are not similar in that script."""
    scripts = [{_script(char) for char in name if char.isalpha()} - {"LATIN"} for name in (a, b)]
    is_substring = a in b or b in a
    similarity = max(OSA.normalized_similarity(a, b[start:] + b[:start]) for start in range(len(b)))
    return bool(scripts[0] & scripts[1]) and not is_substring and similarity < min_similarity


@cache
def _script(char: str) -> str:
    return unicodedata.name(char, "").partition(" ")[0]
