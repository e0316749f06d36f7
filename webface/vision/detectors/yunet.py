"""YuNet, as libfacedetection.train exports it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from webface.util.arrays import Floats, Ints
from webface.vision.boxes import BOX, LANDMARKS, SCORE
from webface.vision.detectors.network import STRIDES, DetectorNetwork
from webface.vision.onnx_runtime import open_session, to_nchw


class YuNet(DetectorNetwork):
    OUTPUTS = tuple(f"{head}_{stride}" for head in ("cls", "obj", "bbox", "kps") for stride in STRIDES)

    def __init__(self, path: Path, device: str) -> None:
        self._session = open_session(path, device)
        if any(isinstance(side, int) for side in self._session.get_inputs()[0].shape[2:]):
            self._session = open_session(path, device, _with_free_input_size(path))
        self._input_name = self._session.get_inputs()[0].name

    def predict(self, image: Image.Image, min_score: float) -> Iterator[tuple[int, Ints, Floats]]:
        outputs = self._session.run(self.OUTPUTS, {self._input_name: to_nchw([image], "BGR")})
        for index, stride in enumerate(STRIDES):
            class_scores, objectness, boxes, landmarks = outputs[index :: len(STRIDES)]
            # The makers' score, for which they use the same threshold as SCRFD. OpenCV reports its root.
            scores = (class_scores * objectness).ravel()
            cells = (scores >= min_score).nonzero()[0]
            if not len(cells):
                continue
            centres, log_sizes = np.hsplit(boxes.reshape(-1, 4)[cells], 2)
            half_sizes = np.exp(log_sizes) / 2
            rows = np.empty((len(cells), 15))
            rows[:, BOX] = np.hstack([centres - half_sizes, centres + half_sizes])
            rows[:, LANDMARKS] = landmarks.reshape(-1, 10)[cells]
            rows[:, SCORE] = scores[cells]
            yield stride, cells, rows


def _with_free_input_size(path: Path) -> bytes:
    """Return the model without its declared sizes. It is fully convolutional, so no layer depends on them."""
    import onnx  # slow to import, and no other kind of network needs it in a worker

    model = onnx.load(path)
    _, _, height, width = model.graph.input[0].type.tensor_type.shape.dim
    height.dim_param, width.dim_param = "height", "width"
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    return bytes(model.SerializeToString())
