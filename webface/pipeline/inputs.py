"""What each stage is handed of the settings. It sees no others, and is redone when these change."""

from webface.annotate.assign import AssignInputs
from webface.annotate.seed import SeedInputs
from webface.curate.benchmarks import Benchmark
from webface.curate.curate import CurateInputs
from webface.curate.export.export import ExportInputs
from webface.curate.overlap import OverlapInputs
from webface.settings import Settings


def seed_inputs(settings: Settings) -> SeedInputs:
    return SeedInputs(settings.method, settings.false_match_rate, settings.does("looks"))


def assign_inputs(settings: Settings) -> AssignInputs:
    labels, merges = settings.does("labels"), settings.does("merges")
    return AssignInputs(labels, "labels" in settings.skip, merges, settings.false_match_rate)


def overlap_inputs(settings: Settings, benchmarks: list[Benchmark]) -> OverlapInputs:
    return OverlapInputs(
        benchmarks, settings.name_similarity, settings.namesakes, settings.does("face-overlap")
    )


def curate_inputs(settings: Settings, benchmarks: list[Benchmark]) -> CurateInputs:
    return CurateInputs(
        settings.min_images,
        settings.licenses,
        settings.does("duplicates"),
        "labels" in settings.skip,
        overlap_inputs(settings, benchmarks),
    )


def export_inputs(settings: Settings) -> ExportInputs:
    return ExportInputs(settings.hold_out, settings.licenses)
