import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.metrics import roc_curve

from webface.model.protocols.benchmark import Pairs, Trial, Trials
from webface.model.scoring import blocks, open_set, schemes, verification
from webface.model.scoring.intervals import difference_interval
from webface.model.scoring.joint_bayesian import JointBayesian
from webface.model.scoring.pca import Pca
from webface.model.scoring.rates import best_threshold, equal_error_accuracy, tar_at_far
from webface.model.scoring.schemes import ScoringModel, cosine, fixed_scorers
from webface.model.scoring.verification import VerificationResult, verify

WIDTH = 6


def faces_of(people, seed=0):
    """Return features of these people, with anisotropic variation, and the covariance between people."""
    rng = np.random.default_rng(seed)
    between, within = rng.normal(size=(2, WIDTH, WIDTH))
    points = rng.normal(size=(people.max() + 1, WIDTH)) @ between
    return points[people] + rng.normal(size=(len(people), WIDTH)) @ within / 2, between.T @ between


def folded_pairs(folds=5, people=20, share_people=False):
    """Three faces a person. Each fold pairs each of its people with themselves and with the next."""
    first = 3 * np.arange(folds * people).reshape(folds, people)
    others = np.roll(first, 1, axis=None if share_people else 1)
    matched, mismatched = np.stack([first, first + 1], 2), np.stack([first + 2, others], 2)
    templates = np.concatenate([matched, mismatched], 1).reshape(-1, 2)
    person_of = np.arange(first.size * 3) // 3
    same = person_of[templates[:, 0]] == person_of[templates[:, 1]]
    fold_of = np.repeat(np.arange(folds), 2 * people)
    return Pairs(np.arange(len(person_of)), person_of, templates, same, fold_of)


@pytest.mark.parametrize("seed", range(5))
def test_joint_bayesian_equals_the_directly_computed_likelihood_ratio(seed):
    people = np.arange(200) // 4
    features, _ = faces_of(people, seed)
    model = JointBayesian.fit(features, people)
    total, nothing = model.between + model.within, np.zeros((WIDTH, WIDTH))
    matched, mismatched = (
        stats.multivariate_normal(cov=np.block([[total, shared], [shared, total]]))
        for shared in (model.between, nothing)
    )
    joined = np.array([np.concatenate(pair) for pair in itertools.product(features[:12], repeat=2)])
    left, right = model.score_factors(features[:12])
    assert np.allclose((left @ right.T).ravel(), matched.logpdf(joined) - mismatched.logpdf(joined))


def test_a_round_of_em_is_the_one_computed_person_by_person():
    people = np.repeat(np.arange(60), np.arange(60) % 4 + 1)
    features, _ = faces_of(people)
    start, between, within = JointBayesian.fit(features, people, rounds=0), 0, 0
    for person in range(60):
        own = features[people == person]
        gain = start.between @ np.linalg.inv(start.between + start.within / len(own))
        identity, posterior = gain @ own.mean(axis=0), start.between - gain @ start.between
        between += (np.outer(identity, identity) + posterior) / 60
        within += ((own - identity).T @ (own - identity) + len(own) * posterior) / len(people)
    model = JointBayesian.fit(features, people, rounds=1)
    for ours, direct in [(model.between, between), (model.within, within)]:
        assert np.allclose(ours, direct + 1e-4 * np.trace(direct) / WIDTH * np.eye(WIDTH))


def test_em_finds_the_true_covariance_from_one_to_four_faces_a_person():
    people = np.repeat(np.arange(8000), np.arange(8000) % 4 + 1)
    features, between = faces_of(people)
    fitted = JointBayesian.fit(features, people).between
    assert np.linalg.norm(fitted - between) < 0.05 * np.linalg.norm(between)


def test_pca_is_scikit_learns():
    features, _ = faces_of(np.arange(100))
    assert np.allclose(np.abs(Pca.fit(features, 3).project(features)), np.abs(PCA(3).fit_transform(features)))
    assert (
        Pca.fit(features, WIDTH, explained_variance=0.9).axes.shape
        == PCA(0.9).fit(features).components_.T.shape
    )


@pytest.mark.parametrize("fold", range(5))
def test_no_test_fold_reaches_any_fit_or_threshold(fold, monkeypatch):
    """Replace a fold's faces and invert its labels: all that was fitted for that fold stays the same."""
    pairs = folded_pairs()
    embeddings, _ = faces_of(pairs.people)
    fixed = fixed_scorers(ScoringModel.fit(faces_of(pairs.people, seed=1)[0], pairs.people))
    corrupted, tested = embeddings.copy(), pairs.folds == fold
    corrupted[np.unique(pairs.templates[tested])] = np.random.default_rng(0).normal(5, 9, (60, WIDTH))
    fits, fit = [], ScoringModel.fit
    monkeypatch.setattr(ScoringModel, "fit", lambda *data: fits.append(fit(*data)) or fits[-1])

    before = verify(embeddings, pairs, fixed)
    after = verify(corrupted, replace(pairs, same=pairs.same ^ tested), fixed)

    assert list(before) == list(after) == list("ABCDE")
    unchanged = [index == fold for index in range(5)]  # the other folds are fitted on this one, and change
    for scheme in before:
        assert np.isclose(before[scheme].thresholds[fold], after[scheme].thresholds[fold], rtol=1e-12)
        assert not np.allclose(before[scheme].thresholds, after[scheme].thresholds)
    for part in (
        lambda f: f.pca.mean,
        lambda f: f.pca.axes,
        lambda f: f.joint.between,
        lambda f: f.joint.within,
    ):
        assert [np.array_equal(part(fits[index]), part(fits[5 + index])) for index in range(5)] == unchanged


def test_a_tested_person_is_in_no_fit_even_where_folds_share_people(monkeypatch):
    pairs, fitted = folded_pairs(share_people=True), []
    monkeypatch.setattr(verification, "fold_scorers", lambda _, people: fitted.append(set(people)) or {})
    assert list(verify(faces_of(pairs.people)[0], pairs, {"A": cosine})) == ["A"]
    for fold, people in enumerate(fitted):
        assert people == set(range(100)) - set(pairs.people[pairs.templates[pairs.folds == fold]].ravel())
    assert [len(people) for people in fitted] == [79] * 5


def test_joint_bayesian_beats_the_cosine_where_variation_is_anisotropic():
    pairs = folded_pairs(people=100)
    results = verify(faces_of(pairs.people)[0], pairs, {"A": cosine})
    assert results["E"].accuracy > results["A"].accuracy + 3


def test_two_videos_score_the_mean_of_their_frames_scores():
    starts, people = np.array([0, 15, 30, 37]), np.arange(52) // 4
    embeddings, _ = faces_of(people)
    pairs = Pairs(starts, None, np.array([[0, 1], [2, 3]]), np.array([True, False]), np.array([0, 1]))
    for scheme, scorer in fixed_scorers(ScoringModel.fit(embeddings, people)).items():
        left, right = scorer(embeddings)
        direct = [(left[:15] @ right[15:30].T).mean(), (left[30:37] @ right[37:].T).mean()]
        assert np.allclose(verify(embeddings, pairs, {scheme: scorer})[scheme].scores, direct)


@given(st.lists(st.tuples(st.integers(-5, 5), st.booleans()), min_size=1, max_size=30))
def test_the_best_threshold_has_the_highest_accuracy_even_with_ties(pairs):
    scores, same = map(np.array, zip(*pairs, strict=True))
    most = max(((scores >= threshold) == same).sum() for threshold in range(-5, 7))
    assert ((scores >= best_threshold(scores, same)) == same).sum() == most


def test_the_threshold_is_the_kth_highest_impostor_and_a_tie_is_accepted():
    top_impostors, genuine = np.arange(10.0, 0, -1), np.array([10.5, 10, 9, 8, 7.5])
    rates = [tar_at_far(genuine, top_impostors, impostors, 0.001) for impostors in (499, 500, 2499, 2500)]
    assert rates == [None, 0.4, 0.6, 0.8]


def test_the_equal_error_rate_is_scikit_learns():
    people = np.arange(200) // 5
    features, _ = cosine(faces_of(people)[0])
    upper = np.triu_indices(200, 1)
    far, tar, _ = roc_curve((people[:, None] == people)[upper], (features @ features.T)[upper])
    assert equal_error_accuracy(features, people) == pytest.approx(
        tar[np.abs(1 - tar - far).argmin()], abs=0.003
    )


def test_the_paired_difference_has_students_interval_and_the_mean_its_standard_error():
    pairs, rng = folded_pairs(), np.random.default_rng(0)
    result, baseline = (
        VerificationResult(pairs, pairs.same + rng.normal(0, noise, 200), np.full(5, 0.5))
        for noise in (0.3, 0.6)
    )
    interval = stats.ttest_rel(result.fold_accuracies, baseline.fold_accuracies).confidence_interval()
    assert difference_interval(result.fold_accuracies[None], baseline.fold_accuracies[None]) == pytest.approx(
        (result.accuracy - baseline.accuracy, *interval)
    )
    assert result.standard_error == pytest.approx(stats.sem(result.fold_accuracies))
    assert (result.sampled_accuracy(200), result.sampled_accuracy(202)) == (
        pytest.approx((result.accuracy, 0)),
        None,
    )


def test_blufr_in_blocks_equals_blufr_on_the_whole_matrix(monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_ROWS", 37)
    rng = np.random.default_rng(0)
    people = rng.permutation(np.concatenate([rng.integers(0, 400, 900), np.full(90, 399)]))
    embeddings, trials, direct = faces_of(people)[0], [], []
    for learned in (0, 1, 2):
        train, test = np.flatnonzero(people % 4 == learned), np.flatnonzero(people % 4 != learned)
        gallery = test[np.unique(people[test], return_index=True)[1][:100]]
        trials.append(Trial(train, test, gallery, probes := np.setdiff1d(test, gallery)))

        left, right = schemes.fold_scorers(embeddings[train], people[train])["E"](embeddings)
        scores, same, upper = left @ right.T, people[:, None] == people, np.triu_indices(len(test), 1)
        tested, genuine = scores[np.ix_(test, test)][upper], same[np.ix_(test, test)][upper]
        threshold = np.sort(tested[~genuine])[-round(0.001 * (~genuine).sum())]
        probed, own = scores[np.ix_(probes, gallery)], same[np.ix_(probes, gallery)]
        enrolled, best = own.any(axis=1), probed.max(axis=1)
        dir_threshold = np.sort(best[~enrolled])[-round(0.01 * (~enrolled).sum())]
        identified = own[range(len(probes)), probed.argmax(axis=1)] & (best >= dir_threshold)
        direct.append(
            [100 * np.mean(tested[genuine] >= threshold), 100 * identified[enrolled].mean(), genuine.sum()]
        )

    ours = open_set.run_trials(embeddings, Trials(people, trials), {"A": cosine})["E"]
    mean, deviation = np.mean(direct, axis=0), np.std(direct, axis=0, ddof=1)
    assert mean.min() > 1
    assert [ours.vr, ours.dir, ours.genuine_pairs] == pytest.approx([*(mean - deviation)[:2], mean[2]])
