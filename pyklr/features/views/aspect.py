"""The azimuth of each view. Collections count azimuth in many ways, so the chips must say which."""

import numpy as np

from pyklr.features.views.making import Views

_FEWEST_CHIPS = 8
_CLEAR_LEAD = 0.3  # of one sense over the other, in agreement with the bodies' long axes
_SNAP = 30  # Azimuth is nearly always counted from the range or the cross-range direction.


def azimuths_of(views: Views, azimuths: np.ndarray) -> np.ndarray:
    """From those of the chips. A turned or mirrored view gets NaN if their bodies are no guide."""
    degrees, known = azimuths[views.chip], np.isfinite(azimuths)
    axes, waves = views.axis[views.firsts][known], np.exp(2j * np.radians(azimuths[known]))
    along, against = axes @ waves.conj(), axes @ waves
    if (
        known.sum() < _FEWEST_CHIPS
        or abs(abs(along) - abs(against)) <= _CLEAR_LEAD * abs(axes).sum()
    ):
        return np.where(views.is_mirrored | (views.turn != 0), np.nan, degrees)
    sense, agreement = (1, along) if abs(along) > abs(against) else (-1, against)
    # A mirror leaves alone the azimuth at which a body lies along range. This is twice that.
    twice = -sense * np.degrees(np.angle(agreement))
    nearest = 180 * np.round(twice / 180)
    twice = nearest if abs(twice - nearest) < _SNAP else twice
    degrees = degrees - sense * views.turn
    return np.where(views.is_mirrored, twice - degrees, degrees)
