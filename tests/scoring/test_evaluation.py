from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score, roc_curve

from pyklr.scoring.evaluation import Evaluation, Share, roc


@pytest.fixture
def evaluation():
    return Evaluation(
        classes=["a", "b"],
        index=np.arange(8),
        truth=np.array(list("aaabbxxx")),
        predicted=np.array(list("aabbaaab")),
        accepted=np.array([1, 1, 0, 1, 1, 1, 0, 0], bool),
        reject_score=np.array([0.1, 0.2, 0.7, 0.1, 0.3, 0.25, 0.8, 0.9]),
        probability=np.array([1, 0.9, 0.4, 0.8, 0.4, 1, 1, 1]),
        predicted_azimuth=np.array([358, 10, 180, np.nan, 7, 0, 0, 0]),
        serial=np.full(8, ""),
        azimuth=np.array([2, 16, 0, 5, np.nan, 0, 0, 0]),
        depression=np.array([17.2, 16.8, 15, 15, np.nan, 15, 45, np.nan]),
        in_training=np.array([1, 0, 0, 0, 0, 0, 0, 0], bool),
        errors=["c: the file is empty"],
    )


def test_a_worked_example(evaluation):
    assert evaluation.mean_probability() == pytest.approx(0.7)
    assert evaluation.measures() == {
        "azimuth_within_5": Share(1, 3),
        "accuracy": Share(3, 5),
        "accuracy_outside_training": Share(2, 4),
        "accuracy_after_rejection": Share(3, 4),
        "known_kept": Share(4, 5),
        "unknown_rejected": Share(2, 3),
        "accepted_right": Share(3, 5),
    }
    summary = evaluation.summary()
    assert summary["reject_auc"] == pytest.approx(13 / 15)
    assert summary["confusion"] == {
        "a": {"a": 2, "b": 1},
        "b": {"a": 1, "b": 1},
        "x": {"a": 2, "b": 1},
    }
    counts = [
        summary[f"n_{kind}"] for kind in ("chips", "known", "unknown", "failed", "in_training")
    ]
    assert counts == [9, 5, 3, 1, 1]


def test_rejected_chips_have_a_column_of_their_own(evaluation):
    assert evaluation.confusion_with_rejected().tolist() == [[2, 0, 1], [1, 1, 0], [1, 0, 2]]
    summary = evaluation.summary()
    assert summary["confusion_accepted"]["a"] == {"a": 2, "b": 0}
    assert summary["rejected"] == {"a": 1, "b": 0, "x": 2}


def test_known_chips_by_whole_degrees_of_depression(evaluation):
    keys = "depression", "n_known", "accuracy", "known_kept"
    rows = [[row[key] for key in keys] for row in evaluation.summary()["by_depression"]]
    assert rows == [[15, 2, 0.5, 0.5], [17, 2, 1, 1], [None, 1, 0, 1]]
    only_unknowns = replace(evaluation, depression=np.where(evaluation.known, np.nan, 15))
    assert only_unknowns.summary()["by_depression"] == []


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a", "rejected", "x"]),
            st.sampled_from(["a", "rejected"]),
            st.booleans(),
            st.floats(0, 90) | st.just(np.nan),
        )
    )
)
def test_every_chip_is_counted_once(chips):
    columns = zip(("a", "a", True, 17), *chips, strict=True)
    truth, predicted, accepted, depression = map(np.array, columns)
    zeros = np.zeros(len(truth))
    facts = zeros.astype(str), zeros, depression, zeros > 0
    evaluation = Evaluation(
        ["a", "rejected"], zeros, truth, predicted, accepted, *[zeros] * 3, *facts, []
    )
    before, after = evaluation.confusion(), evaluation.confusion_with_rejected()
    assert before.sum(axis=1).tolist() == after.sum(axis=1).tolist()
    assert (after.sum(), after[:, -1].sum()) == (len(truth), np.sum(~accepted))
    assert (sum(evaluation.depressions().values()) == evaluation.known).all()


@given(st.integers(0, 10**6), st.integers(0, 10**6))
@example(20, 0)
@example(0, 1)
def test_the_interval_is_wilsons(hits, misses):
    assume(total := hits + misses)
    low, high = Share(hits, total).interval
    assert (low, high) == pytest.approx(binomtest(hits, total).proportion_ci(method="wilson"))
    assert 0 <= low <= hits / total <= high <= 1


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 12)), max_size=60))
def test_the_curve_is_scikit_learns(chips):
    wanted, scores = map(np.array, zip((True, 5), (False, 5), *chips, strict=True))
    *curve, area = roc(wanted, scores / 12)
    np.testing.assert_allclose(curve, roc_curve(wanted, -scores)[:2])
    assert area == pytest.approx(roc_auc_score(wanted, -scores))


def test_a_share_of_no_chips_has_no_value():
    assert (Share(0, 0).value, Share(0, 0).interval) == (None, None)
