"""Check whether a benchmark's people were excluded from a run's training set."""

from dataclasses import dataclass

from webface.model.protocols.benchmark import Benchmark
from webface.model.runs import DATASET_FILE, PEOPLE_FILE, Run
from webface.rules.names import listed_names, names_sha256, near_names
from webface.util import lfw_download


@dataclass(frozen=True)
class Clearance:
    """The verdict in the tables' "Cleared" column. The fields' names are keys of results.json."""

    cleared: bool | None  # None: it cannot be known
    shared_people: int | None = None  # how many training names are also the benchmark's

    def __str__(self) -> str:
        if self.shared_people:
            return f"no: {self.shared_people:,} shared"
        return {True: "yes", False: "no", None: "unknown"}[self.cleared]


def check_clearance(run: Run | None, benchmark: Benchmark) -> Clearance:
    """Return "yes" only if the export excluded this benchmark's list of people, and kept none of its names.

    For a pack, which has no run, the verdict is unknown.
    """
    if run is None:
        return Clearance(None)
    # A list of people is identified by the hash of its names.
    dataset = run.read(DATASET_FILE)
    excluded_lists = {entry["sha256"] for entry in dataset["benchmarks_cleared"]}
    if held_out := dataset.get("held_out"):
        excluded_lists.add(held_out["sha256"])
    benchmark_lists = {names_sha256(benchmark.names), names_sha256(benchmark.folder_names)}
    if benchmark.drawn_from_lfw:
        benchmark_lists.add(lfw_download.PEOPLE_SHA256)
    is_own_test_split = str(benchmark.test_split_of) == run.export and run.plan.init is None
    was_excluded = is_own_test_split or bool(excluded_lists & benchmark_lists)

    if not benchmark.names:  # then any list that the export excluded may have been its people
        return Clearance(None if excluded_lists and not was_excluded else was_excluded)
    min_similarity = dataset["settings"]["name_similarity"]
    similar_names = near_names(run.read(PEOPLE_FILE), listed_names(benchmark.names), min_similarity)
    # A merely similar name that passed the export's own check belongs to a different face.
    shared = sum(matches[0].is_identical or not was_excluded for matches in similar_names.values())
    return Clearance(was_excluded and not shared, shared)
