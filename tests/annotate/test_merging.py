import numpy as np
import pytest

from webface.annotate.algorithms.merging import NEIGHBOURS, MergeVerdict, candidate_pairs
from webface.util.arrays import l2_normalise
from webface.vision.nearest_neighbours import nearest_neighbours


def verdict_on(similarity, same_name, sharpness=1.0):
    """Return the verdict on two centroids with this noise-free similarity, among 60 impostors."""
    random = np.random.default_rng(0)
    centroids = l2_normalise(random.normal(size=(62, 128)))
    orthogonal = l2_normalise(centroids[1] - centroids[1] @ centroids[0] * centroids[0])
    cosine = similarity * sharpness**2
    centroids[1] = cosine * centroids[0] + (1 - cosine**2) ** 0.5 * orthogonal
    corrected = centroids / np.array([sharpness] * 2 + [1] * 60)[:, None]
    pairs = candidate_pairs(
        *nearest_neighbours(corrected, corrected, NEIGHBOURS),
        0.35,
        lambda *pair: same_name and pair == (0, 1),
    )
    assert {pair.verdict for pair in pairs if (pair.first, pair.second) != (0, 1)} <= {
        MergeVerdict.LOOKALIKES
    }
    return next((pair.verdict for pair in pairs if (pair.first, pair.second) == (0, 1)), None)


@pytest.mark.parametrize(
    ("similarity", "same_name", "verdict"),
    [
        (0.95, False, MergeVerdict.SAME_PERSON),
        (0.7, True, MergeVerdict.SAME_PERSON),
        (0.7, False, MergeVerdict.DOUBTFUL),
        (0.45, True, MergeVerdict.DOUBTFUL),
        (0.45, False, MergeVerdict.LOOKALIKES),
        (0.1, True, None),
    ],
)
def test_a_shared_name_lowers_the_threshold_but_is_never_enough(similarity, same_name, verdict):
    assert verdict_on(similarity, same_name) == verdict


def test_small_seeds_of_one_person_are_found_though_their_centroids_are_noisy():
    assert verdict_on(1, False, sharpness=0.8) == MergeVerdict.SAME_PERSON
