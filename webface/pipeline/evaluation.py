"""The `evaluate` verb: find the networks that the user names, and score them on benchmarks."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from webface.db.workspace import DEFAULT_WORKSPACE, SETTINGS_FILE, from_setting
from webface.errors import WebfaceError
from webface.model.api import require_torch
from webface.model.evaluation.embedders import MIN_FACE, Embedder, FaceLocator, PackEmbedder
from webface.model.evaluation.report import write_report
from webface.model.evaluation.results import Evaluation, score_network
from webface.model.evaluation.results_folder import default_folder, inputs_sha256, require_results_folder
from webface.model.protocols.selection import read_benchmarks
from webface.model.runs import DATASET_FILE, ONNX_FILE, Run, is_run, read_finished_run
from webface.pipeline.read_only import finish_erasing
from webface.pipeline.run_pack import open_run_pack, training_detector
from webface.settings import Device, Settings, load_settings
from webface.util.console import log
from webface.util.files import make_private
from webface.util.tracked_inputs import require_outside_inputs
from webface.vision.network_files import DetectorFile
from webface.vision.onnx_runtime import choose_device
from webface.vision.pack import ZOO_PACKS, Pack, locate_pack, open_pack
from webface.vision.pack_folder import PackFolder, open_detector, open_recogniser, open_trained_recogniser
from webface.vision.worker import check_detector_runs, check_pack_runs

Location = str | Path  # a path, or a pack's name


def evaluate(
    networks: Location | Sequence[Location],
    workspace: Location = DEFAULT_WORKSPACE,
    *,
    lfw: Location | None = None,
    pairs: Location | None = None,
    blufr: Location | None = None,
    ytf: Location | None = None,
    ytf_splits: Location | None = None,
    bins: Sequence[Location] = (),
    held_out: Location | None = None,
    folders: Location | None = None,
    group_by: str | None = None,
    mirror: bool = False,
    pack: Location | None = None,
    device: Device | None = None,
    out: Location | None = None,
) -> Evaluation:
    """Score trained runs, packs or ONNX files on benchmarks, write the report, and return the results.

    With no benchmark named, they are scored on LFW, which is downloaded.

    Args:
        networks: Runs' folders, packs' folders or names, or recognisers' .onnx files. Each later one is
            compared with the first.
        workspace: The workspace that holds the settings, the cache and the results.
        lfw: LFW's folder, or the folder of your own pairs' images.
        pairs: A list in the format of LFW's pairs.txt, or with lines of `path path 0|1`.
        blufr: blufr_lfw_config.mat, to run BLUFR too.
        ytf: The folder of YouTube Faces, which holds frame_images_DB and splits.txt.
        ytf_splits: Its splits.txt, if that is elsewhere.
        bins: Verification sets in InsightFace's .bin format.
        held_out: An export that has its own verification set.
        folders: A folder per person, or an export, whose test split is scored over all pairs.
        group_by: A column, for each of whose values the error rates are given.
        mirror: Also score with each face's embedding averaged with its mirror image's.
        pack: The pack whose detector finds the faces for a run, if that has moved, or for an .onnx file.
        device: "cpu", "cuda" or "auto", if not the workspace's setting.
        out: The folder for the results, if not in the workspace's evaluations/.
    """
    root = Path(workspace)
    locations = [networks] if isinstance(networks, str | Path) else list(networks)
    finish_erasing(root)
    settings = load_settings(root / SETTINGS_FILE).changed({"device": device} if device else {})
    names = unique_names(locations)
    # Everything is checked before the slow part.
    out = Path(out).expanduser() if out else None
    if out:
        require_results_folder(out)
        require_outside_inputs(root, out)
    candidates = [
        open_network(name, location, root, settings, pack)
        for name, location in zip(names, locations, strict=True)
    ]
    benchmarks = read_benchmarks(
        lfw=lfw,
        pairs=pairs,
        blufr=blufr,
        ytf=ytf,
        ytf_splits=ytf_splits,
        bins=bins,
        held_out=held_out,
        folders=folders,
        group_by=group_by,
    )
    paths = [str(Path(location).expanduser().resolve()) for location in locations]
    sha256 = inputs_sha256([paths, mirror, pack and str(pack)], benchmarks)
    folder = out or default_folder(root / "evaluations", names, sha256)
    require_outside_inputs(root, folder)
    make_private(root)
    results = [score_network(candidate, benchmarks, mirror) for candidate in candidates]
    evaluation = Evaluation(results, folder, sha256)
    write_report(evaluation)
    return evaluation


def open_network(
    name: str, location: Location, root: Path, settings: Settings, pack: Location | None
) -> Embedder:
    """Open a run, a pack or an ONNX file for scoring."""
    path = Path(location).expanduser()
    if is_run(path):
        return _run_embedder(name, read_finished_run(path), root, settings, pack)
    min_face = MIN_FACE
    if path.name == ONNX_FILE and path.is_file() and is_run(path.parent):
        run = read_finished_run(path.parent)
        networks = Pack(name, _run_detector(run, root, pack), open_trained_recogniser(path))
        min_face = _min_face(run)
    elif path.suffix == ".onnx" and path.is_file():
        recogniser = open_recogniser(path)
        detector = _open_detector(_located(pack) if pack else _workspace_pack(root, settings), root)
        networks = Pack(name, detector, recogniser)
    elif (path / SETTINGS_FILE).exists() and not any(path.glob("*.onnx")):
        raise WebfaceError(f"{location} is a workspace. Name a run in {path / 'runs'}, or a pack.")
    elif str(location) in ZOO_PACKS or any(path.glob("**/*.onnx")):
        networks = open_pack(_located(location))
    else:
        raise WebfaceError(f"{location} is neither a run's folder nor a pack, nor an .onnx file.")
    device = choose_device(settings.device)
    check_pack_runs(networks, device)
    locator = FaceLocator(networks.detector, device, settings.workers, root / "cache", min_face)
    return PackEmbedder(name, networks.recogniser, locator)


def _run_embedder(name: str, run: Run, root: Path, settings: Settings, pack: Location | None) -> Embedder:
    require_torch()
    from webface.model.evaluation.run_embedder import RunEmbedder

    detector = _run_detector(run, root, pack)
    # PyTorch may have a GPU that ONNX Runtime lacks, and the detector does not need one.
    device = choose_device("cpu" if settings.device == "cpu" else "auto")
    check_detector_runs(detector, device)
    locator = FaceLocator(detector, device, settings.workers, root / "cache", _min_face(run))
    return RunEmbedder(name, run, locator, settings.device)


def _min_face(run: Run) -> int:
    return min(int(run.read(DATASET_FILE)["settings"]["min_face"]), MIN_FACE)


def _run_detector(run: Run, root: Path, pack: Location | None) -> DetectorFile:
    """Return the detector of `pack`, or else the one that found the run's training faces."""
    trained_with = run.read(DATASET_FILE)["pack"]
    detector = _open_detector(_located(pack), root) if pack else training_detector(run, root)
    if detector is None:
        raise WebfaceError(
            f"The run {run.folder} must be scored with the detector that found its training faces. "
            f"Give its pack, {trained_with['name']}, with --pack, or its workspace with -w."
        )
    if detector.sha256 != trained_with["detector"]:
        log(f"Warning: {detector.path} did not find {run.folder}'s training faces, so its scores may be low.")
    return detector


def _open_detector(location: Path, root: Path) -> DetectorFile:
    """Open the detector of a pack or of a run, or a detector's own file."""
    if location.is_file():
        return open_detector(location)
    return open_run_pack(location, root).detector if is_run(location) else PackFolder(location).detector()


def _workspace_pack(root: Path, settings: Settings) -> Path:
    folder = from_setting(root, settings.pack)
    return locate_pack(settings.pack) if settings.pack in ZOO_PACKS and not folder.exists() else folder


def _located(location: Location) -> Path:
    """Return the path that the user gave, or the folder of the pack that they named."""
    path = Path(location).expanduser()
    return locate_pack(path if path.exists() or path.name != str(location) else str(location))


def unique_names(locations: Sequence[Location]) -> list[str]:
    """Return each folder's name, with as many of its parents as it takes to tell them all apart."""
    paths = [Path(location).expanduser().resolve() for location in locations]
    if not paths or len(set(paths)) < len(paths):
        raise WebfaceError("Name at least one run or pack to evaluate, and each only once.")
    depth = 1
    while max(Counter(names := ["/".join(path.parts[-depth:]) for path in paths]).values()) > 1:
        depth += 1
    return names
