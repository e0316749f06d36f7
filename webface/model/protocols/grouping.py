"""`--group-by COLUMN`: find each image's group, in an export's manifests or in the folder that holds it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from webface.dataset.description import read_description
from webface.dataset.reader import manifests
from webface.model.protocols.benchmark import AllPairs, Benchmark, Trials
from webface.util.files import files_below
from webface.util.person_folders import person_folders
from webface.util.tables import read_table, unescape_cell

_FOLDER_COLUMN = "group"  # as `build` calls the upper level of GROUP/NAME/


def with_groups(benchmark: Benchmark, folder: Path, column: str | None) -> Benchmark:
    """Add the groups, if the images' folder has the column. A pair is in a group if both its images are."""
    protocol = benchmark.protocol
    if column is None or isinstance(protocol, Trials) or protocol.groups is not None:
        return benchmark
    group_of = _groups_by_path(folder, column.casefold())
    groups = np.array([group_of.get(image.name, "") for image in benchmark.images])
    if not any(groups):
        return benchmark
    if not isinstance(protocol, AllPairs):
        first, second = groups[protocol.templates].T
        groups = np.where(first == second, first, "")
    return replace(benchmark, protocol=replace(protocol, groups=groups))


def _groups_by_path(folder: Path, column: str) -> dict[str, str]:
    if read_description(folder):
        return {
            str(manifest.parent / row.cells.get("file", "")): unescape_cell(row.cells.get(column, ""))
            for manifest, _ in manifests(folder)
            for row in read_table(manifest, required=["file"])
        }
    people = person_folders(folder) if column == _FOLDER_COLUMN else ()
    return {str(file): person.group or "" for person in people for file in files_below(person.path)}
