"""The one check on pixels, for files and arrays alike, and what stands in for missing ones."""

import numpy as np

from pyklr.chips.convention import Convention
from pyklr.errors import ChipError

Region = tuple[slice, slice]

# Speckle puts a chip's quartiles a few decibels apart at any gain, and few targets stand higher
# above their ground than this. On MSTAR they are 8 to 10 dB apart, and peaks reach 46 dB.
_QUARTILES_APART = (2, 15)
_HIGHEST_PEAK = 60
_LOGARITHMIC_TAIL = 1.25  # Speckle's dark tail over its bright one is 1.6 in any logarithm.
_BRIGHTEST_DECIBELS = 100  # 16 bits reach 96.
_OFTEN_NEGATIVE, _MOSTLY_NEGATIVE, _MOST_MISSING = 0.25, 0.75, 0.5  # shares of the pixels
_SAMPLED = 1000

# The C++ core makes the same check, with these numbers.
CHECK_PARTS = {
    "check.nearest_quartiles": _QUARTILES_APART[0],
    "check.farthest_quartiles": _QUARTILES_APART[1],
    "check.highest_peak": _HIGHEST_PEAK,
    "check.logarithmic_tail": _LOGARITHMIC_TAIL,
    "check.brightest_decibels": _BRIGHTEST_DECIBELS,
    "check.often_negative": _OFTEN_NEGATIVE,
    "check.mostly_negative": _MOSTLY_NEGATIVE,
    "check.most_missing": _MOST_MISSING,
    "check.sampled": _SAMPLED,
}


def magnitudes(
    image: np.ndarray, convention: Convention, judged: Region, wanted: Region
) -> np.ndarray:
    """The `wanted` part of an image as magnitudes, with ground where pixels are missing (NaN).

    Only the `judged` part can fail the chip, since nothing outside it reaches the features.
    """
    part = image[wanted]
    if convention.pixels == "magnitude" and part.dtype.kind != "c" and not need_care(part[None]):
        return part
    if image.dtype.kind != "c":
        check_meaning(image[judged], convention)
    part = convention.to_magnitude(part)
    if part.dtype.kind != "f" or np.isfinite(part).all():
        return part
    whole = convention.to_magnitude(image)
    if np.isinf(whole[judged]).any():
        raise ChipError("the chip has pixels that are not finite (NaN or infinite)")
    if (missing := np.isnan(whole[judged]).mean()) > _MOST_MISSING:
        raise ChipError(
            f"{missing:.0%} of the pixels around the chip's centre are missing: "
            "nodata, or not finite (NaN)"
        )
    return np.where(np.isfinite(part), part, np.median(whole[np.isfinite(whole)]))


def check_meaning(values: np.ndarray, convention: Convention) -> None:
    """Refuse real pixels that are plainly not what they were declared to be."""
    (_refuse_grey_levels if convention.pixels == "decibel" else _refuse_decibels)(values)


def need_care(crops: np.ndarray) -> np.ndarray:
    """Which of these magnitudes hold a pixel that is negative or not finite, in one quick pass."""
    if crops.dtype.kind in "bu":
        return np.zeros(len(crops), bool)
    axes = tuple(range(1, crops.ndim))
    if crops.dtype.kind == "i" or crops.itemsize > 8:
        return ~((crops.min(axis=axes) >= 0) & np.isfinite(crops.max(axis=axes)))
    # As unsigned bits, NaN and every negative number lie above infinity.
    bits = crops.dtype.str.replace("f", "u")
    return crops.view(bits).max(axis=axes) >= np.array(np.inf, crops.dtype).view(bits)


def _refuse_decibels(values: np.ndarray) -> None:
    """Resampling, or subtracting noise, leaves some negative pixels too, but not like this."""
    if values.dtype.kind in "bu" or not (values < 0).any():
        return
    if not len(values := values[np.isfinite(values)]):
        return
    negative, peak = np.mean(values < 0), values.max()
    dark, lower, middle, upper, bright = _quantiles(values, [0.1, 0.25, 0.5, 0.75, 0.9])
    spread_like_decibels = (
        _QUARTILES_APART[0] <= upper - lower <= _QUARTILES_APART[1]
        and peak - middle <= _HIGHEST_PEAK
    )
    dark_tail, bright_tail = middle - dark, bright - middle
    # The logarithm gives speckle a long dark tail, where magnitudes have a long bright one.
    if (
        negative > _MOSTLY_NEGATIVE
        or dark_tail > _LOGARITHMIC_TAIL * bright_tail > 0
        or (spread_like_decibels and (negative > _OFTEN_NEGATIVE or dark_tail > bright_tail))
    ):
        share = "most" if negative > 0.5 else "some"
        raise ChipError(f"{share} pixels are negative: if they are decibels, set pixels to decibel")


def _refuse_grey_levels(values: np.ndarray) -> None:
    if (values < 0).any() or not len(lit := values[values > 0]):
        return
    peak, (lower, middle, upper) = float(lit.max()), _quantiles(lit, [0.25, 0.5, 0.75])
    too_wide = peak - middle > _HIGHEST_PEAK or upper - lower > _QUARTILES_APART[1]
    stretched = too_wide and (peak > _BRIGHTEST_DECIBELS or not (lit % 1).any())
    if peak < np.inf and (stretched or lower < peak <= 1):
        raise ChipError(
            f"the pixels are declared as decibels, but run up to {peak:.4g} like grey levels: "
            "rescale them to true decibels, or set pixels to magnitude if they are linear"
        )


def _quantiles(values: np.ndarray, shares: list[float]) -> list[float]:
    """From about a thousand of the values, which is exact enough and many times quicker."""
    ranked = np.sort(values[:: len(values) // _SAMPLED | 1])
    return [float(ranked[int(share * len(ranked))]) for share in shares]
