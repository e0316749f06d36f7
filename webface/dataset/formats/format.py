"""The interface of an export format: where each crop goes, and how crops are written and read back."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:  # training reads the formats' properties on machines that cannot import these
    from webface.dataset.manifest import ManifestRow
    from webface.vision.crop_specs import CropKind


@dataclass(frozen=True)
class Sample:
    """A face, and its position in an export."""

    face: "ManifestRow"
    index: int  # within its split
    label: int | None  # its class id, if the export has those
    suffix: str  # of the crop's image format
    own_columns: Sequence[str] = ()  # of the export
    is_split: bool = False  # the export has a val or a test split

    @property
    def file_name(self) -> str:
        return f"{self.face.sha256[:16]}.{self.suffix}"

    @property
    def metadata(self) -> dict[str, object]:
        """Its label, credits and own columns. A null would make a reader guess a wrong column type."""
        face = self.face
        credits = {"license": face.license or "unknown", "author": face.author or "", "page": face.page or ""}
        own = {column: face.own_columns.get(column, "") for column in self.own_columns}
        return {"label": self.label, "id": face.id, "name": face.name, **credits, **own}


class Format(ABC):
    """Every format also gets the manifest, the datasheet and the checksums, which `writer` adds."""

    paths: ClassVar[str]  # a regular expression for every file and folder that it writes
    default_crop: ClassVar["CropKind"] = "loose"
    has_pixels: ClassVar[bool] = True
    is_packed: ClassVar[bool] = False  # into large files, which are read from start to end and so shuffled
    has_subject_folders: ClassVar[bool] = False  # so it needs no class ids, and can be updated incrementally
    # For the Croissant metadata:
    media_types: ClassVar[Mapping[str, str]] = {}  # of its large files, by suffix
    crop_glob: ClassVar[str | None] = None  # for its crops, if each is a file

    @abstractmethod
    def file(self, sample: Sample) -> str:
        """Return the sample's `file` in the manifest: a path, or an archive and a key (`train.rec#17`)."""

    @abstractmethod
    def write(self, root: Path, split: str, samples: Iterable[tuple[Sample, bytes]]) -> None:
        """Write the encoded crops of one split's samples into the folder."""

    def read(self, root: Path, path: str, keys: Iterable[str]) -> Iterator[bytes]:
        """Read back the crops under these keys in one file. Erasure and the data API use it."""
        return ((root / path).read_bytes() for _ in keys)

    def text_files(self, classes: int | None, crop_size: int) -> dict[str, str]:
        """Return any further small files, by name."""
        return {}
