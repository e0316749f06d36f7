"""BLUFR (Liao et al. 2014): ten trials over all of LFW, from its MATLAB configuration."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat

from webface.errors import WebfaceError
from webface.model.protocols.benchmark import Benchmark, Trial, Trials
from webface.model.protocols.lfw import people_in, picture

_PARTS = ("trainIndex", "testIndex", "galIndex", "probIndex")


def read_blufr(images: Path, path: Path) -> Benchmark:
    if not path.is_file():
        raise WebfaceError(f"There is no file {path}.")
    try:
        config = loadmat(path, appendmat=False)
        files = [str(cell.item()) for cell in config["imageList"].ravel()]
        people = config["labels"].reshape(len(files)).astype(np.int64)
        parts = [[cell.ravel().astype(np.int64) - 1 for cell in config[part].ravel()] for part in _PARTS]
        trials = [Trial(*places) for places in zip(*parts, strict=True)]
        if not all(0 <= places.min() <= places.max() < len(files) for part in parts for places in part):
            raise ValueError("an index lies outside its list of images")
    except Exception as error:  # SciPy's reader raises many kinds on other files.
        raise WebfaceError(
            f"{path} is not a BLUFR configuration such as blufr_lfw_config.mat: {error}"
        ) from error
    names = [file.rpartition("_")[0] for file in files]
    pictures = [picture(images, name, file, str(path)) for name, file in zip(names, files, strict=True)]
    return Benchmark("blufr", "BLUFR", pictures, Trials(people, trials), tuple(names), people_in(images))
