"""Use a finished run as a pack: its own network, with the detector that found its training faces."""

from collections.abc import Iterator
from pathlib import Path

from webface.db.workspace import SETTINGS_FILE, from_setting
from webface.errors import WebfaceError
from webface.model.runs import DATASET_FILE, ONNX_FILE, Run, read_finished_run
from webface.settings import load_settings
from webface.util.files import sha256_of, write_atomic
from webface.vision.network_files import DetectorFile
from webface.vision.pack import ZOO_PACKS, Pack, locate_pack

_KEPT_DETECTORS = "detectors"  # a folder of the workspace


def open_run_pack(folder: Path, root: Path) -> Pack:
    """Open the run as a pack for the workspace `root`. PyTorch is not needed."""
    from webface.vision.pack_folder import open_trained_recogniser  # few commands need onnx

    run = read_finished_run(folder)
    if not (run.folder / ONNX_FILE).is_file():
        raise WebfaceError(f"The run in {run.folder} has lost its {ONNX_FILE}.")
    detector = training_detector(run, root)
    if detector is None:
        raise WebfaceError(
            f"The run {run.folder} needs the detector that found its training faces, which is in the pack "
            f"{run.read(DATASET_FILE)['pack']['name']}. Copy that detector's .onnx file, or another's, into "
            "the run's folder."
        )
    return Pack(run.folder.resolve().name, detector, open_trained_recogniser(run.folder / ONNX_FILE))


def training_detector(run: Run, root: Path) -> DetectorFile | None:
    """Return a detector that the user put in the run's folder, or else the one of its training faces.

    Another's landmarks would differ slightly from those that the network has learnt.
    """
    from webface.vision.pack_folder import onnx_files, open_detector

    if added := [path for path in onnx_files(run.folder) if path.name != ONNX_FILE]:
        return open_detector(added[0])
    trained_with = run.read(DATASET_FILE)["pack"]
    for folder in _likely_folders(run, root, trained_with["name"]):
        for path in onnx_files(folder):
            if sha256_of(path) == trained_with["detector"]:
                return open_detector(path)
    return None


def keep_detector(root: Path, detector: DetectorFile) -> None:
    """Copy a run's detector into the workspace, whose settings no longer name the pack that it came from."""
    (root / _KEPT_DETECTORS).mkdir(exist_ok=True)
    write_atomic(root / _KEPT_DETECTORS / f"{detector.sha256[:16]}.onnx", detector.path.read_bytes())


def _likely_folders(run: Run, root: Path, pack_name: str) -> Iterator[Path]:
    """Yield the detectors' folders of our workspace and of those around the run and its export; the zoo's."""
    for workspace in (root, run.folder.resolve().parent.parent, Path(run.export).parent):
        yield workspace / _KEPT_DETECTORS
        yield from_setting(workspace, load_settings(workspace / SETTINGS_FILE).pack)
    if pack_name in ZOO_PACKS:
        yield locate_pack(pack_name)
