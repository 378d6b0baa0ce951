"""Chips at the edges of what the C++ core must take as NumPy does."""

import numpy as np


def extremes(chip):
    """Usable float32 chips, by name, made from one ordinary chip of 128×128 pixels."""
    chip, rng = np.float32(chip / chip.max()), np.random.default_rng(0)

    def changed(where, value, base=chip):
        copy = np.array(base, np.float32)
        copy[where] = value
        return copy

    return {
        "plain": chip,
        "zeros": 0 * chip,
        "minus zeros": -0.0 * chip,
        "flat": 0 * chip + 7,
        "a point": changed((64, 60), 1, 0 * chip),
        "a point in the crop's corner": changed((20, 107), 1, 0 * chip),
        "a point outside the crop": changed((3, 3), 1, 0 * chip),
        "a point on flat ground": changed((50, 70), 300, 0 * chip + 1),
        "a glint": changed((64, 64), 1e6),
        "a line": changed(np.s_[:, 64], 1, 0 * chip),
        "half dark": changed(np.s_[:, :60], 0),
        "speckle": np.float32(rng.rayleigh(size=chip.shape)),
        "huge": chip * np.float32(3e38),
        "large": chip * np.float32(1e9),
        "small": chip * np.float32(1e-9),
        "tiny": chip * np.float32(1e-30),
        "denormal": chip * np.float32(1e-39),
        "undershoot": chip - np.quantile(chip, 0.05).astype(np.float32),
        "some NaN": changed(rng.random(chip.shape) < 0.1, np.nan),
        "a NaN edge": changed(np.s_[:, :41], np.nan),
        "NaN outside the crop": changed(np.s_[:10], np.nan),
        "infinity outside the crop": changed((0, 0), np.inf),
        "NaN inside and infinity outside": changed((0, 0), np.inf, changed((60, 60), np.nan)),
    }


def unusable(chip):
    """Float32 chips that a model of magnitudes refuses, by a word of the cause."""
    centre = np.zeros(chip.shape, bool)
    centre[64, 64] = True
    return {
        "infinite": np.where(centre, np.inf, chip).astype(np.float32),
        "missing": np.where(np.arange(128) < 70, np.nan, chip).astype(np.float32),
        "decibels": np.float32(20 * np.log10(chip / chip.max() + 1e-4)),
    }


def as_declared(chips, pixels, shadow):
    """Magnitudes with the shadow upward, as a user with this convention would hold them."""
    chips = np.rot90(chips, -["up", "right", "down", "left"].index(shadow), axes=(-2, -1))
    chips = np.float32(chips / chips.max() + 1e-4)
    return {"magnitude": chips, "power": chips**2, "decibel": 20 * np.log10(chips)}[pixels]


# Each number is rounded in about 100 steps of float32, and features have unit length.
FEATURE_TOLERANCE = 100 * np.finfo(np.float32).eps
# The kernel's exponent moves by 2γ, at most 6, for each unit that features move.
NOVELTY_TOLERANCE = 6 * FEATURE_TOLERANCE


def assert_same_decisions(found, expected, threshold):
    """Labels and decisions may differ only at near-ties."""
    np.testing.assert_allclose(found.scores, expected.scores, rtol=0, atol=10 * NOVELTY_TOLERANCE)
    ranked = np.sort(expected.scores, axis=1)
    clear = ranked[:, -1] - ranked[:, -2] > 20 * NOVELTY_TOLERANCE
    np.testing.assert_array_equal(found.label[clear], expected.label[clear])
    np.testing.assert_allclose(found.novelty, expected.novelty, rtol=0, atol=NOVELTY_TOLERANCE)
    away = np.abs(expected.novelty - threshold) > NOVELTY_TOLERANCE
    np.testing.assert_array_equal(found.accepted[away], expected.accepted[away])
    np.testing.assert_array_equal(np.isnan(found.azimuth), np.isnan(expected.azimuth))
    turn = (found.azimuth - expected.azimuth + 180) % 360 - 180
    assert not (np.abs(turn[clear & expected.accepted]) > 0.01).any()
