"""The commands that train and score networks. Each passes its options on by name, from the context."""

from pathlib import Path
from typing import Annotated, Any

import typer

from webface.cli import options as o
from webface.cli.display import show_comparison, show_evaluation, show_run
from webface.model import KEPT_EPOCHS, MODELS, PRECISIONS, RECIPES

# Training
Model = Annotated[str | None, o.option("The network. Default: yi2014.", "|".join(MODELS))]
Loss = Annotated[
    str | None, o.option("softmax or a-softmax for ni2020 and lenet5; arcface or cosface for arcface.", "L")
]
Depth = Annotated[int | None, o.option("Of arcface's iResNet.", "18|50")]
Recipe = Annotated[
    str | None, o.option("Default: quick. The paper's needs a large dataset.", "|".join(RECIPES))
]
Epochs = Annotated[int | None, o.option("Default: the recipe's. 0 saves the untrained network.", "N")]
Steps = Annotated[int | None, o.option("Default: one pass over the faces.", "N")]
BatchSize = Annotated[int | None, o.option("Faces per step, over all ranks. Default: the recipe's.", "N")]
LearningRate = Annotated[float | None, o.option("The highest learning rate. Default: the recipe's.", "RATE")]
Init = Annotated[Path | None, o.option("Start from this run's network.", "RUN")]
Precision = Annotated[str | None, o.option("Default: the faster one here.", "|".join(PRECISIONS))]

# Benchmarks
Lfw = Annotated[
    Path | None, o.option("LFW's folder, or that of your own pairs. Default: download LFW.", "DIR")
]
Pairs = Annotated[
    Path | None, o.option("LFW's pairs.txt, or lines of 'path path 0|1'. Default: LFW's.", "FILE")
]
Blufr = Annotated[Path | None, o.option("Also run BLUFR, from blufr_lfw_config.mat.", "FILE")]
Ytf = Annotated[Path | None, o.option("YouTube Faces: holds frame_images_DB and splits.txt.", "DIR")]
YtfSplits = Annotated[Path | None, o.option("Its splits.txt, if that is elsewhere.", "FILE")]
Bins = Annotated[
    list[Path] | None,
    typer.Option("--bin", metavar="FILE", help="A set in InsightFace's format. It can be repeated."),
]
HeldOut = Annotated[Path | None, o.option("An export's own verification set.", "EXPORT")]
Folders = Annotated[
    Path | None, o.option("All pairs of a folder per person, or of an export's test split.", "DIR")
]
GroupBy = Annotated[str | None, o.option("Give each group's error rates at one threshold.", "COLUMN")]
Mirror = Annotated[bool, typer.Option("--mirror", help="Also score with mirror images averaged in.")]
Pack = Annotated[
    str | None, o.option("The pack that finds the faces for an .onnx file, or for a moved run.", "P")
]
Results = Annotated[Path | None, o.option("For the results, if not in the workspace.", "DIR")]


def train(
    context: typer.Context,
    export: Annotated[Path, typer.Argument(metavar="EXPORT", help="The folder that `build` exported.")],
    workspace: o.Workspace = o.WORK,
    out: Annotated[Path | None, o.option("The run's folder, if not in the workspace's runs/.", "RUN")] = None,
    model: Model = None,
    loss: Loss = None,
    depth: Depth = None,
    recipe: Recipe = None,
    epochs: Epochs = None,
    steps_per_epoch: Steps = None,
    batch_size: BatchSize = None,
    lr: LearningRate = None,
    seed: Annotated[int | None, o.option("Default: 0.", "N")] = None,
    keep: Annotated[
        str | None,
        o.option("The epoch to keep. Default: the best on held-out people.", "|".join(KEPT_EPOCHS)),
    ] = None,
    init: Init = None,
    precision: Precision = None,
    device: o.Device = None,
) -> None:
    """Train a reference network on an export. The same command resumes a run that was stopped."""
    # This bypasses the pipeline, whose libraries a GPU node need not have.
    from webface.db.blocklist_file import is_enforced
    from webface.model import api

    if not is_enforced(workspace):
        from webface.pipeline.read_only import finish_erasing

        finish_erasing(workspace)
    if run := api.train(**_given(context)):
        show_run(run)


def evaluate(
    context: typer.Context,
    networks: Annotated[
        list[str], typer.Argument(metavar="RUN_OR_PACK...", help="Several are compared with the first.")
    ],
    workspace: o.Workspace = o.WORK,
    lfw: Lfw = None,
    pairs: Pairs = None,
    blufr: Blufr = None,
    ytf: Ytf = None,
    ytf_splits: YtfSplits = None,
    bins: Bins = None,
    held_out: HeldOut = None,
    folders: Folders = None,
    group_by: GroupBy = None,
    mirror: Mirror = False,
    pack: Pack = None,
    device: o.Device = None,
    out: Results = None,
    as_json: o.Json = False,
) -> None:
    """Score runs, packs or .onnx files on LFW and other benchmarks, beside the papers' figures."""
    from webface import pipeline

    show_evaluation(pipeline.evaluate(**_given(context)), as_json)


def compare(
    context: typer.Context,
    exports: Annotated[
        list[Path], typer.Argument(metavar="EXPORT EXPORT...", help="Each is compared with the first.")
    ],
    workspace: o.Workspace = o.WORK,
    seeds: Annotated[int, typer.Option(metavar="N", help="The number of runs on each export.")] = 3,
    seed: Annotated[int | None, o.option("The first seed. Default: 0.", "N")] = None,
    model: Model = None,
    loss: Loss = None,
    depth: Depth = None,
    recipe: Recipe = None,
    epochs: Epochs = None,
    steps_per_epoch: Annotated[
        int | None, o.option("Default: one pass over the largest export.", "N")
    ] = None,
    batch_size: BatchSize = None,
    lr: LearningRate = None,
    init: Init = None,
    precision: Precision = None,
    lfw: Lfw = None,
    pairs: Pairs = None,
    blufr: Blufr = None,
    ytf: Ytf = None,
    ytf_splits: YtfSplits = None,
    bins: Bins = None,
    held_out: HeldOut = None,
    folders: Folders = None,
    group_by: GroupBy = None,
    mirror: Mirror = False,
    pack: Pack = None,
    device: o.Device = None,
    out: Results = None,
    as_json: o.Json = False,
) -> None:
    """Train on each export with the same steps and seeds, and show which gives the better network."""
    from webface import pipeline

    show_comparison(pipeline.compare(**_given(context)), as_json)


def _given(context: typer.Context) -> dict[str, Any]:
    """Return the arguments that have a value, as keywords for the Python function of the same name."""
    return {name: value for name, value in context.params.items() if value is not None and name != "as_json"}
