"""The names of the manifest's columns. Training reads them, so this module imports nothing."""

BOX_COLUMNS = ["x1", "y1", "x2", "y2"]
LANDMARK_COLUMNS = [
    f"{point}_{axis}"
    for point in ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")
    for axis in "xy"
]
CROP_LANDMARK_COLUMNS = [f"crop_{column}" for column in LANDMARK_COLUMNS]
# Each of these is written from the `ManifestRow` field of the same name.
METADATA_COLUMNS = [
    "score",
    "sha256",
    "license",
    "author",
    "page",
    "taken",
    "confidence",
    "reviewed",
    "aligned",
]
# And so is each of these.
SELECTION_COLUMNS = [
    "source",
    "detector_score",
    "face_size",
    "yaw",
    "sharpness",
    "quality",
    "split",
    "untouched",
]

MANIFEST_COLUMNS = [
    *("file", "id", "name", "image"),
    *BOX_COLUMNS,
    *LANDMARK_COLUMNS,
    *CROP_LANDMARK_COLUMNS,
    *METADATA_COLUMNS,
    "hidden",
    *SELECTION_COLUMNS,
]
# A source's own column cannot have one of these names. The formats use the last two.
RESERVED_COLUMNS = frozenset({*MANIFEST_COLUMNS, "label", "file_name"})

SPLITS = ("train", "val", "test")
HELD_OUT = "held_out"  # the `split` of the verification set
