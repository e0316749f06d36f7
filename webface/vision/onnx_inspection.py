"""Tell what an ONNX file holds from its graph's inputs and outputs, without running it."""

import re
from dataclasses import dataclass
from math import prod
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from webface.errors import WebfaceError
from webface.vision.detectors.network import DetectorNetwork
from webface.vision.detectors.scrfd import Scrfd
from webface.vision.detectors.yunet import YuNet

_MIN_EMBEDDING = 32  # fewer numbers are attributes, such as age and gender
_LANDMARK_OUTPUTS = (212, 3309)  # the widths of InsightFace's 2d106det and 1k3d68


@dataclass(frozen=True)
class Graph:
    """What a network takes and gives. In a shape, a dimension that the graph leaves free is 0."""

    path: Path
    inputs: dict[str, list[int]]  # each one's shape, by its name
    outputs: dict[str, list[int]]
    scales_input: bool  # it takes pixels of 0-255, and scales them itself

    @property
    def input_shape(self) -> list[int]:
        return next(iter(self.inputs.values()), [])

    @property
    def channels_last(self) -> bool:
        return self.input_shape[1] not in (1, 3)

    @property
    def image_shape(self) -> tuple[int, int, int] | None:
        """The input's (height, width, channels), or None if it is not one batch of images."""
        if len(self.inputs) != 1 or len(self.input_shape) != 4:
            return None
        _, first, second, third = self.input_shape
        shape = (first, second, third) if self.channels_last else (second, third, first)
        return shape if shape[2] in (1, 3) else None

    @property
    def detector_kind(self) -> type[DetectorNetwork] | None:
        if len(self.input_shape) != 4:
            return None
        if len(self.outputs) == Scrfd.OUTPUT_COUNT and not any(self.input_shape[2:]):
            return Scrfd
        return YuNet if set(self.outputs) == set(YuNet.OUTPUTS) else None

    @property
    def is_insightface_recogniser(self) -> bool:
        return self.input_shape[1:] == [3, 112, 112] and len(self.outputs) == 1

    @property
    def can_embed(self) -> bool:
        """Whether it maps an image to a vector that may be an embedding. Some give the vector's norm too."""
        if self.is_insightface_recogniser:
            return True
        if self.image_shape is None or len(self.outputs) not in (1, 2):
            return False
        sides = next(iter(self.outputs.values()))[1:]
        if not sides or 0 in sides:
            return len(sides) <= 1
        return prod(sides) == max(sides) >= _MIN_EMBEDDING and max(sides) not in _LANDMARK_OUTPUTS

    @property
    def is_from_a_run(self) -> bool:
        """Whether `webface train` wrote it."""
        return (*self.inputs, *self.outputs) == ("pixels", "template")


def inspect_network(path: Path) -> Graph:
    try:
        graph = onnx.load(path, load_external_data=False).graph
    except DecodeError as error:
        raise WebfaceError(f"The pack is unusable: {path} is not an ONNX model.") from error
    weights = {tensor.name for tensor in graph.initializer}  # older files list these as inputs too
    inputs = {value.name: _shape(value) for value in graph.input if value.name not in weights}
    return Graph(path, inputs, {value.name: _shape(value) for value in graph.output}, _scales_input(graph))


def _shape(value: onnx.ValueInfoProto) -> list[int]:
    return [max(dim.dim_value, 0) for dim in value.type.tensor_type.shape.dim]


def _scales_input(graph: onnx.GraphProto) -> bool:
    """Look for a Sub and a Mul in the first eight nodes' names, as InsightFace does and packs expect."""
    names = [node.name for node in graph.node[:8]]
    return all(any(re.match(step, name) for name in names) for step in ("Sub|_minus", "Mul|_mul"))
