"""Write an export, whether its faces come from the catalog, from links or from an older export."""

import csv
import heapq
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, groupby, islice, tee
from pathlib import Path
from typing import get_args

from webface.dataset import verification_set
from webface.dataset.attribution import ATTRIBUTION_HEADER, attribution_lines
from webface.dataset.checksums import CHECKSUMS, checksum_line, damaged_entries, listed_path
from webface.dataset.croissant import croissant_metadata, media_types
from webface.dataset.datasheet import render_datasheet
from webface.dataset.description import DESCRIPTION, Description
from webface.dataset.embeddings_file import Embedder, write_embeddings
from webface.dataset.file_names import (
    ATTRIBUTION,
    CLASSES,
    CROISSANT,
    DATASHEET_FILE,
    KEEP_LIST,
    MANIFEST,
    folder_name,
)
from webface.dataset.formats import FORMATS, ExportCrop
from webface.dataset.formats.format import Format, Sample
from webface.dataset.incremental import ReusePlan
from webface.dataset.manifest import ManifestRow, manifest_header
from webface.dataset.manifest_columns import MANIFEST_COLUMNS, SPLITS
from webface.dataset.spool import Spool
from webface.rules.names import names_sha256
from webface.util.console import progress_bar
from webface.util.files import entries_below
from webface.util.tables import csv_line, unescape_cell
from webface.vision.crop_specs import CROP_SIZES, LOOSE_MARGIN
from webface.vision.crops import JPEG_QUALITY

_MAX_LICENSES = 30  # that the description names; the rest are "others"

Cropper = Callable[[Iterable[ManifestRow], ExportCrop], Iterator[bytes]]  # yields each face's encoded crop
TableLines = Callable[[], Iterable[str]]  # may be called more than once


@dataclass(frozen=True)
class ExportWriter:
    """All that an export will hold. It can be written to a folder, or compared with one."""

    spool: Spool
    format: str
    crop: ExportCrop
    classes: Mapping[str, int] | None  # the class ids, by subject id
    provenance: Description
    tables: Mapping[str, TableLines]  # further files, by name
    reuse: ReusePlan = field(default_factory=ReusePlan)  # the spool only counts the faces in its `rows`
    own_columns: Sequence[str] = ()
    embedder: Embedder | None = None  # if the embeddings are to be written

    @cached_property
    def pairs(self) -> list[verification_set.Pair]:
        return verification_set.draw_pairs(self._by_folder(self.spool.held_out))

    @cached_property
    def description(self) -> Description:
        """The contents of `dataset.json`."""
        contents = {
            "format": self.format,
            "subjects": len(self.spool.training),
            "faces": self.spool.training.total(),
            "classes": None if self.classes is None else max(self.classes.values(), default=-1) + 1,
            "crop": self._describe_crop(),
            "held_out": self._describe_held_out() if self.spool.held_out else None,
            "splits": self._describe_splits() if self.spool.split_of else None,
            "own_columns": list(self.own_columns),
            "embeddings": self.embedder is not None,
            "licenses": self._describe_licenses(),
        }
        return contents | {name: value for name, value in self.provenance.items() if name not in contents}

    def write(self, root: Path, cropper: Cropper, workers: int) -> None:
        """Write everything but the reused crops into an empty folder."""
        if self._format.has_pixels:
            self._write_crops(root, cropper)
            if self.pairs:
                verification_set.write_bin(root, self.spool, self.pairs, workers)
        if self.embedder:
            faces = (sample.face for sample in self._samples())
            write_embeddings(root, self.embedder(faces), self.description["faces"])
        for name, lines in self._text_files(root).items():
            with (root / name).open("w", encoding="utf-8", newline="") as file:
                file.writelines(lines)
        self._write_checksums_and_croissant(root)

    def matches(self, root: Path) -> bool:
        """Return whether the folder already holds exactly this export, undamaged."""
        has_same_text = all(
            _file_equals(root / name, lines) for name, lines in self._text_files(root).items()
        )
        return has_same_text and (root / CHECKSUMS).exists() and not damaged_entries(root)

    @cached_property
    def _format(self) -> Format:
        return FORMATS[self.format]()

    def _write_crops(self, root: Path, cropper: Cropper) -> None:
        spool, reused = self.spool, self.reuse.crops
        new_crops = sum(
            faces for folder, faces in self._by_folder(spool.training).items() if folder not in reused
        )
        with progress_bar("Export", new_crops + spool.held_out.total()) as progress:

            def render(faces: Iterable[ManifestRow], crop: ExportCrop) -> Iterator[bytes]:
                for image in cropper(faces, crop):
                    progress.advance(1)
                    yield image

            samples, to_crop = tee(sample for sample in self._samples() if sample.face.folder not in reused)
            images = render((sample.face for sample in to_crop), self.crop)
            for split, crops in groupby(zip(samples, images, strict=True), lambda pair: pair[0].face.split):
                self._format.write(root, split, crops)
            if spool.held_out:
                verification_set.write_archive(root, spool, render(spool.faces(held_out=True), "loose"))

    def _write_checksums_and_croissant(self, root: Path) -> None:
        """Write the two files that hold the other files' hashes, those of the reused crops included."""
        names = sorted(name for name, entry in entries_below(root) if entry.is_file())
        new_lines = (checksum_line(root, name) for name in names)
        croissant_endings = tuple(f"{suffix}\n" for suffix in media_types(self.description))
        croissant_files = {}
        with (root / CHECKSUMS).open("w", newline="") as checksums:
            for line in heapq.merge(new_lines, self.reuse.checksum_lines(), key=listed_path):
                checksums.write(line)
                if line.endswith(croissant_endings):
                    croissant_files[listed_path(line)] = line[:64]
            metadata = croissant_metadata(self.description, croissant_files)
            (root / CROISSANT).write_bytes(json.dumps(metadata, indent=2).encode() + b"\n")
            checksums.write(checksum_line(root, CROISSANT))

    def _text_files(self, root: Path) -> dict[str, Iterable[str]]:
        """Return the lines of each table and document, by its name. The long ones are generated lazily."""

        def with_reused(table: str, lines: Iterable[str]) -> Iterable[str]:
            return heapq.merge(lines, self.reuse.rows_of(table))  # both are sorted by the crop's path

        manifest = (face.as_line(file, self.crop, self.own_columns) for file, face in self._training_faces())
        files: dict[str, Iterable[str]] = {
            DESCRIPTION: [json.dumps(self.description, indent=2) + "\n"],
            DATASHEET_FILE: [render_datasheet(self.description) + "\n"],
            MANIFEST: chain([manifest_header(self.own_columns)], with_reused(MANIFEST, manifest)),
            ATTRIBUTION: chain(
                [ATTRIBUTION_HEADER],
                with_reused(ATTRIBUTION, attribution_lines(self._training_faces())),
                attribution_lines(self._held_out_faces()),
            ),
        }
        if self.classes is not None:
            rows = sorted((class_id, id_, self.spool.names[id_]) for id_, class_id in self.classes.items())
            files[CLASSES] = map(csv_line, [("class", "id", "name"), *rows])
        crop_size = CROP_SIZES.get(self.crop, 0)
        for name, text in self._format.text_files(self.description["classes"], crop_size).items():
            files[name] = [text]
        if self.spool.held_out:
            held_out = (
                face.as_line(file, "loose", self.own_columns) for file, face in self._held_out_faces()
            )
            files[verification_set.HELD_OUT_MANIFEST] = chain([manifest_header(self.own_columns)], held_out)
        # It is read from the manifests, which come before it.
        files[KEEP_LIST] = _kept_images(
            root / name for name in (MANIFEST, verification_set.HELD_OUT_MANIFEST)
        )
        if self.pairs:
            files[verification_set.PAIRS] = verification_set.pairs_lines(self.pairs)
        return files | {name: lines() for name, lines in self.tables.items()}

    def _samples(self) -> Iterator[Sample]:
        is_split = bool(self.spool.split_of)
        for _, faces in groupby(self.spool.faces(shuffled=self._format.is_packed), lambda face: face.split):
            for index, face in enumerate(faces):
                label, suffix = (self.classes or {}).get(face.id), face.crop_suffix(self.crop)
                yield Sample(face, index, label, suffix, self.own_columns, is_split)

    def _training_faces(self) -> Iterator[tuple[str, ManifestRow]]:
        return ((self._format.file(sample), sample.face) for sample in self._samples())

    def _held_out_faces(self) -> Iterator[tuple[str, ManifestRow]]:
        for member, face in verification_set.numbered_faces(self.spool):
            yield f"{verification_set.ARCHIVE}#{verification_set.archive_path(member)}", face

    def _by_folder(self, face_counts: Mapping[str, int]) -> dict[str, int]:
        return {folder_name(id_, self.spool.names[id_]): faces for id_, faces in face_counts.items()}

    def _describe_crop(self) -> dict[str, object]:
        if self.crop == "original":
            return {"kind": self.crop}
        encoding = {"size": CROP_SIZES[self.crop], "jpeg_quality": JPEG_QUALITY}
        if self.crop != "loose":
            return {"kind": self.crop, **encoding}
        if self.spool.aligned and self.spool.aligned == self.spool.size:
            return {"kind": "aligned", "size": CROP_SIZES["arcface"]}
        if self.spool.untouched and self.spool.untouched == self.spool.size:
            return {"kind": "tight"}
        kind = "mixed" if self.spool.aligned or self.spool.untouched else "loose"
        return {"kind": kind, "margin": LOOSE_MARGIN, **encoding}

    def _describe_splits(self) -> dict[str, dict[str, int]]:
        sizes = {split: {"subjects": 0, "faces": 0} for split in SPLITS}
        for id_, faces in self.spool.training.items():
            size = sizes[self.spool.split_of.get(id_, "train")]
            size["subjects"] += 1
            size["faces"] += faces
        return sizes

    def _describe_held_out(self) -> dict[str, object]:
        return {
            "subjects": len(self.spool.held_out),
            "faces": self.spool.held_out.total(),
            "pairs": len(self.pairs),
            "sha256": names_sha256(self._by_folder(self.spool.held_out)),
        }

    def _describe_licenses(self) -> list[dict[str, object]]:
        """Return the number of faces under the commonest licences, under "unknown" and under all others."""
        counts = [(name or "unknown", faces) for name, faces in self.spool.licenses.items()]
        counts.sort(key=lambda count: (-count[1], count[0]))
        shown = counts[:_MAX_LICENSES] + [count for count in counts[_MAX_LICENSES:] if count[0] == "unknown"]
        if others := self.spool.size - sum(faces for _, faces in shown):
            shown.append(("others", others))
        return [{"license": name, "faces": faces} for name, faces in shown]


def requested_crop(description: Description) -> ExportCrop:
    """Return the crop with which an export was requested. Its description may name another kind."""
    kind: ExportCrop = description["crop"]["kind"]
    return kind if kind in get_args(ExportCrop) else "loose"


def _kept_images(manifests: Iterable[Path]) -> Iterator[str]:
    """Yield a line for each photo in these manifests, as its source wrote it."""
    column, seen = MANIFEST_COLUMNS.index("image"), {""}
    for manifest in filter(Path.exists, manifests):
        with manifest.open(encoding="utf-8", newline="") as file:
            for row in islice(csv.reader(file), 1, None):
                if (image := unescape_cell(row[column])) not in seen and not {"\n", "\r"} & set(image):
                    seen.add(image)
                    yield f"{image}\n"


def _file_equals(path: Path, lines: Iterable[str]) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        return all(file.read(len(line)) == line for line in map(str.encode, lines)) and not file.read(1)
