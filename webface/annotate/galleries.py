"""Load galleries and their tags from the catalog."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sqlalchemy import JSON, Connection, bindparam, false, func, literal, select

from webface.annotate.algorithms.clustering import CoTaggedSubject
from webface.annotate.algorithms.gallery import Gallery, number_runs
from webface.annotate.overrides import SeedOverrides
from webface.db import queries as q
from webface.db import schema as s
from webface.db.embeddings import as_embeddings, stored_embedding
from webface.rules.tag_boxes import TagBox
from webface.util.arrays import Bools, Floats, Ints
from webface.vision.alignment import PATCH_SIZE, is_profile
from webface.vision.near_duplicates import find_near_duplicates
from webface.vision.score_normalisation import Whitening

# A larger gallery gives no better seed, and these bound its cost however famous the subject is.
_MAX_PHOTOS = 300
_MAX_FACES = 2000

_COPY_SIMILARITY = 0.8  # only faces whose embeddings are this similar have their pixels compared


class _GalleryFace(NamedTuple):
    id: int
    photo_id: int
    yaw: float | None
    in_main: bool
    tag_boxes: int  # how many of the subject's tags in this photo have a box
    embedding: bytes  # as stored


# These statements are prebuilt: they run for each subject, and building one takes longer than running it.
_photo_ids = select(func.json_each(bindparam("photos", type_=JSON)).table_valued("value"))
_is_main = func.max(s.tags.c.main).label("main")
_subject_photos = (
    select(s.photos.c.id, s.photos.c.sha256, _is_main, func.count(s.tags.c.region).label("tag_boxes"))
    .select_from(q.tagged_links.join(s.photos))
    .where(s.tags.c.subject_id == bindparam("subject"), s.photos.c.reason.is_(None))
    .group_by(s.photos.c.id)
    .order_by(_is_main.desc(), s.photos.c.sha256)
    .limit(bindparam("max_photos"))
    .subquery()
)
_chosen_photos = (
    select(s.photos.c.id, s.photos.c.sha256, false().label("main"), literal(0).label("tag_boxes"))
    .where(s.photos.c.id.in_(_photo_ids))
    .order_by(s.photos.c.sha256)
    .limit(_MAX_PHOTOS)
    .subquery()
)
_FACES_OF_SUBJECT, _FACES_IN_PHOTOS = (
    select(*s.faces.c["id", "photo_id", "yaw"], *photos.c["main", "tag_boxes"])
    .add_columns(stored_embedding)
    .select_from(photos.join(s.faces, s.faces.c.photo_id == photos.c.id).join(s.embeddings))
    .where(q.has_embedding)
    .order_by(photos.c.main.desc(), photos.c.sha256, s.faces.c.x1, s.faces.c.y1)
    .limit(_MAX_FACES + 1)
    for photos in (_subject_photos, _chosen_photos)
)
_DRAFT_SEEDS = select(s.draft_seeds).where(
    s.draft_seeds.c.subject_id.in_(bindparam("subjects")), s.draft_seeds.c.support.is_not(None)
)
_in_photos = s.links.c.photo_id.in_(_photo_ids)
_other_tag = s.tags.alias()
# Both tags must be on one link. One file in two people's folders is two links, and may show one person.
_CO_TAGS = (
    select(_other_tag.c.subject_id, s.links.c.photo_id)
    .select_from(q.tagged_links.join(_other_tag, _other_tag.c.link_id == s.links.c.id))
    .where(
        s.tags.c.subject_id + 0 == bindparam("subject"),
        _other_tag.c.subject_id != s.tags.c.subject_id,
        _in_photos,
    )
)
_PATCHES = select(*s.embeddings.c["face_id", "patch"]).where(
    s.embeddings.c.face_id.in_(bindparam("faces")), s.embeddings.c.patch.is_not(None)
)
_TAG_BOXES = (
    select(s.links.c.photo_id, s.tags.c.subject_id, s.tags.c.region)
    .select_from(q.tagged_links)
    .where(_in_photos, s.tags.c.region.is_not(None))
)


# Galleries.


@dataclass(frozen=True)
class LoadedGallery:
    """A gallery, and the catalog's ids for each of its faces."""

    gallery: Gallery
    face_ids: Ints  # (n,)
    photo_ids: Ints  # (n,)
    copies: Mapping[int, list[int]] = field(
        default_factory=dict
    )  # near-duplicates' ids, by the face that stays


def load_subject_gallery(
    db: Connection,
    subject_id: int,
    whitening: Whitening | None,
    overrides: SeedOverrides | None = None,
    max_photos: int = _MAX_PHOTOS,
) -> LoadedGallery:
    """Load the faces in a subject's main photos, and in those of their other photos with the lowest hashes.

    Faces that a tag's box or an override rules out are left out. With a whitening, so are near-duplicates.
    """
    rows = db.execute(_FACES_OF_SUBJECT, {"subject": subject_id, "max_photos": max_photos}).all()
    faces = [*map(_GalleryFace._make, rows)]
    if len(faces) > _MAX_FACES:  # a crowd that the limit cuts short would pass for a smaller group
        faces = [face for face in faces if face.photo_id != faces[-1].photo_id]
    if photos_with_boxes := {face.photo_id for face in faces if face.tag_boxes}:
        outside_box = faces_outside_tag_boxes(db, list(photos_with_boxes))
        faces = [face for face in faces if (subject_id, face.id) not in outside_box]
    if overrides and overrides.by_face:
        faces = [face for face in faces if not overrides.excludes(subject_id, face.id)]
    loaded = _as_gallery(faces, whitening)
    return without_near_duplicates(db, loaded, loaded.gallery.embeddings) if whitening else loaded


def load_photos_gallery(db: Connection, photo_ids: list[int], whitening: Whitening) -> LoadedGallery:
    """Load the faces in a sample of these photos, whoever is tagged in them."""
    rows = db.execute(_FACES_IN_PHOTOS, {"photos": photo_ids}).all()
    return _as_gallery([*map(_GalleryFace._make, rows)], whitening)


def without_near_duplicates(db: Connection, loaded: LoadedGallery, centred: Floats) -> LoadedGallery:
    """Keep the first face of each set of near-duplicates, given the embeddings (n, d) less their mean."""
    gallery = loaded.gallery
    is_similar = (centred @ centred.T >= _COPY_SIMILARITY) & (gallery.photo[:, None] != gallery.photo)
    candidates = np.flatnonzero(is_similar.any(axis=1))
    if not len(candidates):
        return loaded
    patch_of: dict[int, bytes] = dict(
        db.execute(_PATCHES, {"faces": loaded.face_ids[candidates].tolist()}).all()
    )
    candidates = candidates[np.isin(loaded.face_ids[candidates], list(patch_of))]
    pixels = np.frombuffer(
        b"".join(map(patch_of.__getitem__, loaded.face_ids[candidates].tolist())), np.uint8
    )
    if len(candidates) < 2 or not (pairs := find_near_duplicates(pixels.reshape(-1, PATCH_SIZE, PATCH_SIZE))):
        return loaded
    links = coo_array((np.ones(len(pairs)), candidates[np.array(pairs).T]), shape=is_similar.shape)
    _, shot = connected_components(links, directed=False)
    _, firsts = np.unique(shot, return_index=True)
    is_first = firsts[shot] == np.arange(len(shot))
    copies = defaultdict(list)
    for index in np.flatnonzero(~is_first):
        copies[int(loaded.face_ids[firsts[shot[index]]])].append(int(loaded.face_ids[index]))
    return LoadedGallery(
        gallery.only(is_first), loaded.face_ids[is_first], loaded.photo_ids[is_first], copies
    )


def _as_gallery(faces: Sequence[_GalleryFace], whitening: Whitening | None) -> LoadedGallery:
    photo_ids = np.array([face.photo_id for face in faces], int)
    gallery = Gallery(
        embeddings=as_embeddings(faces, whitening),
        photo=number_runs(photo_ids),
        in_main=np.array([face.in_main for face in faces], bool),
        is_profile=np.array([is_profile(face.yaw) for face in faces], bool),
    )
    return LoadedGallery(gallery, np.array([face.id for face in faces], int), photo_ids)


# Tags.


class CatalogTags:
    """A gallery's `GalleryTags`, from the catalog."""

    def __init__(self, db: Connection, subject_id: int, loaded: LoadedGallery) -> None:
        self._db = db
        self._subject_id = subject_id
        self._photo_ids: list[int] = loaded.photo_ids.tolist()

    def is_sole_tag(self) -> Bools:
        tags = q.load_tags(self._db, self._photo_ids)
        return np.array([len(tags[photo_id]) == 1 for photo_id in self._photo_ids])

    def co_tagged(self) -> list[CoTaggedSubject]:
        parameters = {"subject": self._subject_id, "photos": list(set(self._photo_ids))}
        shared_photos = defaultdict(set)
        for other_id, photo_id in self._db.execute(_CO_TAGS, parameters).all():
            shared_photos[other_id].add(photo_id)
        drafts = self._db.execute(_DRAFT_SEEDS, {"subjects": list(shared_photos)}).all()
        return [
            CoTaggedSubject(centroid, support, self._is_in(shared_photos[other_id]))
            for other_id, centroid, support in drafts
        ]

    def _is_in(self, photo_ids: set[int]) -> Bools:
        return np.fromiter(map(photo_ids.__contains__, self._photo_ids), bool)


def faces_outside_tag_boxes(db: Connection, photo_ids: list[int]) -> set[tuple[int, int]]:
    """Return (subject id, face id) wherever a source says that the subject is elsewhere in the photo."""
    tag_boxes = defaultdict(list)
    for tag in db.execute(_TAG_BOXES, {"photos": photo_ids}):
        tag_boxes[tag.photo_id, tag.subject_id].append(TagBox.from_text(tag.region))
    if not tag_boxes:
        return set()
    faces_in = defaultdict(list)
    query = select(s.faces, *s.photos.c["width", "height"]).join(s.photos)
    for face in db.execute(query.where(s.photos.c.id.in_({photo_id for photo_id, _ in tag_boxes}))):
        faces_in[face.photo_id].append(face)

    outside = set()
    for (photo_id, subject_id), subject_boxes in tag_boxes.items():
        if faces := faces_in[photo_id]:
            face_boxes = np.array([[face.x1, face.y1, face.x2, face.y2] for face in faces])
            photo_size = faces[0].width, faces[0].height
            is_inside = np.any([tag_box.matches(face_boxes, photo_size) for tag_box in subject_boxes], axis=0)
            outside |= {(subject_id, faces[index].id) for index in np.flatnonzero(~is_inside)}
    return outside
