"""YouTube Faces (Wolf et al. 2011): pairs of videos, each represented by 15 of its frames."""

import hashlib
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from webface.errors import WebfaceError
from webface.model.protocols.benchmark import (
    Benchmark,
    BenchmarkImage,
    FaceBox,
    Pairs,
    cells_by_line,
    is_whole_number,
    line_error,
    people_in,
)
from webface.util.files import read_text

_FRAMES_PER_VIDEO = 15
_FRAMES_FOLDER = "frame_images_DB"


class VideoPair(NamedTuple):
    """One line of splits.txt. A video is written "Name/number"."""

    fold: int
    first: str
    second: str
    same: bool


def read_ytf(folder: Path, splits: Path | None = None) -> Benchmark:
    """Read frame_images_DB, which is `folder` or lies in it. By default splits.txt is in it or beside it."""
    root = folder / _FRAMES_FOLDER if (folder / _FRAMES_FOLDER).is_dir() else folder
    if not root.is_dir():
        raise WebfaceError(
            f"--ytf needs the folder that holds {_FRAMES_FOLDER}, and {folder} is not a folder."
        )
    nearby = [path for path in (root / "splits.txt", root.parent / "splits.txt") if path.is_file()]
    if not splits and not nearby:
        raise WebfaceError(f"There is no splits.txt in {folder}. Put it there, or give it with --ytf-splits.")
    video_pairs = read_splits(splits or nearby[0])

    videos = sorted({video for pair in video_pairs for video in (pair.first, pair.second)})
    names = tuple(video.split("/")[0] for video in videos)
    boxes_of = lru_cache(1)(partial(_read_face_boxes, root))  # a person's videos are consecutive
    frames = [_sample_frames(root, video, boxes_of(name)) for video, name in zip(videos, names, strict=True)]
    index_of = {video: index for index, video in enumerate(videos)}
    pairs = Pairs(
        template_starts=np.cumsum([0, *map(len, frames[:-1])]),
        people=np.unique(names, return_inverse=True)[1],
        templates=np.array([[index_of[pair.first], index_of[pair.second]] for pair in video_pairs]),
        same=np.array([pair.same for pair in video_pairs]),
        folds=np.unique([pair.fold for pair in video_pairs], return_inverse=True)[1],
    )
    images = [frame for video_frames in frames for frame in video_frames]
    return Benchmark("ytf", "YouTube Faces", images, pairs, names, people_in(root))


def read_splits(path: Path) -> list[VideoPair]:
    """Read splits.txt, or splits_corrected.txt, which has the corrected label after the original one."""
    pairs = []
    for index, (line_number, cells) in enumerate(cells_by_line(path)):
        if index == 0 and not any("/" in cell for cell in cells):  # the header
            continue
        has_two_videos = len(cells) in (5, 6) and all(video.count("/") == 1 for video in cells[2:4])
        if not has_two_videos or not is_whole_number(cells[0]) or not {*cells[4:]} <= {"0", "1"}:
            raise line_error(path, line_number, cells, "'fold, pair, Name/video, Name/video, 1 or 0'")
        pairs.append(VideoPair(int(cells[0]), cells[2], cells[3], cells[-1] == "1"))
    if len({pair.fold for pair in pairs}) < 2 or len({pair.same for pair in pairs}) < 2:
        raise WebfaceError(f"{path} needs two folds or more, with both matched and mismatched pairs.")
    return pairs


def _read_face_boxes(root: Path, person: str) -> dict[str, FaceBox]:
    """Return the face's box in each of a person's frames, by the frame's path. The file gives its centre."""
    path = root / f"{person}.labeled_faces.txt"
    if not path.is_file():
        raise WebfaceError(f"The file {path} is missing. It says where the face is in each frame.")
    boxes = {}
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        cells = line.split(",")
        try:
            x, y, width, height = map(float, cells[2:6])
            if not (np.isfinite([x, y, width, height]).all() and width > 0 and height > 0):
                raise ValueError
        except ValueError as error:
            raise line_error(path, line_number, [line], "'path,_,x,y,width,height,_,_'") from error
        file = cells[0].strip().replace("\\", "/")
        boxes[file] = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    return boxes


def _sample_frames(root: Path, video: str, boxes: dict[str, FaceBox]) -> list[BenchmarkImage]:
    """Return the frames whose paths have the lowest hashes: a random sample that every network shares."""
    files = [file for file in boxes if file.startswith(f"{video}/")]
    if not files:
        raise WebfaceError(f"The video {root / video} is missing from its person's labeled_faces.txt.")
    sample = sorted(files, key=lambda file: hashlib.sha256(file.encode()).digest())[:_FRAMES_PER_VIDEO]
    if missing := [file for file in sample if not (root / file).is_file()]:
        raise WebfaceError(f"The frame {root / missing[0]} is missing.")
    return [BenchmarkImage(str(root / file), root / file, boxes[file]) for file in sample]
