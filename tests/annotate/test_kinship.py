import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from webface.annotate.kinship import NEIGHBOURS, Kin, likely_pairs
from webface.arrays import unit
from webface.curate.confidence import doubt
from webface.vision.neighbours import nearest


def kin_of(likeness, same_name, sharpness=1.0):
    """Among 60 strangers, two centres whose people are this alike."""
    random = np.random.default_rng(0)
    centres = unit(random.normal(size=(62, 128)))
    across = unit(centres[1] - centres[1] @ centres[0] * centres[0])
    cosine = likeness * sharpness**2
    centres[1] = cosine * centres[0] + (1 - cosine**2) ** 0.5 * across
    sharp = np.array([sharpness] * 2 + [1] * 60)
    sharpened = centres / sharp[:, None]
    pairs = likely_pairs(
        *nearest(sharpened, sharpened, NEIGHBOURS), 0.35, lambda *pair: same_name and pair == (0, 1)
    )
    assert {pair.kin for pair in pairs if (pair.one, pair.other) != (0, 1)} <= {Kin.ALIKE}
    return next((pair.kin for pair in pairs if (pair.one, pair.other) == (0, 1)), None)


@pytest.mark.parametrize(
    ("likeness", "same_name", "kin"),
    [
        (0.95, False, Kin.SAME),
        (0.7, True, Kin.SAME),
        (0.7, False, Kin.DOUBTFUL),
        (0.45, True, Kin.DOUBTFUL),
        (0.45, False, Kin.ALIKE),
        (0.1, True, None),
    ],
)
def test_a_shared_name_lowers_the_bar_but_is_never_enough(likeness, same_name, kin):
    assert kin_of(likeness, same_name) == kin


def test_small_seeds_of_one_person_are_found_though_their_centres_are_noisy():
    assert kin_of(1, False, sharpness=0.8) == Kin.SAME


@given(st.integers(0, 10**6), st.sampled_from([0.01, 0.05]))
def test_the_doubts_add_up_to_the_strangers_who_passed(seed, rate):
    random = np.random.default_rng(seed)
    strangers, right = random.uniform(size=4000), random.uniform(size=2000) ** 12 * rate
    wrong = strangers[strangers < rate]
    doubts = doubt(np.concatenate([wrong, right]), strangers[strangers >= rate])
    assert len(wrong) / 2 < doubts.sum() < len(wrong) * 2
    assert doubts[: len(wrong)].mean() > 3 * doubts[len(wrong) :].mean()
