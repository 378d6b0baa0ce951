import numpy as np
import pytest

from pyklr.scoring.evaluation import Evaluation, Share


@pytest.fixture
def evaluation():
    return Evaluation(
        classes=["a", "b"],
        index=np.arange(8),
        truth=np.array(list("aaabbxxx")),
        predicted=np.array(list("aabbaaab")),
        accepted=np.array([1, 1, 0, 1, 1, 1, 0, 0], bool),
        reject_score=np.array([0.1, 0.2, 0.7, 0.1, 0.3, 0.25, 0.8, 0.9]),
        serial=np.full(8, ""),
        azimuth=np.full(8, np.nan),
        in_training=np.array([1, 0, 0, 0, 0, 0, 0, 0], bool),
        errors=["c: the file is empty"],
    )


def test_a_worked_example(evaluation):
    assert evaluation.measures() == {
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


def test_the_interval_is_wilsons():
    z = 1.959964
    assert Share(20, 20).interval == pytest.approx((20 / (20 + z * z), 1))


def test_a_share_of_no_chips_has_no_value():
    assert (Share(0, 0).value, Share(0, 0).interval) == (None, None)
