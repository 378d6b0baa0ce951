import numpy as np
import pytest

from pyklr.reproduce.damage import KINDS, Damage, body_of

GROUND, VEHICLE = 10, 250
CHIP = np.full((104, 104), GROUND, np.uint8)
CHIP[42:62, 37:67] = VEHICLE
CHIPS = np.stack([CHIP] * 20)


def test_body_is_the_bright_middle_with_a_narrow_margin():
    chip = CHIP.copy()
    chip[:15, :15] = VEHICLE
    body = body_of(chip)
    assert body[41:63, 37:67].all()
    assert body.sum() == body[39:65, 34:70].sum()


def test_even_ground_has_no_body():
    assert not body_of(np.full((104, 104), GROUND)).any()


def test_replaced_pixels_are_uniform_up_to_the_peak():
    damaged = Damage("replaced", 0.15).done_to(CHIPS)
    struck = damaged != CHIPS
    assert struck.mean() == pytest.approx(0.15, abs=0.005)
    quartiles = np.quantile(damaged[struck], np.linspace(0, 1, 5))
    np.testing.assert_allclose(quartiles, np.linspace(0, VEHICLE, 5), atol=3)


@pytest.mark.parametrize(("decibels", "added"), [(10, 0.1), (0, 1), (-5, 3.162)])
def test_noise_adds_its_share_of_the_mean_power(decibels, added):
    power = np.mean(Damage("noise", decibels).done_to(CHIPS) ** 2)
    assert power / np.mean(CHIP.astype(float) ** 2) - 1 == pytest.approx(added, rel=0.03)


def test_hidden_share_of_the_body_becomes_ground_from_any_side():
    body = body_of(CHIP)
    chip = np.where(body & (CHIP == GROUND), GROUND + 1, CHIP)  # So that its margin shows too.
    middle, sides = np.argwhere(body).mean(axis=0), set()
    for damaged in Damage("hidden", 0.4).done_to(np.stack([chip] * 20)):
        covered = damaged != chip
        assert covered[body].mean() == pytest.approx(0.4, abs=0.01)
        assert not covered[~body].any()
        assert (damaged[covered] == GROUND).all()
        offset = np.argwhere(covered).mean(axis=0) - middle
        assert np.hypot(*offset) > 5
        sides.add(tuple(offset > 0))
    assert len(sides) == 4


@pytest.mark.parametrize("gain", [0.5, 2])
def test_ground_is_scaled_up_to_a_soft_edge(gain):
    gains = Damage("ground", gain).done_to(CHIPS[:1])[0] / CHIP
    np.testing.assert_allclose(gains[46:58, 41:63], 1)
    np.testing.assert_allclose(gains[:34], gain)
    assert np.abs(np.diff(gains, axis=0)).max() == pytest.approx(0.4 * abs(gain - 1), rel=0.02)


def test_blur_spreads_a_point_by_sigma():
    point = np.zeros((1, 104, 104))
    point[0, 52, 52] = 1
    profile = Damage("blur", 2).done_to(point)[0].sum(axis=0)
    assert profile @ (np.arange(104) - 52) ** 2 == pytest.approx(2**2, rel=0.01)


@pytest.mark.parametrize("looks", [1, 4])
def test_speckle_keeps_the_mean_power_and_has_its_number_of_looks(looks):
    gains = (Damage("speckle", looks).done_to(CHIPS) / CHIPS) ** 2
    assert (gains.mean(), 1 / gains.var()) == pytest.approx((1, looks), rel=0.02)


@pytest.mark.parametrize("kind", KINDS)
def test_damage_is_repeatable_and_leaves_its_input_alone(kind):
    crops = CHIPS[:2].astype(float)
    damaged = Damage(kind, 0.5).done_to(crops)
    np.testing.assert_array_equal(crops, CHIPS[:2])
    np.testing.assert_array_equal(damaged, Damage(kind, 0.5).done_to(CHIPS[:2]))


@pytest.mark.parametrize("kind", KINDS)
def test_blank_chip_stays_blank(kind):
    assert not Damage(kind, 0.5).done_to(np.zeros((1, 104, 104))).any()
