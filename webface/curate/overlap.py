"""Find the subjects who are in a benchmark, by their names and their faces."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Row

from webface.arrays import Floats, unit
from webface.curate.benchmarks import Benchmark
from webface.names import NameMatch, closest_first, name_words, near_names, spellings
from webface.settings import Settings
from webface.vision.cohort import Cohort
from webface.vision.neighbours import nearest

# How often a subject may go for a stranger's face: one with a near name, and any in the whole benchmark.
_NEAR_NAME_RATE, _ANY_NAME_RATE = 0.005, 0.02
_FEWEST = 200  # people; a smaller benchmark makes a match no plainer

Subject = Row[*tuple[Any, ...]]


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


def overlap_of(
    subjects: Sequence[Subject],
    benchmarks: list[Benchmark],
    settings: Settings,
    centres: dict[int, Floats] | None = None,
    faces_of: Callable[[Benchmark], Faces | None] = lambda _: None,
) -> dict[int, str]:
    """The match and its evidence, by subject. `centres` has those of the subjects with a seed."""
    found: dict[int, str] = {}
    vouched_for = {subject.id for subject in subjects if subject.key in settings.namesakes}
    for benchmark in benchmarks:
        faces = faces_of(benchmark)
        evidence = _by_face(centres or {}, faces) if faces else {}
        evidence |= _by_surname(subjects, centres or {}, faces) if faces else {}
        for subject, matches in _name_matches(subjects, benchmark, settings.name_similarity).items():
            if by_name := _by_name(matches, (centres or {}).get(subject), faces, subject in vouched_for):
                evidence[subject] = by_name
        found = {
            subject: f"{name} in {benchmark.title}: {why}" for subject, (name, why) in evidence.items()
        } | found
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
    matches: list[NameMatch], centre: Floats | None, faces: Faces | None, is_namesake: bool
) -> tuple[str, str] | None:
    chances = [(faces.chance(centre, match.theirs) if faces else None, match.theirs) for match in matches]
    if matches[0].is_identical and not is_namesake:
        chance, name = chances[0]
        return name, "the same name" + ("" if chance is None else f", and {_odds(chance)}")
    compared = sorted((chance, name) for chance, name in chances if chance is not None)
    if compared and compared[0][0] <= _NEAR_NAME_RATE:
        return compared[0][1], f"a near name, and {_odds(compared[0][0])}"
    return (
        None
        if is_namesake
        else next(
            ((name, "a near name, and no face to compare") for chance, name in chances if chance is None),
            None,
        )
    )


def _by_surname(
    subjects: Sequence[Subject], centres: dict[int, Floats], faces: Faces
) -> dict[int, tuple[str, str]]:
    """Joe may be Joseph. Too many people share a surname and an initial for that to count without a face."""
    namesakes = defaultdict(list)
    for name in faces.places:
        namesakes[_initial_and_surname(name)].append(name)
    found = {}
    for subject in (one for one in subjects if one.id in centres and len(name_words(one.name)) > 1):
        names = namesakes[_initial_and_surname(subject.name)]
        chance, name = min(
            ((faces.chance(centres[subject.id], name) or 0, name) for name in names), default=(1, "")
        )
        if chance * len(names) <= _NEAR_NAME_RATE and names:
            found[subject.id] = name, f"the same surname and initial, and {_odds(chance)}"
    return found


def _initial_and_surname(name: str) -> tuple[str, str]:
    words = name_words(name) or [""]
    return words[0][:1], words[-1]


def _by_face(centres: dict[int, Floats], faces: Faces) -> dict[int, tuple[str, str]]:
    if not centres:
        return {}
    names = list(faces.places)
    scores, places = nearest(np.stack(list(centres.values())), faces.centres, 1)
    chances = map(faces.cohort.frontal.chance, scores[:, 0].tolist())
    return {
        subject: (names[place], _odds(chance))
        for subject, place, chance in zip(centres, places[:, 0], chances, strict=True)
        if chance * max(len(names), _FEWEST) <= _ANY_NAME_RATE
    }


def _odds(chance: float) -> str:
    if chance > _NEAR_NAME_RATE:
        return "a face that does not plainly match"
    strangers = (
        "under one stranger in a million"
        if chance < 1e-6
        else f"one stranger in {float(f'{1 / chance:.1g}'):,.0f}"
    )
    return f"a face as close as {strangers} comes"
