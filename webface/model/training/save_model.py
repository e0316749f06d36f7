"""Write a finished run's model files: the weights, the ONNX model, and the scoring of schemes B and C."""

import logging
import warnings
from pathlib import Path

import numpy as np
import torch

from webface.model.devices import infer
from webface.model.networks.batch_norm import fold_batch_norm
from webface.model.networks.encoder import Encoder, Fusion
from webface.model.runs import ONNX_FILE, SCORING_FILE, WEIGHTS_FILE
from webface.model.scoring.pca import Pca
from webface.model.scoring.schemes import ScoringModel
from webface.model.weights import save_state
from webface.util.arrays import Floats, Ints, Pixels
from webface.util.console import progress_bar
from webface.util.files import write_atomic

_MAX_FACES = 100_000  # with more, PCA and Joint Bayesian gain little and need more memory
_BATCH_SIZE = 256


def save_model(
    folder: Path, encoder: Encoder, pixels: Pixels, people: Ints, device: torch.device, precision: str
) -> None:
    """Fold the encoder's batch normalisation in place, fit the scoring on these faces, and write the files.

    `pixels` is (n, height, width, channels), and `people` (n,) has each face's person, or -1 to leave it out.
    """
    fold_batch_norm(encoder.eval())
    last_person = np.searchsorted(np.bincount(people[people >= 0]).cumsum(), _MAX_FACES)
    sample = np.flatnonzero((people >= 0) & (people <= last_person))
    unit_heads = np.empty((len(sample), sum(encoder.heads.values())), np.float32)
    with progress_bar("Fit the scoring", len(sample)) as bar:
        for start in range(0, len(sample), _BATCH_SIZE):
            batch = sample[start : start + _BATCH_SIZE]
            unit_heads[start : start + _BATCH_SIZE] = infer(
                device, precision, encoder.unit_heads, pixels[batch]
            )
            bar.advance(len(batch))
    encoder.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    if encoder.fusion is not None:
        _fit_fusion(encoder.fusion, unit_heads)
    embeddings = encoder.embedding(torch.from_numpy(unit_heads)).numpy()
    ScoringModel.fit(embeddings, people[sample]).save(folder / SCORING_FILE)
    save_state(folder / WEIGHTS_FILE, encoder.state_dict())
    write_atomic(folder / ONNX_FILE, _export_onnx(encoder))


def _fit_fusion(fusion: Fusion, unit_heads: Floats) -> None:
    """Set each of the fusion's projections to the PCA of its own network's heads."""
    by_network = np.hsplit(unit_heads, len(fusion.projections))
    for projection, features in zip(fusion.projections, by_network, strict=True):
        assert isinstance(projection, torch.nn.Linear)
        pca = Pca.fit(features, projection.out_features)
        projection.weight.copy_(torch.tensor(pca.axes.T.copy()))
        projection.bias.copy_(torch.tensor(-pca.mean @ pca.axes))


def _export_onnx(encoder: Encoder) -> bytes:
    """Return the encoder as an ONNX model for any batch size. The manual documents its input and output."""
    crop_spec = encoder.crop_spec
    example = torch.zeros(2, crop_spec.channels, crop_spec.height, crop_spec.width)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns of optional packages that are missing
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            encoder,
            (example,),
            input_names=["pixels"],
            output_names=["template"],
            dynamic_shapes=({0: "faces"},),
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, which would reveal local paths
    return bytes(model.SerializeToString())
