"""Drop the subjects who are also in an excluded benchmark, judging by their names and their faces.

A face's p-value is the probability that an impostor would be as similar to the benchmark's person.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from sqlalchemy import Connection, select

from webface.curate.exclude_lists import ExcludeList
from webface.curate.filters.filter import Drop, Filter
from webface.db import queries as q
from webface.db import schema as s
from webface.db.decisions import Decision, overlap_decisions
from webface.db.rows import Subject
from webface.parallel.local_pool import pool_size, run_in_pool
from webface.rules.names import (
    NameMatch,
    closest_first,
    name_words,
    names_sha256,
    near_names,
    numbered_names,
    spellings,
)
from webface.rules.reasons import Reason
from webface.util.arrays import Floats, Ints, l2_normalise
from webface.util.batching import batched
from webface.vision.alignment import ARCFACE_SIZE, is_profile
from webface.vision.embedding_cache import cached_rows
from webface.vision.images import BrokenImageError, decode
from webface.vision.nearest_neighbours import nearest_neighbours
from webface.vision.pack import Pack
from webface.vision.score_normalisation import Cohort
from webface.vision.thumbnails import as_jpeg
from webface.vision.worker import detect_faces, loaded_recogniser

# How often a subject may be dropped for a face that is somebody else's:
_NEAR_NAME_RATE = 0.005  # when their names are similar
_ANY_NAME_RATE = 0.02  # against the whole benchmark, whatever the names
_REVIEW_RATE = 20 * _NEAR_NAME_RATE  # up to this p-value, a similar name goes to review
_MIN_COMPARISONS = 200  # a benchmark with fewer people gets no looser threshold
_POWER_MARGIN = 0.75  # most people reach this share of the score that is expected between their two centroids

_PHOTOS_PER_JOB = 32
_MIN_FACE = 40  # pixels
_PICTURE_PHOTOS = 3  # of a benchmark's person, for the reviewer
_PICTURE_SIZE = 200  # pixels


@dataclass(frozen=True)
class BenchmarkCentroids:
    """The whitened centroid of each of a benchmark's people who has a face."""

    index_of: dict[str, int]  # by name
    centroids: Floats  # (p, d)
    sizes: Ints  # (p,) the number of faces behind each
    cohort: Cohort

    @classmethod
    def of(cls, benchmark: ExcludeList, rows: Floats, cohort: Cohort) -> "BenchmarkCentroids | None":
        """Average the rows of `_embed_central_faces` by person. Return None if no photo has a face."""
        with_face = np.flatnonzero(rows[:, 0])
        if not len(with_face):
            return None
        names, person = np.unique([benchmark.photos[index][0] for index in with_face], return_inverse=True)
        whitened = cohort.whitening.apply(rows[with_face, 2:], rows[with_face, 1].astype(bool))
        sums = np.zeros((len(names), whitened.shape[1]), np.float32)
        np.add.at(sums, person, whitened)
        index_of = {str(name): index for index, name in enumerate(names)}
        return cls(index_of, l2_normalise(sums), np.bincount(person), cohort)

    @property
    def max_p_value(self) -> float:
        """The highest p-value at which the face alone removes a subject."""
        return _ANY_NAME_RATE / max(len(self.index_of), _MIN_COMPARISONS)

    def has_power(self, seed_size: int) -> bool:
        """Return whether the face alone would find most of these people, among seeds of this size."""
        sizes = np.array([seed_size, int(np.median(self.sizes))])
        expected_score = float(self.cohort.centroid_reliability(sizes).prod())
        return self.cohort.impostors.p_value(_POWER_MARGIN * expected_score) <= self.max_p_value

    def p_value(self, centroid: Floats | None, name: str) -> float | None:
        """Return the p-value of a subject's centroid (d,) against this person. None if either has no face."""
        if centroid is None or name not in self.index_of:
            return None
        return self.cohort.impostors.p_value(float(self.centroids[self.index_of[name]] @ centroid))


@dataclass(frozen=True)
class OverlapMatch:
    """A person in a benchmark who is, or may be, one of the subjects."""

    subject_id: int
    name: str  # in the benchmark
    evidence: str  # in words, for the user
    removes: bool
    uncertainty: float = 0.0  # roughly, the probability that a reviewer would decide otherwise
    benchmark: str = ""


class OverlapFilter(Filter):
    matches: list[OverlapMatch]  # set by `prepare`; the review asks about the uncertain ones
    _faces: list[BenchmarkCentroids | None]  # for each benchmark

    def prepare(self) -> None:
        with self.workspace.catalog.connect() as db:
            subjects = q.load_subjects(db)
            cohort = q.load_cohort(db)
            centroids = _subject_centroids(db)
            merges = q.load_merges(db)
            decisions = overlap_decisions(db, merges)
        # A match that a reviewer has confirmed stays, even if another pack sees no similarity.
        self.matches = [
            OverlapMatch(person_id, name, "confirmed in review", True, benchmark=benchmark.title)
            for (person_id, name), decision in decisions.items()
            for benchmark in self.resources.exclude_lists
            if decision == Decision.OVERLAP and name in benchmark.names
        ]
        self._faces = [
            self._benchmark_centroids(benchmark, cohort) if cohort else None
            for benchmark in self.resources.exclude_lists
        ]
        for match in self._find_matches(subjects, centroids):
            is_decided = (merges.person_of(match.subject_id), match.name) in decisions
            self.matches.append(replace(match, removes=False, uncertainty=0) if is_decided else match)

    def drop_subjects(
        self, db: Connection, subjects: Sequence[Subject], images: Mapping[int, int]
    ) -> Iterator[Drop]:
        for match in self.matches:
            if match.removes:
                yield Drop(
                    match.subject_id, Reason.OVERLAP, f"{match.name} in {match.benchmark}: {match.evidence}"
                )

    def powerless_checks(self, kept: Sequence[Subject], images: Mapping[int, int]) -> dict[str, str]:
        """Return why a benchmark's people may have been kept unnoticed, by the hash of its names."""
        names = {subject.name for subject in kept}
        seed_size = int(np.median([images[subject.id] for subject in kept] or [1]))
        reasons = {}
        for benchmark, faces in zip(self.resources.exclude_lists, self._faces, strict=True):
            numbers = numbered_names({*names, *benchmark.names})
            numbered = names & numbers
            is_numbered = 2 * len(numbers.intersection(benchmark.names)) > len(benchmark.names)
            # A list of numbers with no photos can only be meant as the subjects' own.
            names_have_power = (bool(numbered) and not benchmark.photos) if is_numbered else not numbered
            if not (names_have_power or (faces and faces.has_power(seed_size))):
                who = "its people have" if is_numbered else f"{len(numbered):,} of the subjects have"
                by_face = "the pack is too weak to find them by face" if faces else "no faces were compared"
                reasons[names_sha256(benchmark.names)] = f"{who} numbers for names, and {by_face}"
        return reasons

    def _find_matches(self, subjects: Sequence[Subject], centroids: dict[int, Floats]) -> list[OverlapMatch]:
        """Return one match for each subject and benchmark name, those that remove the subject first."""
        matches: list[OverlapMatch] = []
        namesakes = {subject.id for subject in subjects if subject.key in self.settings.namesakes}
        for benchmark, faces in zip(self.resources.exclude_lists, self._faces, strict=True):
            in_benchmark: list[OverlapMatch] = []
            by_subject = _similar_names(subjects, benchmark, self.settings.name_similarity)
            for subject_id, similar in by_subject.items():
                in_benchmark += _match_by_name(
                    subject_id, similar, centroids.get(subject_id), faces, subject_id in namesakes
                )
            if faces:
                in_benchmark += (
                    *_match_by_surname(subjects, centroids, faces),
                    *_match_by_face(centroids, faces),
                )
            matches += (replace(match, benchmark=benchmark.title) for match in in_benchmark)
        best: dict[tuple[int, str], OverlapMatch] = {}
        for match in sorted(matches, key=lambda match: not match.removes):
            best.setdefault((match.subject_id, match.name), match)
        return list(best.values())

    def _benchmark_centroids(self, benchmark: ExcludeList, cohort: Cohort) -> BenchmarkCentroids | None:
        """Embed the benchmark's photos, once for each pack. None if faces are not to be compared."""
        if not (self.steps["face-overlap"] and benchmark.photos):
            return None
        pack, compute = self.resources.pack, self.resources.compute

        def embed(indices: list[int]) -> Iterator[Floats]:
            jobs = batched(((index, benchmark.photos[index][1]) for index in indices), _PHOTOS_PER_JOB)
            work = partial(_embed_central_faces, pack, compute.device)
            return run_in_pool(work, jobs, pool_size(compute.workers, compute.device))

        cache = self.workspace.root / "cache" / "overlap"
        title = f"Embed {benchmark.title[:12]}"
        keys = [b"%d" % index for index in range(len(benchmark.photos))]
        rows = cached_rows(cache, title, (benchmark.photos_sha256, pack.sha256), keys, embed)
        return BenchmarkCentroids.of(benchmark, rows, cohort)


def _embed_central_faces(pack: Pack, device: str, photos: list[tuple[int, Path]]) -> Floats:
    """Return a row (n, 2 + d) for each photo: has a face, is a profile, the central face's embedding."""
    blank = Image.new("RGB", (ARCFACE_SIZE, ARCFACE_SIZE))
    dimensions = loaded_recogniser(pack.recogniser, device).embed_crops([blank]).shape[1]
    rows = np.zeros((len(photos), 2 + dimensions), np.float16)  # the precision of the catalog's embeddings
    for row, photo in zip(rows, detect_faces(pack, device, _MIN_FACE, True, photos), strict=True):
        if len(photo.detections):
            off_centre = photo.detections[:, 0:2] + photo.detections[:, 2:4] - np.array(photo.size)
            central = int(np.linalg.norm(off_centre, axis=1).argmin())
            row[:] = 1, is_profile(photo.yaws[central]), *photo.features[central].vector
    return rows


def _subject_centroids(db: Connection) -> dict[int, Floats]:
    """Return the whitened centroid (d,) of each subject who has a seed. Merged subjects share one."""
    seeds = select(s.seeds.c.subject_id, q.person_of(s.seeds.c.subject_id), s.seeds.c.total)
    rows = db.execute(seeds.where(s.seeds.c.total.is_not(None))).all()
    by_person = defaultdict(list)
    for _, person_id, total in rows:
        by_person[person_id].append(total)
    centroids = {person_id: l2_normalise(sum(rest, first)) for person_id, (first, *rest) in by_person.items()}
    return {subject_id: centroids[person_id] for subject_id, person_id, _ in rows}


def _similar_names(
    subjects: Sequence[Subject], benchmark: ExcludeList, min_similarity: float
) -> dict[int, list[NameMatch]]:
    """Return the benchmark's names that resemble each subject's name or aliases, the closest first."""
    names = [(subject.id, name) for subject in subjects for name in spellings(subject.name, subject.aliases)]
    matches: dict[int, list[NameMatch]] = defaultdict(list)
    for index, similar in near_names([name for _, name in names], benchmark.names, min_similarity).items():
        matches[names[index][0]] += similar
    return {subject_id: sorted(similar, key=closest_first) for subject_id, similar in matches.items()}


def _match_by_name(
    subject_id: int,
    similar: list[NameMatch],
    centroid: Floats | None,
    faces: BenchmarkCentroids | None,
    is_namesake: bool,
) -> Iterator[OverlapMatch]:
    """Judge each similar name, by the face where there is one. A declared namesake goes only by face."""
    p_values = {name: faces.p_value(centroid, name.benchmark_name) if faces else None for name in similar}
    for name in sorted(
        similar, key=lambda name: (not name.is_identical, p_values[name] is None, p_values[name])
    ):
        p_value = p_values[name]
        match = partial(OverlapMatch, subject_id, name.benchmark_name)
        if name.is_identical and not is_namesake:
            evidence = "the same name" + ("" if p_value is None else f", and {_face_evidence(p_value)}")
            faces_differ = p_value is not None and p_value > _NEAR_NAME_RATE
            yield match(evidence, removes=True, uncertainty=0.5 if faces_differ else 0)
        elif p_value is None and name.is_homophone:
            evidence = "a name that sounds the same, and no face to compare"
            yield match(evidence, removes=False, uncertainty=0 if is_namesake else 0.2)
        elif p_value is None:
            evidence = "a near name, and no face to compare"
            yield match(evidence, removes=not is_namesake, uncertainty=0 if is_namesake else 0.5)
        else:
            evidence = f"a near name, and {_face_evidence(p_value)}"
            needs_review = _NEAR_NAME_RATE < p_value <= _REVIEW_RATE and not is_namesake
            yield match(evidence, removes=p_value <= _NEAR_NAME_RATE, uncertainty=0.2 if needs_review else 0)


def _match_by_surname(
    subjects: Sequence[Subject], centroids: dict[int, Floats], faces: BenchmarkCentroids
) -> Iterator[OverlapMatch]:
    """Match by initial and surname, as Joe and Joseph do. That is so common that the face must match too."""
    by_surname = defaultdict(list)
    for name in faces.index_of:
        by_surname[_initial_and_surname(name)].append(name)
    for subject in subjects:
        if subject.id not in centroids or len(name_words(subject.name)) < 2:
            continue
        if names := by_surname[_initial_and_surname(subject.name)]:
            p_value, name = min((faces.p_value(centroids[subject.id], name) or 0, name) for name in names)
            if p_value * len(names) <= _NEAR_NAME_RATE:  # Bonferroni's correction
                evidence = f"the same surname and initial, and {_face_evidence(p_value)}"
                yield OverlapMatch(subject.id, name, evidence, removes=True)


def _initial_and_surname(name: str) -> tuple[str, str]:
    words = name_words(name) or [""]
    return words[0][:1], words[-1]


def _match_by_face(centroids: dict[int, Floats], faces: BenchmarkCentroids) -> Iterator[OverlapMatch]:
    """Match each subject with the most similar face in the whole benchmark, whatever the names."""
    if not centroids:
        return
    names = list(faces.index_of)
    scores, nearest = nearest_neighbours(np.stack(list(centroids.values())), faces.centroids, 1)
    p_values = map(faces.cohort.impostors.p_value, scores[:, 0].tolist())
    for subject_id, index, p_value in zip(centroids, nearest[:, 0], p_values, strict=True):
        ratio = p_value / faces.max_p_value
        if ratio <= 2:  # from once to twice the allowed rate, the subject stays but a reviewer is asked
            removes = ratio <= 1
            uncertainty = 0.2 if removes else 0.05
            yield OverlapMatch(subject_id, names[index], _face_evidence(p_value), removes, uncertainty)


def _face_evidence(p_value: float) -> str:
    if p_value > _NEAR_NAME_RATE:
        return "a face that does not clearly match"
    p = "p < 0.000001" if p_value < 1e-6 else f"p = {float(f'{p_value:.1g}'):f}".rstrip("0")
    return f"a matching face ({p})"


def benchmark_picture(match: OverlapMatch, benchmarks: list[ExcludeList]) -> bytes | None:
    """Return a JPEG of the matched person's photos side by side, or None if the benchmark has none."""
    photos = []
    for benchmark in benchmarks:
        if benchmark.title == match.benchmark:
            for file in [file for name, file in benchmark.photos if name == match.name][:_PICTURE_PHOTOS]:
                with suppress(BrokenImageError):
                    photos.append(ImageOps.pad(decode(file), (_PICTURE_SIZE, _PICTURE_SIZE)))
    if not photos:
        return None
    strip = Image.new("RGB", (_PICTURE_SIZE * len(photos), _PICTURE_SIZE))
    for index, photo in enumerate(photos):
        strip.paste(photo, (index * _PICTURE_SIZE, 0))
    return as_jpeg(strip)
