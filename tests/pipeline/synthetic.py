"""A made-up project for tests of the rules: lists and folders of tiny files, whose faces are looked up.

All but the networks, the calibration and the report is the real pipeline, run in a single process.
"""

import hashlib
import shutil
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from types import SimpleNamespace

import numpy as np
from PIL import Image

from tests.helpers import query, read_csv, saved, webface, write_list
from webface import pipeline
from webface.annotate.algorithms.calibration import calibrate
from webface.annotate.algorithms.gallery import Gallery
from webface.annotate.algorithms.label_model import LabelModel
from webface.db.workspace import read_workspace
from webface.review import save_decisions
from webface.util.arrays import l2_normalise
from webface.vision.alignment import ARCFACE_LANDMARKS, PATCH_SIZE
from webface.vision.worker import FaceFeatures, PhotoDetections

NAMES = [
    "Ada Lindqvist",
    "Bo Okafor",
    "Cy Marchetti",
    "Di Vasquez",
    "Ed Thornbury",
    "Flo Nakamura",
    "Gus Petrov",
    "Hal Whitcombe",
    "Ida Rosenthal",
    "Jo Castellan",
    "Kit Abernathy",
    "Lu Fairweather",
]
_LENGTH = 48  # of an embedding
_SHOWN = {}  # by a file's SHA-256: its (face, shot) pairs, from left to right


def embedding(face, shot):
    """A unit vector near the face's centroid, which is the same for the same shot."""
    centroid, noise = (
        np.random.default_rng(seed).standard_normal(_LENGTH) for seed in ([face], [face, 1, shot])
    )
    return l2_normalise(l2_normalise(centroid) + 0.6 * l2_normalise(noise)).astype(np.float32)


def photo_bytes(number, *shown):
    """Files that show the same shot of a face are near-duplicates."""
    data = saved(Image.fromarray(np.random.default_rng(number).integers(0, 256, (24, 24), np.uint8)), "PNG")
    data += repr(shown).encode()
    _SHOWN[hashlib.sha256(data).hexdigest()] = shown
    return data


@cache
def _features(face, shot):
    coarse = np.random.default_rng([face, 2, shot]).integers(0, 256, (8, 8), np.uint8)
    patch = Image.fromarray(coarse).resize((PATCH_SIZE, PATCH_SIZE), Image.Resampling.BICUBIC)
    return FaceFeatures(embedding(face, shot), patch.tobytes(), sharpness=0.3, norm=20.0)


def _detect_all(jobs, pack, embed, min_face, compute):
    def detect(photo_id, path):
        shown = _SHOWN[path.name]
        boxes = [
            [120 * index, 0, 120 * index + 100, 100, *np.add(ARCFACE_LANDMARKS, (120 * index, 0)).ravel(), 1]
            for index in range(len(shown))
        ]
        features = [_features(*pair) for pair in shown] if embed else ()
        detections = np.array(boxes, np.float32).reshape(-1, 15)
        return PhotoDetections(
            photo_id,
            (400, 112),
            detections,
            [0.0] * len(shown),
            "png",
            features,
            None if shown else "no_face",
        )

    return ([detect(*photo) for photo in job] for job in jobs)


def _embed_all(jobs, pack, compute):
    for job in jobs:
        yield [
            (face_id, _features(*_SHOWN[path.name][int(points[0, 0] // 120)]))
            for path, face_ids, landmarks in job
            for face_id, points in zip(face_ids, landmarks, strict=True)
        ]


@cache
def _calibration(rate):
    faces = [np.stack([embedding(face, shot) for shot in range(12)]) for face in range(1000, 1040)]
    galleries = [Gallery(shots, np.arange(12), np.zeros(12, bool), np.zeros(12, bool)) for shots in faces]
    return calibrate(galleries, rate)


def _evidence(reference, genuine_score, trials):
    return np.array([[trial.score, 0, 0, 0] for trial in trials]).reshape(-1, 4)


def use_made_up_faces(patch):
    """`patch` is a MonkeyPatch. Every workspace gets the same calibration, from people who are not in it."""
    network = SimpleNamespace(sha256="0" * 64)
    pack = SimpleNamespace(name="made up", sha256="0" * 64, detector=network, recogniser=network)
    label_model = LabelModel(np.array([60.0, -27]), np.array([60.0, 0, 0, 0, -27]))
    for name, replacement in {
        "annotate.detect.detect_all": _detect_all,
        "annotate.embed.embed_all": _embed_all,
        "annotate.calibrate.calibrate": lambda _, rate: _calibration(rate),
        "annotate.calibrate.fit_label_model": lambda *_: label_model,
        "annotate.calibrate.measure_evidence": _evidence,
        "annotate.algorithms.methods.consensus.Consensus.source_noise": lambda *_: (0.1, np.array([0.8])),
        "pipeline.context.open_pack": lambda _: pack,
        "pipeline.context.check_pack_runs": lambda *_: None,
        "pipeline.context.choose_device": lambda _: "cpu",
        "pipeline.commands.REPORT_COUNTS": (),
        "pipeline.commands.write_report": lambda *_: None,
        "pipeline.erasure.file_cleanup.write_report": lambda *_: None,
    }.items():
        patch.setattr(f"webface.{name}", replacement)


@dataclass
class Row:
    file: str
    taken: str = ""
    license: str = "CC0"
    main: bool = False


@dataclass
class Listed:
    """A person as one source lists them. `face` is the number of the face that they really have."""

    face: int
    name: str
    id: str = ""
    born: str = ""
    rows: list[Row] = field(default_factory=list)


@dataclass
class Project:
    """Its sources are lists, by names that end in .csv, and folders. `save` writes them as they are now."""

    folder: object
    sources: dict[str, list[Listed]] = field(default_factory=dict)
    photos: int = 0

    @property
    def work(self):
        return self.folder / "work"

    def photo(self, *shown, file=None):
        """Write a photo and return its path. Each of `shown` is a face, or (face, shot)."""
        self.photos += 1
        file = file or f"pictures/{self.photos}.png"
        (self.folder / file).parent.mkdir(parents=True, exist_ok=True)
        pairs = [face if isinstance(face, tuple) else (face, self.photos) for face in shown]
        (self.folder / file).write_bytes(photo_bytes(self.photos, *pairs))
        return file

    def person(self, face, name, id="", born="", photos=4):
        return Listed(
            face, name, str(id), str(born), [Row(self.photo(face), main=not index) for index in range(photos)]
        )

    def build(self, source=None, **options):
        """Save all the sources, and build. A workspace's first build is given list.csv."""
        for name in self.sources:
            self.save(name)
        source = source or (None if query(self.work, "SELECT 1 FROM sources") else "list.csv")
        return pipeline.build(source and self.folder / source, self.work, **options)

    def faces(self, export="dataset"):
        """By name: the faces that an export really has under it, and how many of each."""
        counts = defaultdict(Counter)
        for row in read_csv(self.work / export / "manifest.csv"):
            counts[row["name"]][_SHOWN[row["sha256"]][int(float(row["x1"]) // 120)][0]] += 1
        return {name: dict(faces) for name, faces in counts.items()}

    def expected(self):
        """As `faces`, if each listed person has all their photos."""
        return {
            person.name: {person.face: len(person.rows)}
            for people in self.sources.values()
            for person in people
        }

    def run(self, *arguments):
        """Run a command on the workspace, and return what it prints. It must succeed."""
        result = webface(*arguments, "-w", self.work)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def decide(self, kind, subject, **more):
        with read_workspace(self.work) as opened:
            return save_decisions.save_step(
                opened.catalog, save_decisions.DecisionRequest(kind=kind, subject=subject, **more), "tester"
            )

    def save(self, name):
        path, people = self.folder / name, self.sources[name]
        if name.endswith(".csv"):
            header = ["image", "name", "id", "born", "taken", "license", "main"]
            rows = [
                [row.file, person.name, person.id, person.born, row.taken, row.license, "yes" * row.main]
                for person in people
                for row in person.rows
            ]
            return write_list(path, rows, header)
        shutil.rmtree(path, ignore_errors=True)
        for person in people:
            folder = path / (person.id or person.name.replace(" ", "_"))
            folder.mkdir(parents=True, exist_ok=True)
            for index, row in enumerate(row for row in person.rows if (self.folder / row.file).exists()):
                shutil.copy(self.folder / row.file, folder / ("main.png" if row.main else f"{index}.png"))
        return path
