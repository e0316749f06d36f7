"""The catalog's tables. A change here needs a migration."""

import io
from enum import StrEnum
from typing import Any

import numpy as np
from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Dialect,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    text,
)

from webface.util.arrays import Floats

metadata = MetaData()

EMBEDDING_TYPE = "<f2"


class Vector(TypeDecorator[Floats]):
    """A flat array, stored at the given precision and loaded as float32."""

    impl = LargeBinary
    cache_ok = True

    def __init__(self, dtype: str) -> None:
        super().__init__()
        self.dtype = dtype

    def process_bind_param(self, value: Floats | None, dialect: Dialect) -> bytes | None:
        return None if value is None else value.astype(self.dtype).tobytes()

    def process_result_value(self, value: Any, dialect: Dialect) -> Floats | None:
        return None if value is None else np.frombuffer(value, self.dtype).astype(np.float32)


class Arrays(TypeDecorator[dict[str, Floats]]):
    """Named arrays, in NumPy's own format."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: dict[str, Floats] | None, dialect: Dialect) -> bytes:
        np.savez(file := io.BytesIO(), allow_pickle=False, **value or {})
        return file.getvalue()

    def process_result_value(self, value: Any, dialect: Dialect) -> dict[str, Floats] | None:
        return None if value is None else dict(np.load(io.BytesIO(value)))


def _id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _belongs_to(parent: str, **options: Any) -> Column[int]:
    return Column(f"{parent}_id", Integer, ForeignKey(f"{parent}s.id", ondelete="CASCADE"), **options)


def _reason_columns() -> tuple[Column[str], Column[str]]:
    """Return the columns that say why a row was dropped, if it was: a `Reason`, and its details."""
    return Column("reason", Text), Column("detail", Text)


def _dropped_index(table_name: str) -> Index:
    return Index(f"ix_dropped_{table_name}", "reason", sqlite_where=text("reason IS NOT NULL"))


def face_columns() -> list[Column[Any]]:
    """Return the columns that identify a face under any detector: its photo's hash, and its box."""
    return [Column("sha256", Text, index=True), *(Column(name, Float) for name in ("x1", "y1", "x2", "y2"))]


def decision_columns() -> list[Column[Any]]:
    """Return the columns of a decision, which the catalog and the journal share."""
    return [
        _id(),
        Column("step", Integer, nullable=False, index=True),  # ascending; shared by one key press's decisions
        *(Column(name, Text, nullable=False) for name in ("who", "at", "kind")),  # `kind` is a `Decision`
        Column("subject", Text, index=True),  # a subject's current key; empty if no source lists them
        Column("other", Text),  # a second subject's key, or a name in a benchmark
        *face_columns(),
        Column("draw_id", Integer),  # of the spot check
        Column("subject_reference", Text),  # whom the reviewer meant: a `Reference`
        Column("other_reference", Text),
    ]


def _person_columns() -> list[Column[Any]]:
    """Return the columns of a source's id and name for somebody, and their `Identity`.

    Of a minor, only the hashes are kept.
    """
    texts = ("own_id", "name", "id_hash", "name_hash", "pair_hash", "global_hashes")
    return [
        *(Column(name, Text, nullable=False, server_default="") for name in texts),
        Column("name_is_id", Boolean, nullable=False, server_default="0"),
    ]


# Facts from sources.


class SourceKind(StrEnum):
    ROSTER = "roster"
    SITE = "site"
    SAVED_PAGES = "saved_pages"
    LIST = "list"
    FOLDERS = "folders"  # or a RecordIO file: each image has one deliberate label
    LINKS = "links"  # a links export, which states its faces and labels


sources = Table(
    "sources",
    metadata,
    _id(),
    Column("location", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False, server_default=SourceKind.LIST.value),
    Column("stamp", Text),  # a digest of its files, as they were last read
    Column("names", Text),  # the `names` setting that belongs to it
    Column("unused", Text),  # its unused columns that the user has been warned of
    Column("replaces", Integer),  # while it is being read: the source that it replaces, or 0 for none
    Column("own_headings", JSON(none_as_null=True)),  # of the columns that webface has no use for, in order
)

# The pages of a crawl under way, and a roster's rows. Once the crawl ends, only the dropped ones stay.
pages = Table(
    "pages",
    metadata,
    _id(),
    _belongs_to("source", nullable=False),
    Column("url", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("owner", Integer, index=True),  # the id of the person page whose gallery this one continues
    Column("content", JSON(none_as_null=True)),
    *_reason_columns(),
    UniqueConstraint("source_id", "role", "url"),
)

# A cache of Wikimedia's responses, kept until the crawl has recorded its facts.
api_responses = Table(
    "api_responses",
    metadata,
    Column("request", Text, primary_key=True),
    Column("response", Text, nullable=False),  # JSON
    Column("fetched", Float, nullable=False),  # Unix time
)


class Age(StrEnum):
    """The age groups that eligibility depends on. Everybody else has none."""

    MINOR = "minor"
    YOUNG = "young"


# One person, derived from all the sources' listings of them.
subjects = Table(
    "subjects",
    metadata,
    _id(),
    Column("key", Text, nullable=False, unique=True),  # the source's own id, or id@source if two share one
    Column("name", Text, nullable=False),
    Column("born", Text),
    Column("died", Text),
    Column("aliases", Text),  # a JSON list
    Column("opt_out", Text),  # how their page opts out, if it does
    Column("age", Text),  # an `Age`, as of the last build
    Column("conflict", Text),  # the sources' dates of birth, if they disagree
    Column("erased", Boolean, nullable=False, server_default="0"),  # from the exports, as a minor
)

# What one source says of one person.
listings = Table(
    "listings",
    metadata,
    _id(),
    _belongs_to("source", nullable=False, index=True),
    *_person_columns(),
    *(Column(name, Text) for name in ("born", "died", "aliases", "opt_out")),
    Column("subject_id", Integer, ForeignKey("subjects.id", ondelete="SET NULL"), index=True),
    Column("own_columns", JSON(none_as_null=True)),  # a roster's non-empty cells, by `own_headings`
    Index("ix_listings_name_hash", "name_hash"),
)

photos = Table(
    "photos",
    metadata,
    _id(),
    Column("sha256", Text, nullable=False, unique=True),
    Column("searched", Boolean, nullable=False, default=False, index=True),  # by the detector
    Column("width", Integer),
    Column("height", Integer),
    Column("taken", Text),  # the date in its EXIF
    Column("aligned", Text),  # its file's suffix, if it is an aligned 112×112 crop already
    Column("pruned", Boolean, nullable=False, server_default="0"),  # its file has been deleted
    Column("perceptual_hash", Text),  # computed on first use; empty if the photo cannot be decoded
    Column("copy_of", Text),  # the SHA-256 of a minor's photo, if it was erased as a near-duplicate of that
    *_reason_columns(),
    _dropped_index("photos"),
)

# Where a source says that a photo is.
links = Table(
    "links",
    metadata,
    _id(),
    _belongs_to("source", nullable=False),
    Column("location", Text, nullable=False),  # a URL, an absolute path, or a version of a Commons file
    Column("url", Text),  # to download it from; None for a local file
    Column("image", Text, nullable=False),  # as the source wrote it
    Column("checksum", Text),  # that the source expects
    Column("opt_out", Text),  # how a page that shows it opts out, if one does
    Column("taken", Text),
    Column("license", Text),
    Column("author", Text),
    Column("page", Text),
    Column("screened", Boolean, nullable=False, server_default="0"),  # its reason is from eligibility
    Column("photo_id", Integer, ForeignKey("photos.id"), index=True),
    # A local file's size, times and inode, when it was read; or when a URL's opt-outs were checked again.
    Column("stamp", Text),
    Column("collected", Text),
    *_reason_columns(),
    UniqueConstraint("location", "source_id"),
    _dropped_index("links"),
)

# A source's statement that a person is in a photo.
tags = Table(
    "tags",
    metadata,
    _belongs_to("link", primary_key=True),
    _belongs_to("listing", primary_key=True, index=True),
    _belongs_to("subject", nullable=False, index=True),  # the listing's
    Column("main", Boolean, nullable=False),
    Column("region", Text),  # where in the photo the source says that they are: a `TagBox`
    Column("own_columns", JSON(none_as_null=True)),  # a photo list's non-empty cells, by `own_headings`
)

# The last tags of stored photos that no link leads to. They affect no dataset. They save a download if
# the photo comes back, and let `forget` find it.
withdrawn = Table(
    "withdrawn",
    metadata,
    _id(),
    _belongs_to("photo", nullable=False, index=True),
    *(Column(name, Text, nullable=False, server_default="") for name in ("source", "location", "image")),
    *(Column(name, Text) for name in ("url", "checksum", "collected")),
    *_person_columns(),
    Column("has_namesake", Boolean, nullable=False, server_default="0"),  # so the name alone is not enough
    Index("ix_withdrawn_location", "location"),
)

# Subjects with no date of birth whose face was a minor's, before both were erased. Each is a `Reference`.
minor_matches = Table(
    "minor_matches", metadata, *(Column(name, Text, primary_key=True) for name in ("subject", "minor"))
)

# The faces that a links export states. A workspace that rebuilds one derives only `ineligible_photos`.
given_faces = Table(
    "given_faces",
    metadata,
    _id(),
    _belongs_to("subject", nullable=False, index=True),
    Column("sha256", Text, nullable=False, index=True),
    Column("location", Text),  # of its link
    Column("face", Text, nullable=False),  # JSON
)

# The blocklist, as it was last enforced.
forgotten = Table("forgotten", metadata, *(Column(name, Text, primary_key=True) for name in ("kind", "hash")))

# What has been exported.

exports = Table(
    "exports",
    metadata,
    Column("folder", Text, primary_key=True),
    Column("checksums_sha256", Text),  # the hash of its SHA256SUMS, as it was last written
    Column("digests", LargeBinary),  # hashes of what it then contained of each person
)

# Each person's class number. A released number outlives its subject, so these rows hold no name.
class_ids = Table(
    "class_ids",
    metadata,
    Column("key_hash", Text, primary_key=True),  # of the key that they first had
    Column("reference", Text),
    Column("alias", Text, nullable=False),
    Column("number", Integer),
    Column("released", Boolean, nullable=False, default=False),
)

releases = Table(
    "releases",
    metadata,
    _id(),
    *(Column(name, Text, nullable=False) for name in ("name", "folder", "version")),
    *(Column(name, LargeBinary, nullable=False) for name in ("subjects", "faces")),  # their hashes
    Column("is_written", Boolean, nullable=False, default=False),
)

# The journal's decisions, as `apply_decisions` last copied them.
decisions = Table("decisions", metadata, *decision_columns())

# Derived rows.

# The inputs, such as the pack and settings, that each stage or step last ran on.
stages = Table(
    "stages", metadata, Column("name", Text, primary_key=True), Column("inputs", JSON, nullable=False)
)

faces = Table(
    "faces",
    metadata,
    _id(),
    _belongs_to("photo", nullable=False, index=True),
    *(Column(name, Float, nullable=False) for name in ("x1", "y1", "x2", "y2", "confidence")),
    Column("landmarks", Vector("<f4"), nullable=False),
    Column("yaw", Float),  # of the head; unknown in an aligned crop where the detector found nothing
)

embeddings = Table(
    "embeddings",
    metadata,
    _belongs_to("face", primary_key=True, index=True),  # to count them without reading them
    Column("vector", Vector(EMBEDDING_TYPE), nullable=False),  # empty once it is pruned
    Column("patch", LargeBinary),  # the aligned face, small and grey, for finding near-duplicates
)

# What a face's quality is computed from. Both are None if its photo was pruned before they were measured.
face_measures = Table(
    "face_measures",
    metadata,
    _belongs_to("face", primary_key=True),
    Column("sharpness", Float),
    Column("norm", Float),  # of its embedding, as the recogniser gave it
    Column("quality", Float),  # set by `curate`
)

# The file of each face's photo, once an export has had to look at it.
originals = Table(
    "originals",
    metadata,
    _belongs_to("face", primary_key=True),
    Column("suffix", Text, nullable=False),  # of its format
    Column("is_tight", Boolean, nullable=False),  # it is a crop of this face, and can be exported as it is
)

# A minor's untagged faces, whose embeddings have been erased.
minor_faces = Table(
    "minor_faces",
    metadata,
    _belongs_to("face", primary_key=True),
    _belongs_to("subject", nullable=False, index=True),
)

# At most one row: the `Thresholds`, the `Cohort` and the `LabelModel`.
calibration = Table(
    "calibration",
    metadata,
    _id(),
    Column("sample", JSON),  # the `tag_sample` at the time, by which to tell how many tags have changed
    Column("trials", Integer, nullable=False),  # the number of impostor scores behind `accept`
    *(Column(name, Float, nullable=False) for name in ("link", "accept", "margin")),
    Column("cluster", Float),
    Column("cohort", Arrays),
    Column("label_model", Arrays),
)

# The next two tables are the `Reference`: the rest of the dataset, as it was at calibration.
reference_centroids = Table(
    "reference_centroids",
    metadata,
    _belongs_to("subject", primary_key=True),
    Column("centroid", Vector(EMBEDDING_TYPE), nullable=False),
)

reference_faces = Table(
    "reference_faces",
    metadata,
    _belongs_to("subject", primary_key=True),
    _belongs_to("face", primary_key=True, index=True),
)

# Each source's `SourceNoise`. Like the calibration, it is kept until a tenth of its tags have changed.
source_noise = Table(
    "source_noise",
    metadata,
    _belongs_to("source", primary_key=True),
    Column("sample", JSON, nullable=False),
    *(Column(name, Float, nullable=False) for name in ("wrong_tags", "min_confidence")),
)

# Each subject's seed from their gallery alone, before co-tagged subjects are taken into account.
draft_seeds = Table(
    "draft_seeds",
    metadata,
    _belongs_to("subject", primary_key=True),
    Column("centroid", Vector("<f4")),
    Column("support", Float),
)

seeds = Table(
    "seeds",
    metadata,
    _belongs_to("subject", primary_key=True),
    Column("total", Vector("<f4")),  # (d,) the sum of its members' embeddings, after any whitening
    Column("runner_up", Float),  # the support of somebody else's best cluster, as a share of the seed's
    Column("nearest", JSON(none_as_null=True)),  # ids of the subjects with the nearest seeds; set by `assign`
    *_reason_columns(),
)

seed_faces = Table(
    "seed_faces",
    metadata,
    Column("subject_id", Integer, ForeignKey("seeds.subject_id", ondelete="CASCADE"), primary_key=True),
    _belongs_to("face", primary_key=True, index=True),
    Column("is_copy", Boolean, nullable=False, server_default="0"),  # a member's near-duplicate, with no vote
)

# Subjects who are one person. Their faces are assigned to the one that the others point to.
merges = Table(
    "merges",
    metadata,
    _belongs_to("subject", primary_key=True),
    Column("into_id", Integer, ForeignKey("subjects.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("similarity", Float),  # None if a reviewer merged them
)

# Subjects who were not merged, though they are more similar than impostors.
lookalikes = Table(
    "lookalikes",
    metadata,
    _belongs_to("subject", primary_key=True),
    Column("other_id", Integer, ForeignKey("subjects.id", ondelete="CASCADE"), primary_key=True),
    Column("similarity", Float, nullable=False),
    Column("doubtful", Boolean, nullable=False),  # it waits for review
    Column("detail", Text),
)

# Each face's label. With a reason, the face has none, and the subject is only the nearest of those tagged.
assignments = Table(
    "assignments",
    metadata,
    _belongs_to("face", primary_key=True),
    _belongs_to("subject"),
    Column("score", Float),
    Column("confidence", Float),  # the probability that the face is that subject
    Column("reason", Text),
    Column("reviewed", Text),  # "face", or "copy" if the decision was on a near-duplicate
    Index("ix_assignments_by_score", "subject_id", "score"),
)

# Near-duplicates of the faces that reviewers have decided on.
near_duplicates = Table(
    "near_duplicates",
    metadata,
    _belongs_to("face", primary_key=True),
    Column("original_id", Integer, ForeignKey("faces.id", ondelete="CASCADE"), primary_key=True, index=True),
    _belongs_to("subject", primary_key=True, index=True),  # among whose photos it was found
)

# Subjects who are left out of the dataset.
exclusions = Table("exclusions", metadata, _belongs_to("subject", primary_key=True), *_reason_columns())

# Stored photos that stay out of the dataset, whoever is in them.
ineligible_photos = Table(
    "ineligible_photos", metadata, _belongs_to("photo", primary_key=True), *_reason_columns()
)

# The labelled faces that a filter drops.
curated_faces = Table(
    "curated_faces",
    metadata,
    _belongs_to("face", primary_key=True),
    *_reason_columns(),
    Column("cites", Text),  # the SHA-256 of the other photo that the reason is about
)

# The counts that `status` and the report show.
cached_counts = Table(
    "cached_counts", metadata, Column("name", Text, primary_key=True), Column("counts", JSON, nullable=False)
)

# The near-duplicate pairs among a set of faces, by a hash of that set, so that none is searched twice.
duplicate_searches = Table(
    "duplicate_searches",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("pairs", JSON, nullable=False),
)

# The next three tables are kept until `curate` replaces them, so a review can go on while the stages run.

# The benchmarks' people whom a subject is, or may be.
overlaps = Table(
    "overlaps",
    metadata,
    _belongs_to("subject", primary_key=True),
    Column("name", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("benchmark", "evidence")),
    Column("removes", Boolean, nullable=False),
    Column("picture", LargeBinary),  # a JPEG of the benchmark's photos, if the match is in doubt
)


class QuestionKind(StrEnum):
    """What a question in the review queue asks about."""

    SEED = "seed"
    FACE = "face"
    NEAR_MISS = "near_miss"
    MERGE = "merge"
    OVERLAP = "overlap"
    AGE = "age"


# The review queue.
questions = Table(
    "questions",
    metadata,
    Column("place", Integer, primary_key=True),  # in the queue
    Column("kind", Text, nullable=False, index=True),  # a `QuestionKind`
    _belongs_to("subject", nullable=False, index=True),
    Column("other_id", Integer, ForeignKey("subjects.id", ondelete="CASCADE"), index=True),
    _belongs_to("face", index=True),
    _belongs_to("photo", index=True),
    Column("name", Text),  # in a benchmark
)

# The state of the dataset when the queue was built.
queue_snapshot = Table(
    "queue_snapshot",
    metadata,
    _id(),
    Column("last_step", Integer, nullable=False),  # of the decisions that had been applied
    Column("sketch", LargeBinary, nullable=False),
)
