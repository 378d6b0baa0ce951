import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from pyklr import ChipError, ChipFeatures, PyklrError


def test_it_needs_no_fit_and_survives_cloning_and_pickling(chips):
    features = ChipFeatures("paper", size=5)
    copy = make_pipeline(pickle.loads(pickle.dumps(clone(features))))
    assert_array_equal(copy.transform(chips), features.fit_transform(chips))


def test_a_list_may_mix_sizes_and_complex_chips(chips):
    mixed = [chips[0], chips[1, 10:-10, 4:-4], chips[2] * np.exp(2j)]
    assert_allclose(ChipFeatures().transform(mixed), ChipFeatures().transform(chips[:3]), atol=1e-5)


def test_a_grid_search_reaches_its_settings(chips):
    pipeline = make_pipeline(ChipFeatures("paper"), KNeighborsClassifier(1))
    search = GridSearchCV(pipeline, {"chipfeatures__size": [1, 10]}, cv=2)
    search.fit(np.concatenate([chips[:8]] * 2), list(range(8)) * 2)
    assert (search.best_params_, search.best_score_) == ({"chipfeatures__size": 10}, 1)


def test_a_data_frame_has_a_name_for_each_feature(chips):
    frame = ChipFeatures("paper", size=2).set_output(transform="pandas").fit_transform(chips)
    assert list(frame.columns) == ["paper0", "paper1", "paper2", "paper3"]


def test_fit_checks_the_settings(chips):
    with pytest.raises(PyklrError, match="not 'Robust'"):
        ChipFeatures("Robust").fit(chips)


def test_a_chip_that_is_too_small_is_refused():
    with pytest.raises(ChipError, match="15×128 pixels, smaller than the least"):
        ChipFeatures().transform(np.ones((1, 15, 128)))
