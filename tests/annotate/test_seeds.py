"""Seeding and calibration, on embeddings drawn to be spread like ArcFace's or crowded like dlib's."""

from copy import deepcopy
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from webface.annotate.algorithms.calibration import CalibrationError, calibrate
from webface.annotate.algorithms.clustering import CoTaggedSubject, consensus_seed, taken_by
from webface.annotate.algorithms.gallery import Gallery, NoSeed
from webface.annotate.algorithms.methods.paper import Paper
from webface.util.arrays import l2_normalise


class World:
    """Draws people and their embeddings. `crowding` is the length of the part that all embeddings share."""

    def __init__(self, crowding):
        self.random = np.random.default_rng(0)
        self.common = crowding * self.direction()
        self.people = {}
        self.thresholds, cohort, _ = calibrate([self.raw_gallery([[n]] * 12) for n in range(40)], 0.001)
        self.whitening = cohort.whitening

    def direction(self):
        return l2_normalise(self.random.normal(size=128))

    def face(self, person):
        """Draw an embedding of a person. "?" is somebody new each time."""
        identity = self.direction() if person == "?" else self.people.setdefault(person, self.direction())
        return l2_normalise(self.common + identity + 0.6 * self.direction())

    def gallery(self, photos, main=False):
        return self.raw_gallery(photos, main).whitened(self.whitening)

    def raw_gallery(self, photos, main=False):
        photo = np.array([index for index, shown in enumerate(photos) for _ in shown])
        faces = np.array([self.face(person) for shown in photos for person in shown])
        return Gallery(faces, photo, (photo == 0) & main, np.zeros(len(photo), bool))

    def seed(self, photos, main=False):
        """Return who is in the seed, as a letter for each face, or the reason why there is none."""
        return who(photos, consensus_seed(self.gallery(photos, main), self.thresholds))


def who(photos, seed):
    return (
        seed.reason if isinstance(seed, NoSeed) else "".join("".join(photos)[index] for index in seed.members)
    )


@pytest.fixture(scope="module", params=[0, 2.5], ids=["spread", "crowded"])
def calibrated_world(request):
    return World(request.param)


@pytest.fixture
def world(calibrated_world):
    return deepcopy(calibrated_world)


@pytest.mark.parametrize(
    ("photos", "main", "expected"),
    [
        (["A", "?A", "A", "?", "A?"], False, "AAAA"),
        (["?", "A", "?A", "A"], True, "AAA"),  # the main photo shows the wrong person
        (["PA", "A", "A?", "A"], True, "AAAA"),  # it shows two
        (["P", "AP", "A", "A", "A", "A", "A"], True, "A" * 6),  # it shows the partner
        (["AP"] * 8 + ["A"] * 4 + ["P"], False, "A" * 12),  # an untagged partner keeps turning up
        (["A"] + ["AP"] * 8 + ["P"], True, "A" * 9),  # only the main photo tells the two apart
        (["AP"] * 8, False, "unsure"),
        (["AP"] * 8, True, "unsure"),
        (["A"] * 5 + ["B"] * 5, False, "unsure"),
        (["A", "?", "?"], True, "no_seed"),  # no single photo is trusted
        (["AA"], True, "no_seed"),
        (["P", "P"] + ["?"] * 10, False, "no_seed"),  # a face that recurs, but hardly
    ],
)
def test_the_seed_is_the_face_that_recurs(world, photos, main, expected):
    assert world.seed(photos, main) == expected


def test_a_co_tagged_partner_with_a_seed_does_not_compete_for_the_subjects(world):
    partner_gallery = world.gallery(["P"] * 10)
    support = consensus_seed(partner_gallery, world.thresholds).support
    for photos, expected in [(["AP"] * 6, "A" * 6), (["P"] * 6, "no_seed")]:
        gallery = world.gallery(photos)
        partner = CoTaggedSubject(
            l2_normalise(partner_gallery.embeddings.sum(axis=0)), support, np.ones(len(gallery.photo), bool)
        )
        taken = taken_by([partner], gallery, world.thresholds)
        assert who(photos, consensus_seed(gallery, world.thresholds, taken)) == expected


def test_a_similar_cluster_joins_the_seed_unless_the_two_share_a_photo(world):
    usual = world.people.setdefault("A", world.direction())
    world.people["Y"] = l2_normalise(0.5 * usual + 0.866 * l2_normalise(world.direction()))  # A, when young
    embeddings = world.gallery(["A"] * 20).embeddings
    genuine_score = float(
        np.quantile(embeddings @ embeddings.T, 0.01)
    )  # so that no single face bridges the two
    thresholds = replace(world.thresholds, link=genuine_score, accept=genuine_score)
    for photos, joined in [
        (["A"] * 8 + ["Y"] * 7, 1),
        (["A"] * 12 + ["AY"] + ["Y"] * 4, 0),
        (["A"] * 12 + ["B"] * 5, 0),
    ]:
        seed = consensus_seed(world.gallery(photos), thresholds)
        assert ("Y" in who(photos, seed)) == joined
    never_join = replace(thresholds, cluster=2)
    assert consensus_seed(world.gallery(["A"] * 8 + ["Y"] * 7), never_join).reason == "unsure"


def test_the_paper_trusts_the_main_photo_and_every_one_face_photo(world):
    for photos, expected in [(["A", "?", "AP", "A"], "A?A"), (["AP", "A"], "no_seed")]:
        gallery = world.gallery(photos, main=True)
        tags = SimpleNamespace(is_sole_tag=np.ones(len(gallery.photo), bool).copy)
        assert who(photos, Paper().seed(gallery, tags)) == expected


@pytest.mark.parametrize("rate", [0.01, 0.001])
def test_impostors_pass_about_as_often_as_the_false_match_rate_says(world, rate):
    people = [*range(60), 0, 1, 2]  # three of them have two pages
    galleries = [world.raw_gallery([[n]] * 10 + [["?"], [n, n + 1]]) for n in people]
    thresholds, cohort, _ = calibrate(galleries, rate)
    galleries = [gallery.whitened(cohort.whitening) for gallery in galleries]
    centroids = np.array([l2_normalise(gallery.embeddings[:10].sum(axis=0)) for gallery in galleries])
    impostors = world.raw_gallery(["?"] * 2000).whitened(cohort.whitening).embeddings
    assert rate / 3 < (impostors @ centroids.T >= thresholds.accept).mean() < rate * 3


@pytest.mark.parametrize("subjects", [[["A"] * 50], [["A"] * 3, ["B"] * 3]])
def test_too_few_faces_give_a_message_and_no_threshold(world, subjects):
    with pytest.raises(CalibrationError, match="Too few faces to calibrate"):
        calibrate([world.raw_gallery(photos) for photos in subjects], 0.001)


def test_a_pack_that_mostly_tells_two_groups_apart_is_calibrated_all_the_same(world):
    group = world.direction()
    for person in range(40):
        world.people[person] = world.direction() + (0.8 if person % 2 else -0.8) * group
    thresholds, cohort, _ = calibrate([world.raw_gallery([[n]] * 12) for n in range(40)], 0.001)
    gallery = world.raw_gallery([[0]] * 8 + [[2], [4], [5]]).whitened(cohort.whitening)
    assert consensus_seed(gallery, thresholds).members.tolist() == [*range(8)]
