"""`croissant.json`: the export's metadata, in MLCommons' Croissant format."""

from pathlib import Path

from webface.dataset.description import Description
from webface.dataset.file_names import ATTRIBUTION, DATASHEET_FILE, MANIFEST
from webface.dataset.formats import FORMATS
from webface.dataset.manifest_columns import BOX_COLUMNS

_TERMS = (
    "citeAs column extract field fileProperty fileObject fileSet format includes isLiveDataset jsonPath "
    "key md5 parentField path recordSet references regex repeated replace samplingRate separator source "
    "subField transform"
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "equivalentProperty": "cr:equivalentProperty",
    "examples": {"@id": "cr:examples", "@type": "@json"},
    **{term: f"cr:{term}" for term in _TERMS.split()},
}
_COLUMN_TYPES = {
    **dict.fromkeys(("file", "id", "name", "image", "sha256", "license", "author", "page"), "sc:Text"),
    **dict.fromkeys(BOX_COLUMNS, "sc:Float"),
}

_MEDIA_TYPES = {".csv": "text/csv", ".zip": "application/zip", ".npy": "application/octet-stream"}


def croissant_metadata(description: Description, files: dict[str, str]) -> dict[str, object]:
    """Return the metadata as JSON-LD. `files` has the SHA-256 of each table and archive, by name."""
    statement, release = description["statement"], description["release"]
    days = [source["to"] for source in description["sources"]]
    distribution: list[dict[str, str]] = [
        {"@type": "cr:FileObject", "@id": name, "name": name, "contentUrl": name, "sha256": digest}
        | {"encodingFormat": media_types(description)[Path(name).suffix]}
        for name, digest in files.items()
    ]
    if pattern := FORMATS[description["format"]].crop_glob:
        crops = {"@type": "cr:FileSet", "@id": "crops", "name": "crops", "encodingFormat": "image/jpeg"}
        is_nested = description.get("splits") and FORMATS[description["format"]].has_subject_folders
        distribution.append(crops | {"includes": f"*/{pattern}" if is_nested else pattern})
    fields = [
        {"@type": "cr:Field", "@id": f"faces/{column}", "name": column, "dataType": data_type}
        | {"source": {"fileObject": {"@id": MANIFEST}, "extract": {"column": column}}}
        for column, data_type in _COLUMN_TYPES.items()
    ]
    return {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": statement["title"],
        "description": "{faces:,} faces of {subjects:,} listed people. See DATASHEET.md.".format_map(
            description
        ),
        "license": f"Each photo's own, as {ATTRIBUTION} gives it. No licence is its subject's consent.",
        "url": statement["homepage"] or DATASHEET_FILE,
        "creator": {"@type": "sc:Organization", "name": statement["creator"] or "not stated"},
        "datePublished": release["date"] if release else max(days, default=None),
        "version": release["version"] if release else "0.0.0",
        "distribution": distribution,
        "recordSet": [{"@type": "cr:RecordSet", "@id": "faces", "name": "faces", "field": fields}],
    }


def media_types(description: Description) -> dict[str, str]:
    """Return the media types of the files that the metadata lists one by one, by suffix."""
    return {**_MEDIA_TYPES, **FORMATS[description["format"]].media_types}
