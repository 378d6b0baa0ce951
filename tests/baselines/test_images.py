import numpy as np
import pytest

from pyklr.baselines import DCTFeatures, FourierFeatures, TemplateClassifier
from pyklr.errors import PyklrError

IMAGES = np.random.default_rng(0).random((6, 8, 8))
ROWS = IMAGES.reshape(6, -1)


def without_constant(spectra):
    rows = spectra.reshape(len(spectra), -1)[:, 1:]
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def bar(row, column=8):
    image = np.full((24, 24), 0.01)
    image[row : row + 2, column : column + 8] = 1
    image[row, column] = 3
    return image


def test_dct_features_are_sums_of_cosines():
    cosines = np.cos(np.pi * np.outer(np.arange(3), np.arange(8) + 0.5) / 8)
    cosines[0] /= np.sqrt(2)
    expected = without_constant(cosines @ IMAGES @ cosines.T)
    np.testing.assert_allclose(DCTFeatures(3).fit_transform(ROWS), expected)


def test_fourier_features_are_magnitudes_that_ignore_a_shift():
    waves = np.exp(-2j * np.pi * np.outer([0, 1, 2, -2, -1], np.arange(8)) / 8)
    expected = without_constant(np.abs(waves @ IMAGES @ waves[:3].T))
    moved = np.roll(IMAGES, (2, 3), axis=(1, 2)).reshape(6, -1)
    np.testing.assert_allclose(FourierFeatures(3).fit_transform(moved), expected)


def test_template_residuals_are_least_squares_fits_to_the_means_of_each_step():
    model = TemplateClassifier(mask=1, power=1, reach=0)
    model.fit(ROWS[:5], list("aaabb"), azimuth=[1, 369, 11, 200, 209.9])
    units = ROWS / np.linalg.norm(ROWS, axis=1, keepdims=True)
    first, second, third = (
        np.linalg.lstsq(units[rows].mean(axis=0)[:, None], units[5])[1][0]
        for rows in ([0, 1], [2], [3, 4])
    )
    np.testing.assert_allclose(model.residuals(7 * ROWS[5:]), [[min(first, second), third]])


def test_templates_ignore_what_is_outside_the_mask_and_search_nearby():
    model = TemplateClassifier(mask=0.1, reach=1)
    model.fit([bar(11).ravel(), bar(11).T.ravel()], ["flat", "upright"], azimuth=[0, 0])
    chip = bar(12, 7)
    chip[0, 0] = 100
    flat, upright = model.residuals([chip.ravel()])[0]
    assert flat == pytest.approx(0, abs=1e-12)
    assert upright > 0.3


@pytest.mark.parametrize("azimuth", [None, [0, 1, 2, 3, 4, None], [0]])
def test_templates_say_that_they_need_azimuth(azimuth):
    with pytest.raises(PyklrError, match="needs the azimuth"):
        TemplateClassifier().fit(ROWS, list("aaabbb"), azimuth=azimuth)


def test_rows_must_be_square_images():
    with pytest.raises(PyklrError, match="square image, not 63 pixels"):
        DCTFeatures(3).fit(ROWS[:, 1:])
