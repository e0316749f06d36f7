"""The jobs that pool workers run: detect the faces in a batch of photos, and embed them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from webface.errors import WebfaceError
from webface.rules.reasons import Reason
from webface.util.arrays import Floats, l2_normalise
from webface.util.batching import batched
from webface.vision.alignment import (
    ALIGNED_DETECTION,
    ARCFACE_LANDMARKS,
    ARCFACE_SIZE,
    arcface_crop,
    estimate_yaw,
    face_patch,
    is_aligned,
)
from webface.vision.boxes import BOX, LANDMARKS, SCORE
from webface.vision.detector import Detector
from webface.vision.images import BrokenImageError, decode, decode_with_mask, format_suffix
from webface.vision.network_files import DetectorFile
from webface.vision.orientation import detect_in_any_orientation
from webface.vision.pack import Pack
from webface.vision.quality import sharpness
from webface.vision.recogniser import BATCH_SIZE, Recogniser
from webface.vision.truncated_jpeg import may_cut_a_face

DetectJob = list[tuple[int, Path]]  # each photo's id and file
EmbedJob = list[tuple[Path, list[int], Floats]]  # each photo's file, face ids (n) and landmarks (n, 5, 2)
_Crops = tuple[Image.Image, Image.Image]  # a face's standard 112×112 crop, and the recogniser's own

_BLANK = Image.new("RGB", (160, 112), "grey")

# A worker loads each network once.
loaded_detector = cache(Detector)
loaded_recogniser = cache(Recogniser)


@dataclass(frozen=True)
class FaceFeatures:
    """What is computed from a face's aligned crop."""

    vector: Floats  # the embedding (d,)
    patch: bytes  # for finding near-duplicates
    sharpness: float
    norm: float  # of the embedding, before it was normalised


@dataclass(frozen=True)
class PhotoDetections:
    """The faces in one photo, or the reason why it has none."""

    photo_id: int
    size: tuple[int, int] | tuple[None, None] = (None, None)
    detections: Floats = field(default_factory=lambda: np.empty((0, 15)))
    yaws: Sequence[float | None] = ()
    aligned: str | None = None  # if the photo is an aligned crop already, the suffix of its format
    features: Sequence[FaceFeatures] = ()  # one for each detection, if they were embedded
    reason: Reason | None = None
    detail: str | None = None


def detect_faces(
    pack: Pack, device: str, min_face: int, embed: bool, photos: DetectJob
) -> list[PhotoDetections]:
    """Detect the faces in each photo. With `embed`, also embed them, which saves decoding it again."""
    results: list[PhotoDetections] = []

    def detect_and_crop() -> Iterator[_Crops]:
        for photo_id, path in photos:
            try:
                image, missing = decode_with_mask(path)
            except BrokenImageError as error:
                results.append(PhotoDetections(photo_id, reason=error.reason, detail=str(error)))
                continue
            detections = _detect(loaded_detector(pack.detector, device), image, min_face)
            yaws: list[float | None] = [estimate_yaw(points) for points in _landmarks(detections)]
            suffix = None
            if aligned_face := _face_of_aligned_crop(image, detections):
                detections, yaw = aligned_face
                yaws = [yaw]
                suffix = format_suffix(path)
            if missing is not None and may_cut_a_face(missing, detections[:, BOX]):
                results.append(PhotoDetections(photo_id, reason=Reason.BROKEN_IMAGE, detail="it is cut off"))
                continue
            reason = None if len(detections) else Reason.NO_FACE
            results.append(PhotoDetections(photo_id, image.size, detections, yaws, suffix, reason=reason))
            if embed:
                yield from (_crop(pack, image, points) for points in _landmarks(detections))

    features = iter(_extract_features(pack, device, detect_and_crop()))
    return [replace(result, features=list(islice(features, len(result.detections)))) for result in results]


def decoder_crash_result(photo_id: int) -> PhotoDetections:
    return PhotoDetections(photo_id, reason=Reason.BROKEN_IMAGE, detail="it crashes the decoder")


def embed_faces(pack: Pack, device: str, photos: EmbedJob) -> list[tuple[int, FaceFeatures]]:
    """Return (face id, features) for faces that were detected earlier."""

    def crops() -> Iterator[_Crops]:
        for path, _, landmarks in photos:
            image = _decode_stored(path)
            yield from (_crop(pack, image, points) for points in landmarks)

    face_ids = [face_id for _, ids, _ in photos for face_id in ids]
    return list(zip(face_ids, _extract_features(pack, device, crops()), strict=True))


def check_pack_runs(pack: Pack, device: str) -> None:
    """Run both networks once, so that an unusable pack or GPU is reported before any work is done."""
    check_detector_runs(pack.detector, device)
    recogniser = Recogniser(pack.recogniser, device)
    with _reporting_failure(pack.recogniser.path):
        recogniser.embed(_BLANK, np.stack([ARCFACE_LANDMARKS] * 2))


def check_detector_runs(network: DetectorFile, device: str) -> None:
    detector = Detector(network, device)
    with _reporting_failure(network.path):
        detector.detect(_BLANK, 40)


@contextmanager
def _reporting_failure(network: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's errors have no narrower base class.
        raise WebfaceError(f"The pack is unusable: {network} fails to run: {error}") from error


def _decode_stored(path: Path) -> Image.Image:
    """Decode a photo that has been decoded before, so that a failure means damage to the store."""
    try:
        return decode(path)
    except BrokenImageError as error:
        raise WebfaceError(f"The stored photo {path} has been damaged: {error}.") from error


def _detect(detector: Detector, image: Image.Image, min_face: int) -> Floats:
    if image.size == (ARCFACE_SIZE, ARCFACE_SIZE):  # an aligned crop is upright, even if it scores low
        return detector.detect(image, min_face)
    return detect_in_any_orientation(detector, image, min_face)


def _face_of_aligned_crop(image: Image.Image, detections: Floats) -> tuple[Floats, float | None] | None:
    """Return the one detection (1, 15) and its yaw if the image is an aligned crop already, or else None.

    Detectors miss some faces in so tight a crop, so an image of that size with no detection counts as one.
    """
    if image.size != (ARCFACE_SIZE, ARCFACE_SIZE):
        return None
    if not len(detections):
        return ALIGNED_DETECTION[None], None
    for face, points in zip(detections, _landmarks(detections), strict=True):
        if is_aligned(points):
            return np.array([[*face[BOX], *ARCFACE_LANDMARKS.ravel(), face[SCORE]]]), estimate_yaw(points)
    return None


def _crop(pack: Pack, image: Image.Image, landmarks: Floats) -> _Crops:
    standard, preprocessing = arcface_crop(image, landmarks), pack.recogniser.preprocessing
    return standard, standard if preprocessing.takes_standard_crop else preprocessing.crop(image, landmarks)


def _extract_features(pack: Pack, device: str, crops: Iterable[_Crops]) -> list[FaceFeatures]:
    """Embed aligned crops in batches. They are read lazily, so only one whole photo is in memory at once."""
    features = []
    for batch in batched(crops, BATCH_SIZE):
        embeddings = loaded_recogniser(pack.recogniser, device).raw_embeddings([own for _, own in batch])
        for embedding, (crop, _) in zip(embeddings, batch, strict=True):
            norm = float(np.linalg.norm(embedding))
            features.append(FaceFeatures(l2_normalise(embedding), face_patch(crop), sharpness(crop), norm))
    return features


def _landmarks(detections: Floats) -> Floats:
    return detections[:, LANDMARKS].reshape(-1, 5, 2)
