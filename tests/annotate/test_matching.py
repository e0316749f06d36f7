from itertools import permutations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from webface.annotate.algorithms.matching import match_above_threshold, match_by_similarity

THRESHOLD, MARGIN = 0.4, 0.03
SCORES = arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=4), elements=st.integers(0, 50)).map(
    lambda steps: steps / 50
)


def outcome(scores):
    return [
        match.reason or match.tag for match in match_above_threshold(np.array(scores) - THRESHOLD, MARGIN)
    ]


def labels(scores):
    matches = match_above_threshold(scores - THRESHOLD, MARGIN)
    return {face: match.tag for face, match in enumerate(matches) if not match.reason}


def test_a_face_or_a_tag_may_stay_unmatched():
    assert outcome([[0.8, 0.1], [0.2, 0.3]]) == [0, "no_match"]


def test_the_photo_is_matched_as_a_whole():
    assert outcome([[0.8, 0.7], [0.75, 0.1]]) == [1, 0]


def test_matches_that_tie_within_the_margin_are_unsure():
    assert outcome([[0.8], [0.79]]) == ["unsure", "unsure"]
    assert outcome([[0.8, 0.79]]) == ["unsure"]
    assert outcome([[0.8], [0.6]]) == [0, "outmatched"]


def test_the_papers_rule_gives_every_tag_a_face():
    matches = match_by_similarity(np.array([[0.8, 0.1], [0.2, 0.05], [0.0, 0.0]]))
    assert [match.reason or match.tag for match in matches] == [0, 1, "outmatched"]


@given(SCORES)
def test_labels_are_one_to_one_and_in_every_best_matching(scores):
    tag_of = labels(scores)
    assert len(set(tag_of.values())) == len(tag_of)
    assert all(scores[pair] > THRESHOLD for pair in tag_of.items())

    faces, tags = scores.shape
    gains = np.hstack([(scores - THRESHOLD).clip(min=0), np.zeros((faces, faces))])
    matchings = np.array([*permutations(range(tags + faces), faces)])  # past the tags, a face is unmatched
    totals = gains[range(faces), matchings].sum(axis=1)
    best_matchings = matchings[totals > totals.max() - 1e-9]
    for face, tag in tag_of.items():
        assert (best_matchings[:, face] == tag).all()


@given(SCORES)
def test_the_order_of_faces_and_tags_does_not_matter(scores):
    faces, tags = scores.shape
    mirrored = {faces - 1 - face: tags - 1 - tag for face, tag in labels(scores[::-1, ::-1]).items()}
    assert mirrored == labels(scores)
