"""Read the benchmarks that the options of `webface evaluate` select."""

from collections.abc import Sequence
from pathlib import Path

from webface.errors import WebfaceError
from webface.model.protocols.benchmark import Benchmark, Trials
from webface.model.protocols.blufr import read_blufr
from webface.model.protocols.folders import read_folders
from webface.model.protocols.grouping import with_groups
from webface.model.protocols.insightface_bin import read_bin
from webface.model.protocols.lfw import find_lfw_folder, find_pairs_file, read_held_out, read_lfw
from webface.model.protocols.ytf import read_ytf

# Results must name nobody, since erasure does not rewrite them.
_PERSONAL_COLUMNS = ("id", "name", "file", "image", "page", "sha256")


def read_benchmarks(
    *,
    lfw: str | Path | None,
    pairs: str | Path | None,
    blufr: str | Path | None,
    ytf: str | Path | None,
    ytf_splits: str | Path | None,
    bins: Sequence[str | Path],
    held_out: str | Path | None,
    folders: str | Path | None,
    group_by: str | None,
) -> list[Benchmark]:
    """Return the selected benchmarks. LFW comes first, unless only others are named."""
    lfw, pairs, blufr, ytf, ytf_splits, held_out, folders = (
        Path(path).expanduser() if path else None
        for path in (lfw, pairs, blufr, ytf, ytf_splits, held_out, folders)
    )
    if ytf_splits and not ytf:
        raise WebfaceError("--ytf-splits needs the frames too: give their folder with --ytf.")
    if len({Path(path).stem for path in bins}) < len(bins):
        raise WebfaceError("Two --bin files have the same name, so their results could not be told apart.")
    if group_by and group_by.casefold() in _PERSONAL_COLUMNS:
        raise WebfaceError(f"--group-by needs groups of people, and '{group_by}' tells individuals apart.")

    benchmarks = [read_ytf(ytf, ytf_splits)] if ytf else []
    benchmarks += (read_bin(Path(path).expanduser()) for path in bins)
    if held_out:
        benchmarks.append(with_groups(read_held_out(held_out), held_out, group_by))
    if folders:
        benchmarks.append(with_groups(read_folders(folders), folders, group_by))
    if lfw or pairs or blufr or not benchmarks:
        benchmarks = _read_on_lfw(find_lfw_folder(lfw), pairs, blufr, group_by) + benchmarks

    protocols = [benchmark.protocol for benchmark in benchmarks]
    if group_by and all(isinstance(protocol, Trials) or protocol.groups is None for protocol in protocols):
        raise WebfaceError(
            f"No benchmark has a column '{group_by}'. It may be in an export's manifest, or in the header of "
            "a list of pairs. Folders in the layout GROUP/NAME/ have the column 'group'."
        )
    return benchmarks


def _read_on_lfw(
    folder: Path, pairs: Path | None, blufr: Path | None, group_by: str | None
) -> list[Benchmark]:
    verification = with_groups(read_lfw(folder, find_pairs_file(pairs, folder), group_by), folder, group_by)
    return [verification, read_blufr(folder, blufr)] if blufr else [verification]
