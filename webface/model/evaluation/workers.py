"""What the pool's workers do with benchmark images: detect the face, then embed it or align it."""

import numpy as np
from PIL import Image, ImageOps

from webface.errors import WebfaceError
from webface.model.protocols.benchmark import BenchmarkImage
from webface.util.arrays import Floats, Pixels
from webface.vision.alignment import (
    ALIGNED_DETECTION,
    ARCFACE_SIZE,
    align,
    loose_crop,
    loose_transform,
    transform_points,
)
from webface.vision.boxes import BOX, LANDMARKS
from webface.vision.crop_specs import CropSpec
from webface.vision.images import BrokenImageError, decode
from webface.vision.network_files import DetectorFile, RecogniserFile
from webface.vision.worker import loaded_detector, loaded_recogniser

DetectedImage = tuple[BenchmarkImage, Floats]  # with its detection (15,): box, landmarks and score

# LFW's mean detection, in fractions of the image's size and with a score of 0. Used where no face is found.
_MEAN_DETECTION = np.array(
    [0.31, 0.26, 0.69, 0.76, 0.42, 0.45, 0.58, 0.45, 0.5, 0.55, 0.43, 0.63, 0.57, 0.63, 0]
)
_MIRRORED_LANDMARKS = [1, 0, 2, 4, 3]  # the eyes swap, and so do the corners of the mouth


def detect_central_faces(
    detector: DetectorFile, device: str, min_face: int, images: list[BenchmarkImage]
) -> Floats:
    """Return one detection per image, (n, 15): of the faces that cover its centre, the most central."""
    detections = []
    for image in images:
        photo = _load(image)
        centre = np.divide(photo.size, 2)
        faces = loaded_detector(detector, device).detect(photo, min_face)
        faces = faces[((faces[:, 0:2] < centre) & (centre < faces[:, 2:4])).all(axis=1)]
        if len(faces):
            distances = np.linalg.norm(faces[:, 0:2] + faces[:, 2:4] - 2 * centre, axis=1)
            detections.append(faces[distances.argmin()])
        elif image.aligned:
            detections.append(ALIGNED_DETECTION)
        else:
            detections.append(_MEAN_DETECTION * np.resize(photo.size, 15))
    return np.array(detections)


def embed_faces(
    recogniser: RecogniserFile, device: str, mirrored: bool, faces: list[DetectedImage]
) -> Floats:
    """Return a pack's embeddings (n, d) of the faces, or of their mirror images."""
    embeddings = []
    for image, detection in faces:
        photo = _load(image)
        landmarks = detection[LANDMARKS].reshape(5, 2)
        if mirrored:
            photo = ImageOps.mirror(photo)
            landmarks = landmarks[_MIRRORED_LANDMARKS] * [-1, 1] + [photo.width - 1, 0]
        embeddings.append(loaded_recogniser(recogniser, device).embed(photo, landmarks[None]))
    return np.concatenate(embeddings)


def align_faces(crop_spec: CropSpec, faces: list[DetectedImage]) -> Pixels:
    """Return the faces (n, height, width, channels), aligned as training faces are: from the loose crop."""
    aligned = []
    for image, detection in faces:
        photo = _load(image)
        landmarks = detection[LANDMARKS].reshape(5, 2)
        if not (image.aligned and crop_spec.rows is None):  # unless it is this very crop already
            photo = loose_crop(photo, detection[BOX])
            landmarks = transform_points(landmarks, loose_transform(detection[BOX]))
        aligned.append(align(photo, landmarks, crop_spec))
    return np.stack(aligned)


def _load(image: BenchmarkImage) -> Image.Image:
    """Decode the image. If it has a box, crop around that, so that the face is in the centre."""
    try:
        photo = decode(image.source)
    except BrokenImageError as error:
        raise WebfaceError(f"The image {image.name} cannot be read: {error}.") from error
    if image.aligned and photo.size != (ARCFACE_SIZE, ARCFACE_SIZE):
        raise WebfaceError(f"The image {image.name} is {photo.width}×{photo.height}, not an aligned 112×112.")
    return photo if image.box is None else loose_crop(photo, np.array(image.box))
