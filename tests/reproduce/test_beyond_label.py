import numpy as np

from pyklr.reproduce.beyond_label import azimuth_errors, mean_over_splits


def test_azimuth_errors_go_the_short_way_round_and_skip_unknowns():
    found = np.array([359, 2, 10, -170, np.nan, 40])
    true = np.array([1, 357, 190, 185, 20, np.nan])
    np.testing.assert_allclose(azimuth_errors(found, true), [2, 5, 180, 5])


def test_figure_that_one_split_lacks_is_unknown():
    splits = [{"probability": 0.5, "estimate": np.nan}, {"probability": 1, "estimate": 0.9}]
    assert mean_over_splits(splits) == {"probability": 0.75, "estimate": None}
