"""SCRFD, the detector of InsightFace's packs."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from webface.util.arrays import Floats, Ints
from webface.vision.boxes import BOX, LANDMARKS, SCORE
from webface.vision.detectors.network import STRIDES, DetectorNetwork
from webface.vision.onnx_runtime import open_session, to_nchw

_ANCHORS_PER_CELL = 2


class Scrfd(DetectorNetwork):
    OUTPUT_COUNT = 9  # scores, boxes and landmarks, at each stride

    def __init__(self, path: Path, device: str) -> None:
        self._session = open_session(path, device)
        self._input_name = self._session.get_inputs()[0].name

    def predict(self, image: Image.Image, min_score: float) -> Iterator[tuple[int, Ints, Floats]]:
        pixels = to_nchw([image])
        pixels -= 127.5
        pixels /= 128
        outputs = self._session.run(None, {self._input_name: pixels})
        for index, stride in enumerate(STRIDES):
            scores, boxes, landmarks = outputs[index :: len(STRIDES)]
            anchors = (scores.ravel() >= min_score).nonzero()[0]
            if not len(anchors):
                continue
            rows = np.empty((len(anchors), 15))
            rows[:, BOX] = boxes.reshape(-1, 4)[anchors]
            rows[:, :2] *= -1  # the network gives the distances to the left and top edges
            rows[:, LANDMARKS] = landmarks.reshape(-1, 10)[anchors]
            rows[:, SCORE] = scores.ravel()[anchors]
            yield stride, anchors // _ANCHORS_PER_CELL, rows
