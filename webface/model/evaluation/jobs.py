"""What the pool's workers do with a benchmark's pictures: find the face, then embed it or frame it."""

import numpy as np
from PIL import Image, ImageOps

from webface.arrays import Floats, Pixels
from webface.errors import WebfaceError
from webface.frames import Frame
from webface.model.protocols.benchmark import Picture
from webface.vision.align import ALIGNED, ARCFACE_SIZE, loose_crop, loose_transform, move_points
from webface.vision.boxes import BOX, LANDMARKS
from webface.vision.framing import align
from webface.vision.images import BrokenImageError, decode
from webface.vision.jobs import loaded_detector, loaded_recogniser
from webface.vision.pack import Network

# Where a face is taken to be if none is found, as a detection with no score: where it is on average in LFW,
# in shares of the picture's size.
_CENTRE = np.array([0.31, 0.26, 0.69, 0.76, 0.42, 0.45, 0.58, 0.45, 0.5, 0.55, 0.43, 0.63, 0.57, 0.63, 0])


def locate(detector: Network, device: str, min_face: int, pictures: list[Picture]) -> Floats:
    """A detection (n, 15) in each picture: of the faces that cover its centre, the one nearest to it."""
    rows = []
    for picture in pictures:
        image = _view(picture)
        found, centre = loaded_detector(detector, device).detect(image, min_face), np.divide(image.size, 2)
        found = found[((found[:, 0:2] < centre) & (centre < found[:, 2:4])).all(axis=1)]
        if len(found):
            rows.append(found[np.linalg.norm(found[:, 0:2] + found[:, 2:4] - 2 * centre, axis=1).argmin()])
        else:
            rows.append(ALIGNED if picture.aligned else _CENTRE * np.resize(image.size, 15))
    return np.array(rows)


def embed(recogniser: Network, device: str, mirrored: bool, faces: list[tuple[Picture, Floats]]) -> Floats:
    """A pack's templates (n, d) of (picture, detection)."""
    templates = []
    for picture, detection in faces:
        image, landmarks = _view(picture), detection[LANDMARKS].reshape(5, 2)
        if mirrored:
            image, landmarks = (
                ImageOps.mirror(image),
                landmarks[[1, 0, 2, 4, 3]] * [-1, 1] + [image.width - 1, 0],
            )
        templates.append(loaded_recogniser(recogniser, device).embed(image, landmarks[None]))
    return np.concatenate(templates)


def put_in_frame(frame: Frame, faces: list[tuple[Picture, Floats]]) -> Pixels:
    """As a training face came to its frame: by way of the export's loose crop."""
    framed = []
    for picture, detection in faces:
        image, landmarks = _view(picture), detection[LANDMARKS].reshape(5, 2)
        if not (picture.aligned and frame.rows is None):
            box = detection[BOX]
            image, landmarks = loose_crop(image, box), move_points(landmarks, loose_transform(box))
        framed.append(align(image, landmarks, frame))
    return np.stack(framed)


def _view(picture: Picture) -> Image.Image:
    """The picture, with its face in the middle."""
    try:
        image = decode(picture.source)
    except BrokenImageError as error:
        raise WebfaceError(f"The image {picture.name} cannot be read: {error}.") from error
    if picture.aligned and image.size != (ARCFACE_SIZE, ARCFACE_SIZE):
        raise WebfaceError(
            f"The image {picture.name} is {image.width}×{image.height}, not an aligned 112×112."
        )
    return image if picture.box is None else loose_crop(image, np.array(picture.box))
