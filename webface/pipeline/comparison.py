"""The `compare` verb: train on several exports in the same way, and see which gives the better network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from webface.dataset.training_manifest import read_training_manifest
from webface.db.workspace import DEFAULT_WORKSPACE, SETTINGS_FILE
from webface.errors import WebfaceError
from webface.model import api
from webface.model.config import TrainOptions, make_config
from webface.model.evaluation.comparison import Comparison
from webface.model.evaluation.comparison_report import write_comparison
from webface.model.evaluation.results import NetworkResult, score_network
from webface.model.evaluation.results_folder import default_folder, inputs_sha256, require_results_folder
from webface.model.protocols.selection import read_benchmarks
from webface.pipeline.evaluation import Location, open_network, unique_names
from webface.pipeline.read_only import finish_erasing
from webface.settings import Device, load_settings
from webface.util.console import log
from webface.util.tracked_inputs import require_outside_inputs


def compare(
    exports: Sequence[Location],
    workspace: Location = DEFAULT_WORKSPACE,
    *,
    seeds: int = 3,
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
    **options: Unpack[TrainOptions],
) -> Comparison:
    """Train on each export with the same steps and seeds, score the runs, and write the comparison.

    The same call resumes, since it finds its runs in the workspace. The other keywords are `evaluate`'s.

    Args:
        exports: Two or more. Each later one is compared with the first. One that is named again gets the
            next seeds, which shows how much runs differ by chance.
        workspace: The workspace that holds the runs, the cache and the results.
        seeds: The number of runs on each export.
        out: The folder for the results, if not in the workspace's comparisons/.
        options: Those of `train`. `seed` is the first seed.
    """
    if isinstance(exports, str | Path) or len(exports) < 2:
        raise WebfaceError("Name at least two exports to compare.")
    if seeds < 2:
        raise WebfaceError(f"--seeds must be 2 or more, not {seeds}: one run cannot show a seed's luck.")
    api.require_torch()
    from webface.model.training.equal_budget import equal_budget

    # Everything is checked before the slow part.
    root = Path(workspace)
    finish_erasing(root)
    settings = load_settings(root / SETTINGS_FILE).changed({"device": device} if device else {})
    manifests = [read_training_manifest(Path(export).expanduser()) for export in exports]
    options = equal_budget(manifests, options)
    config = make_config(options, len(manifests[0].files))
    arms = _name_and_seed([manifest.folder.resolve() for manifest in manifests], config.seed, seeds)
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
    sha256 = inputs_sha256([[manifest.sha256 for manifest in manifests], config, seeds, mirror], benchmarks)
    folder = Path(out).expanduser() if out else default_folder(root / "comparisons", list(arms), sha256)
    require_results_folder(folder)
    require_outside_inputs(root, folder)

    runs: dict[str, list[NetworkResult]] = {name: [] for name in arms}
    for repeat in range(seeds):
        for name, (export, first_seed) in arms.items():
            options["seed"] = first_seed + repeat
            number = 1 + sum(map(len, runs.values()))
            log(f"Run {number} of {seeds * len(arms)}: {name}, seed {options['seed']}")
            run = api.train(export, root, device=settings.device, log_epochs=False, **options)
            if run is None or run.precision is None:
                raise WebfaceError("`compare` runs in one process, and not under torchrun.")
            options["precision"] = run.precision  # the first run's choice holds for all
            # Each run is scored at once, so that a benchmark's broken image is found early.
            network = open_network(run.folder.name, run.folder, root, settings, pack)
            runs[name].append(score_network(network, benchmarks, mirror))
    comparison = Comparison(runs, folder, sha256)
    write_comparison(comparison)
    return comparison


def _name_and_seed(exports: list[Path], first_seed: int, seeds: int) -> dict[str, tuple[Path, int]]:
    """Return each export and its first seed, under a name of its own."""
    distinct = list(dict.fromkeys(exports))
    names = dict(zip(distinct, unique_names(distinct), strict=True))
    arms = {}
    for position, export in enumerate(exports):
        repeats = exports[:position].count(export)
        name = f"{names[export]} ({repeats + 1})" if repeats else names[export]
        arms[name] = export, first_seed + repeats * seeds
    return arms
