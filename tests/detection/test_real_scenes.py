"""The protocols of docs/accuracy.md. The implants are simulated."""

import pytest

from bench import scenes


@pytest.mark.thorough
def test_vehicles_implanted_in_minisar(real_data):
    figures = scenes.implants(real_data, *scenes.soc(real_data))
    assert figures["found_and_named"] >= 0.95
    assert figures["n_false_alarms"] <= figures["n_scenes"] / 3


@pytest.mark.parametrize("missions", [(2, 4), pytest.param((4, 2), marks=pytest.mark.thorough)])
def test_carabas_from_another_mission(real_data, missions):
    figures = scenes.carabas(real_data, *missions)
    assert figures["found_at_one_false_alarm"] >= 0.75
    assert figures["found"] >= 0.75
    assert figures["false_alarms_per_km2"] < 2


@pytest.mark.thorough
def test_ssdd(real_data):
    assert scenes.ssdd(real_data)["ap50"] >= 0.8
