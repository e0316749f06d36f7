"""The formats in which a dataset can be exported."""

from typing import TYPE_CHECKING, Literal

from webface.util.registry import Registry

if TYPE_CHECKING:
    from webface.dataset.formats.format import Format

ExportCrop = Literal["loose", "arcface", "yi", "original"]  # a `CropKind`, or the whole photo

FORMATS: "Registry[type[Format]]" = Registry(
    __name__,
    {
        "folders": "folders:FoldersFormat",
        "recordio": "recordio:RecordIOFormat",
        "webdataset": "webdataset:WebDatasetFormat",
        "imagefolder": "imagefolder:ImageFolderFormat",
        "links": "links:LinksFormat",
    },
)
