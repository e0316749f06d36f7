"""The options that give runs on different exports the same training."""

from collections.abc import Sequence

import numpy as np

from webface.dataset.training_manifest import TrainingManifest
from webface.errors import WebfaceError
from webface.model.config import TrainOptions, make_config
from webface.model.models import PAIR_LOSSES
from webface.model.training.training_set import TrainingSet


def equal_budget(exports: Sequence[TrainingManifest], options: TrainOptions) -> TrainOptions:
    """Fix what would depend on each export: the batch size, the length of an epoch, and the kept epoch.

    The last epoch is kept, since each export would choose its best on other people, with other label noise.
    """
    if options.get("keep", "last") != "last":
        raise WebfaceError("`compare` always keeps the last epoch.")
    sets = [_split(export) for export in exports]
    faces = [len(data.train_indices) for data in sets]
    config = make_config(options, max(faces))
    # No export may have to make do with smaller batches.
    limit = 2 * min(data.classes for data in sets) if config.loss in PAIR_LOSSES else min(faces) // 2 * 2
    batch_size = min(config.batch_size, limit)
    steps = config.steps_per_epoch or max(faces) // batch_size
    return {**options, "batch_size": batch_size, "steps_per_epoch": steps, "keep": "last"}


def _split(export: TrainingManifest) -> TrainingSet:
    try:
        return TrainingSet.split(np.empty((0, 0, 0, 0), np.uint8), export.people, export.val_people)
    except WebfaceError as error:
        raise WebfaceError(f"{export.folder}: {error}") from error
