"""Choose the detector and the recogniser among a folder's ONNX files, and work out how to feed them."""

import hashlib
import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from webface.errors import WebfaceError
from webface.util.files import sha256_of
from webface.vision.crop_specs import GREY_40, GREY_100, arcface_spec
from webface.vision.detectors.scrfd import Scrfd
from webface.vision.network_files import DetectorFile, RecogniserFile
from webface.vision.onnx_inspection import Graph, inspect_network
from webface.vision.pack_config import CONFIG_FILE, PackConfig, read_pack_config
from webface.vision.preprocessing import Preprocessing

_REQUIREMENTS = {
    "detector": "YuNet, or an SCRFD-style network with five landmarks and a free input size",
    "recogniser": "a network from face crops to embeddings",
}
# InsightFace takes any network with these inputs for one of age and gender, or of landmarks.
_RESERVED_INPUTS = ([3, 96, 96], [3, 192, 192])
_TWO_POINT_CROPS = {spec.shape: spec for spec in (GREY_100, GREY_40)}


class PackFolder:
    """A folder of ONNX files, and perhaps a pack.toml. No network is loaded here."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise WebfaceError(f"The pack {folder} is not a folder.")
        self._folder = folder
        self._config = read_pack_config(folder)

    def detector(self) -> DetectorFile:
        if self._config.detector is not None:
            return open_detector(self._named_file(self._config.detector))
        candidates = [graph for graph in self._graphs if graph.detector_kind]
        conventional = [graph for graph in candidates if graph.detector_kind is Scrfd]
        return _detector_file(self._choose("detector", candidates, conventional))

    def recogniser(self) -> RecogniserFile:
        manifest = self._folder / "manifest.json"
        if self._config.mean is None and manifest.exists() and b'"preprocessing"' in manifest.read_bytes():
            raise WebfaceError(
                f"The pack is unusable: {manifest} asks for preprocessing of its own. "
                f"Give its mean and std in {CONFIG_FILE}."
            )
        if self._config.recogniser is not None:
            return _recogniser_file(inspect_network(self._named_file(self._config.recogniser)), self._config)
        candidates = [
            graph
            for graph in self._graphs
            if graph.can_embed and graph.input_shape[1:] not in _RESERVED_INPUTS
        ]
        conventional = [graph for graph in candidates if graph.is_insightface_recogniser]
        return _recogniser_file(self._choose("recogniser", candidates, conventional), self._config)

    @cached_property
    def _graphs(self) -> list[Graph]:
        return [inspect_network(path) for path in onnx_files(self._folder)]

    def _named_file(self, name: str) -> Path:
        path = self._folder / Path(name).expanduser()
        if not path.is_file():
            raise WebfaceError(f"{self._folder / CONFIG_FILE} names '{name}', but there is no file {path}.")
        return path

    def _choose(self, role: str, candidates: list[Graph], conventional: list[Graph]) -> Graph:
        """Return the only candidate. With no pack.toml, return the one that InsightFace would, if any."""
        if conventional and self._config == PackConfig():
            return conventional[0]
        if len(candidates) == 1:
            return candidates[0]
        advice = f'name it in {CONFIG_FILE}, as {role} = "FILE"'
        if candidates:
            files = ", ".join(graph.path.relative_to(self._folder).as_posix() for graph in candidates)
            raise WebfaceError(f"The {role} of the pack {self._folder} could be any of {files}: {advice}.")
        problem = f"The pack {self._folder} has no {role}: it needs an .onnx file of {_REQUIREMENTS[role]}."
        if role == "recogniser" and any(graph.can_embed for graph in self._graphs):
            problem += f" If it takes 96×96 or 192×192 crops, {advice}."
        raise WebfaceError(problem)


def onnx_files(folder: Path) -> list[Path]:
    return sorted(folder.rglob("[!.]*.onnx"))


def open_detector(path: Path) -> DetectorFile:
    return _detector_file(inspect_network(path))


def open_recogniser(path: Path) -> RecogniserFile:
    """Open one ONNX file. A pack.toml beside it applies, unless that names another recogniser."""
    config = read_pack_config(path.parent)
    if config.recogniser and (path.parent / config.recogniser).resolve() != path.resolve():
        config = PackConfig()
    return _recogniser_file(inspect_network(path), config)


def open_trained_recogniser(path: Path) -> RecogniserFile:
    """Open a run's ONNX file, to be shown faces exactly as in training."""
    graph = inspect_network(path)
    default = _default_preprocessing(graph)
    return _hashed(graph, _as_in_training(default), default)


def _detector_file(graph: Graph) -> DetectorFile:
    if graph.detector_kind is None:
        raise WebfaceError(f"{graph.path} is no detector: it must be {_REQUIREMENTS['detector']}.")
    return DetectorFile(graph.path.resolve(), sha256_of(graph.path), graph.detector_kind)


def _recogniser_file(graph: Graph, config: PackConfig) -> RecogniserFile:
    default = _default_preprocessing(graph)
    return _hashed(graph, config.applied_to(default, graph), default)


def _default_preprocessing(graph: Graph) -> Preprocessing:
    """Return all that the graph tells. A side that it leaves free is 0."""
    if not graph.can_embed or graph.image_shape is None:
        raise WebfaceError(f"{graph.path} is no recogniser: it must be {_REQUIREMENTS['recogniser']}.")
    spec = arcface_spec(*graph.image_shape)
    order = "L" if spec.channels == 1 else "RGB"
    default = Preprocessing(spec, channel_order=order, channels_last=graph.channels_last)
    if graph.is_from_a_run and spec.shape in _TWO_POINT_CROPS:  # ArcFace's alignment would not suit it
        return _as_in_training(replace(default, crop_spec=_TWO_POINT_CROPS[spec.shape]))
    return replace(default, mean=(0.0,), std=(1.0,)) if graph.scales_input else default


def _as_in_training(default: Preprocessing) -> Preprocessing:
    return replace(default, anti_aliased=True, mean=(127.5,), std=(128.0,))


def _hashed(graph: Graph, used: Preprocessing, default: Preprocessing) -> RecogniserFile:
    """Hash the file, and any preprocessing that does not follow from it, since embeddings depend on both."""
    sha256 = sha256_of(graph.path)
    if used != default:
        values = [sha256, used.crop_spec.shape, used.anti_aliased, used.channel_order, used.mean, used.std]
        sha256 = hashlib.sha256(json.dumps(values).encode()).hexdigest()
    return RecogniserFile(graph.path.resolve(), sha256, used)
