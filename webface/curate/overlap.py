"""Find the subjects who are in a benchmark, by their names and their faces."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from webface.arrays import Floats, unit
from webface.curate.benchmarks import Benchmark
from webface.db.catalog import AnyRow
from webface.names import NameMatch, closest_first, name_words, near_names, spellings
from webface.vision.cohort import Cohort
from webface.vision.neighbours import nearest

# How often a subject may go for a stranger's face: one with a near name, and any in the whole benchmark.
_NEAR_NAME_RATE, _ANY_NAME_RATE = 0.005, 0.02
_WORTH_A_LOOK = 20  # times the first rate
_FEWEST = 200  # people; a smaller benchmark makes a match no plainer

Subject = AnyRow


@dataclass(frozen=True)
class Faces:
    """A benchmark's people, as centres in the cohort's space."""

    places: dict[str, int]
    centres: Floats  # (p, d)
    cohort: Cohort

    @classmethod
    def of(cls, benchmark: Benchmark, embedded: dict[str, Floats], cohort: Cohort) -> "Faces | None":
        if not len(embedded["photo"]):
            return None
        names, person = np.unique([benchmark.photos[at][0] for at in embedded["photo"]], return_inverse=True)
        faces = cohort.space.place(embedded["templates"].astype(np.float32), embedded["profile"].astype(bool))
        totals = np.zeros((len(names), faces.shape[1]), np.float32)
        np.add.at(totals, person, faces)
        return cls({str(name): at for at, name in enumerate(names)}, unit(totals), cohort)

    def chance(self, centre: Floats | None, name: str) -> float | None:
        """That a stranger would be as like this person. None if either has no face."""
        if centre is None or name not in self.places:
            return None
        return self.cohort.frontal.chance(float(self.centres[self.places[name]] @ centre))


@dataclass(frozen=True)
class Match:
    """Somebody in a benchmark whom a subject is, or may be."""

    subject_id: int
    name: str
    evidence: str
    removes: bool
    doubt: float = 0.0  # a rough chance that a reviewer would find otherwise
    benchmark: str = ""


@dataclass(frozen=True)
class OverlapInputs:
    benchmarks: list[Benchmark]
    name_similarity: float
    namesakes: tuple[str, ...]
    by_face: bool

    def record(self) -> dict[str, object]:
        cleared = [benchmark.summary(self.by_face) for benchmark in self.benchmarks]
        names = {"name_similarity": self.name_similarity, "namesakes": list(self.namesakes)}
        return names | {"face-overlap": self.by_face, "benchmarks": cleared}


def find_matches(
    subjects: Sequence[Subject],
    inputs: OverlapInputs,
    centres: dict[int, Floats] | None = None,
    faces_of: Callable[[Benchmark], Faces | None] = lambda _: None,
) -> list[Match]:
    """One for each subject and name, those that remove first. `centres` has the subjects with a seed."""
    found: list[Match] = []
    vouched_for, centres = {one.id for one in subjects if one.key in inputs.namesakes}, centres or {}
    for benchmark in inputs.benchmarks:
        faces, matches = faces_of(benchmark), list[Match]()
        for subject, near in _name_matches(subjects, benchmark, inputs.name_similarity).items():
            matches += _by_name(subject, near, centres.get(subject), faces, subject in vouched_for)
        if faces:
            matches += (*_by_surname(subjects, centres, faces), *_by_face(centres, faces))
        found += (replace(match, benchmark=benchmark.title) for match in matches)
    best: dict[tuple[int, str], Match] = {}
    for match in sorted(found, key=lambda match: not match.removes):
        best.setdefault((match.subject_id, match.name), match)
    return list(best.values())


def removals(matches: Iterable[Match]) -> dict[int, str]:
    """The first match that removes each subject, in words."""
    found: dict[int, str] = {}
    for match in (one for one in matches if one.removes):
        found.setdefault(match.subject_id, f"{match.name} in {match.benchmark}: {match.evidence}")
    return found


def _name_matches(
    subjects: Sequence[Subject], benchmark: Benchmark, least: float
) -> dict[int, list[NameMatch]]:
    names = [(one.id, name) for one in subjects for name in spellings(one.name, one.aliases)]
    matches: dict[int, list[NameMatch]] = defaultdict(list)
    for at, near in near_names([name for _, name in names], benchmark.names, least).items():
        matches[names[at][0]] += near
    return {subject: sorted(near, key=closest_first) for subject, near in matches.items()}


def _by_name(
    subject: int, near: list[NameMatch], centre: Floats | None, faces: Faces | None, is_namesake: bool
) -> Iterator[Match]:
    chances = {match: faces.chance(centre, match.theirs) if faces else None for match in near}
    for match in sorted(near, key=lambda one: (not one.is_identical, chances[one] is None, chances[one])):
        chance, found = chances[match], partial(Match, subject, match.theirs)
        if match.is_identical and not is_namesake:
            doubt = 0.5 if chance is not None and chance > _NEAR_NAME_RATE else 0
            yield found("the same name" + ("" if chance is None else f", and {_odds(chance)}"), True, doubt)
        elif chance is None and match.is_homophone:
            yield found(
                "a name that sounds the same, and no face to compare", False, 0 if is_namesake else 0.2
            )
        elif chance is None:
            yield found("a near name, and no face to compare", not is_namesake, 0 if is_namesake else 0.5)
        elif chance <= _NEAR_NAME_RATE:
            yield found(f"a near name, and {_odds(chance)}", True)
        else:
            doubt = 0.2 if chance <= _WORTH_A_LOOK * _NEAR_NAME_RATE and not is_namesake else 0
            yield found(f"a near name, and {_odds(chance)}", False, doubt)


def _by_surname(subjects: Sequence[Subject], centres: dict[int, Floats], faces: Faces) -> Iterator[Match]:
    """Joe may be Joseph. Too many people share a surname and an initial for that to count without a face."""
    namesakes = defaultdict(list)
    for name in faces.places:
        namesakes[_initial_and_surname(name)].append(name)
    for subject in (one for one in subjects if one.id in centres and len(name_words(one.name)) > 1):
        if names := namesakes[_initial_and_surname(subject.name)]:
            chance, name = min((faces.chance(centres[subject.id], name) or 0, name) for name in names)
            if chance * len(names) <= _NEAR_NAME_RATE:
                yield Match(subject.id, name, f"the same surname and initial, and {_odds(chance)}", True)


def _initial_and_surname(name: str) -> tuple[str, str]:
    words = name_words(name) or [""]
    return words[0][:1], words[-1]


def _by_face(centres: dict[int, Floats], faces: Faces) -> Iterator[Match]:
    if not centres:
        return
    names = list(faces.places)
    scores, places = nearest(np.stack(list(centres.values())), faces.centres, 1)
    chances = map(faces.cohort.frontal.chance, scores[:, 0].tolist())
    for subject, place, chance in zip(centres, places[:, 0], chances, strict=True):
        # Up to twice the rate, a subject stays but a reviewer is asked.
        if (share := chance * max(len(names), _FEWEST) / _ANY_NAME_RATE) <= 2:
            yield Match(subject, names[place], _odds(chance), share <= 1, 0.2 if share <= 1 else 0.05)


def _odds(chance: float) -> str:
    if chance > _NEAR_NAME_RATE:
        return "a face that does not plainly match"
    strangers = (
        "under one stranger in a million"
        if chance < 1e-6
        else f"one stranger in {float(f'{1 / chance:.1g}'):,.0f}"
    )
    return f"a face as close as {strangers} comes"
