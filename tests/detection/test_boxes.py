import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyklr.detection import boxes, measures


@given(st.integers(0, 999), st.sampled_from([0, 1, 30, 450]))
def test_suppression_is_the_plain_greedy_one(seed, count):
    random = np.random.default_rng(seed)
    given = boxes.around(random.uniform(0, 400, (count, 2)), random.lognormal(2.5, 0.8, (count, 2)))
    kept = []
    for number, box in enumerate(given):
        least = np.minimum(boxes.sizes(given[kept]), boxes.sizes(box)) ** 2
        covered = boxes.shared_area(given[kept], box) > 0.7 * least
        if not ((boxes.overlaps(given[kept], box) > 0.3) | covered).any():
            kept.append(number)
    assert np.flatnonzero(boxes.suppress(given) == np.arange(count)).tolist() == kept


def test_a_target_takes_one_detection():
    marks = np.array([[0.0, 0, 10, 10], [20, 0, 30, 10]])
    found = np.array([[1.0, 0, 11, 10], [0, 0, 10, 10], [24, 0, 34, 10], [50, 0, 60, 10]])
    assert measures.match(found, marks, measures.by_overlap).tolist() == [0, -1, -1, -1]
    assert measures.match(found, marks, measures.by_centre).tolist() == [0, -1, 1, -1]
    assert measures.match(found, marks, measures.within(30)).tolist() == [0, 1, -1, -1]


def test_average_precision():
    scores, hits = np.array([0.9, 0.8, 0.7, 0.6]), np.array([True, False, True, True])
    assert measures.average_precision(scores, hits, 4) == pytest.approx((1 + 0.75 + 0.75) / 4)
    assert measures.average_precision(np.ones(2), np.array([True, False]), 1) == 0.5
