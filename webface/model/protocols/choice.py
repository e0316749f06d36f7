"""Which benchmarks a command asks for."""

from pathlib import Path

from webface.errors import WebfaceError
from webface.model.protocols.benchmark import Benchmark
from webface.model.protocols.bins import read_bin
from webface.model.protocols.blufr import read_blufr
from webface.model.protocols.lfw import find_images, find_pairs, read_held_out, read_lfw
from webface.model.protocols.ytf import read_ytf


def read_benchmarks(
    lfw: Path | None,
    pairs: Path | None,
    blufr: Path | None,
    ytf: Path | None,
    ytf_splits: Path | None,
    bins: list[Path],
    held_out: Path | None,
) -> list[Benchmark]:
    """LFW is among them unless only others are named."""
    if ytf_splits and not ytf:
        raise WebfaceError("--ytf-splits needs the frames too: give their folder with --ytf.")
    if len({path.stem for path in bins}) < len(bins):
        raise WebfaceError("Two --bin files have the same name, so their results could not be told apart.")
    others = [*([read_ytf(ytf, ytf_splits)] if ytf else []), *map(read_bin, bins)]
    others += [read_held_out(held_out)] if held_out else []
    if others and not (lfw or pairs or blufr):
        return others
    images = find_images(lfw)
    return [
        read_lfw(images, find_pairs(pairs, images)),
        *([read_blufr(images, blufr)] if blufr else []),
        *others,
    ]
