"""The labels' probabilities, on made-up embeddings whose truth is known."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import expit, logit

from webface.annotate.algorithms.calibration import calibrate
from webface.annotate.algorithms.clustering import consensus_seed
from webface.annotate.algorithms.decoys import fit_label_model
from webface.annotate.algorithms.evidence import Reference, ReferenceRows, measure_evidence
from webface.annotate.algorithms.gallery import Gallery
from webface.annotate.algorithms.seed_refinement import SeedTrials, SubjectSeed, refine_seeds
from webface.annotate.algorithms.source_noise import MIN_CONFIDENCE, confidence_threshold, wrong_tag_share
from webface.util.arrays import l2_normalise

SUBJECTS, PHOTOS, LENGTH = 50, 50, 64


def draw_folders(random, wrong_share, outsiders=5000):
    """Return the embeddings (subjects, photos, d), and which are rightly filed. Some are very noisy."""
    people = l2_normalise(random.normal(size=(SUBJECTS + outsiders, LENGTH)))
    is_right = np.tile(np.arange(PHOTOS) >= wrong_share * PHOTOS, (SUBJECTS, 1))
    identities = np.where(
        is_right[..., None], people[:SUBJECTS, None], random.choice(people[SUBJECTS:], is_right.shape)
    )
    noise = l2_normalise(random.normal(size=identities.shape)) * random.lognormal(
        0, 0.4, (*is_right.shape, 1)
    )
    return l2_normalise(identities + noise), is_right


def confidences_of(embeddings):
    """Return each face's confidence (subjects, photos), and the estimated share of wrong tags."""
    never = np.zeros(PHOTOS, bool)
    galleries = [Gallery(faces, np.arange(PHOTOS), never, never) for faces in embeddings]
    thresholds, cohort, _ = calibrate(galleries, 0.001)
    galleries = [gallery.whitened(cohort.whitening) for gallery in galleries]
    seeds = [
        SubjectSeed(index, gallery, consensus_seed(gallery, thresholds).members)
        for index, gallery in enumerate(galleries)
    ]
    drafts = SeedTrials(seeds)
    reference = Reference(
        ReferenceRows(l2_normalise(drafts.sums), {index: [index] for index in range(SUBJECTS)}),
        ReferenceRows(drafts.embeddings, dict(enumerate(np.arange(SUBJECTS * PHOTOS).reshape(-1, PHOTOS)))),
    )
    measure = partial(measure_evidence, reference, cohort.genuine_score)
    model = fit_label_model(seeds, measure, cohort.genuine_score)
    trials = SeedTrials(refine_seeds(seeds, model, measure))
    ratios, _ = model.log_ratios(trials.scores, trials.at, measure)
    wrong_tags = wrong_tag_share(ratios)
    return expit(ratios - logit(wrong_tags)).reshape(SUBJECTS, PHOTOS), wrong_tags


@pytest.mark.parametrize("wrong_share", [0.1, 0.3, 0.5])
def test_the_share_of_wrong_labels_is_known_and_does_not_grow_with_the_noise(wrong_share):
    embeddings, is_right = draw_folders(np.random.default_rng(0), wrong_share)
    confidences, wrong_tags = confidences_of(embeddings)
    assert wrong_tags == pytest.approx(wrong_share, abs=0.03)
    is_kept = confidences > confidence_threshold(confidences.ravel(), 0.005)
    found, expected = (is_kept & ~is_right).sum(), (1 - confidences[is_kept]).sum()
    assert abs(found - expected) <= 5
    assert found <= 0.008 * is_kept.sum()
    assert is_kept[is_right].mean() > 0.93


def test_a_lookalike_who_recurs_in_other_folders_does_not_get_the_name():
    random = np.random.default_rng(0)
    embeddings, is_right = draw_folders(random, 0.4, outsiders=50)
    subject = l2_normalise(embeddings[0, is_right[0]].sum(axis=0))
    lookalike = l2_normalise(0.4 * subject + l2_normalise(random.normal(size=LENGTH)))
    faces = l2_normalise(lookalike + 0.7 * l2_normalise(random.normal(size=(30, LENGTH))))
    embeddings[0, :10], embeddings[1:21, 0] = faces[:10], faces[10:]
    confidences, _ = confidences_of(embeddings)
    assert (confidences[0, :10] < MIN_CONFIDENCE).all()
    assert (confidences[0, is_right[0]] > 0.9).mean() > 0.85


@given(arrays(float, st.integers(0, 50), elements=st.floats(0, 1)), st.floats(0.001, 0.2))
def test_the_labels_above_the_threshold_are_expected_to_be_clean_enough(confidences, max_wrong):
    kept = confidences[confidences > confidence_threshold(confidences, max_wrong)]
    assert (1 - kept).sum() <= max_wrong * len(kept) + 1e-9
    assert len(kept) >= (confidences > max(1 - max_wrong, MIN_CONFIDENCE) + 1e-9).sum()
