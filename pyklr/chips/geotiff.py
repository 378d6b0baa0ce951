"""The size on the ground of a GeoTIFF's pixels."""

import math
from typing import Any

import numpy as np

from pyklr.chips.spacing import Spacing, stated_spacing

_PROJECTED, _GEOGRAPHIC = 1, 2
EARTH_RADIUS = 6_378_137.0
_METRES_A_UNIT = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937, 9036: 1000.0}  # By EPSG code.
_WEB_MERCATOR = (3857, 3785)
FINEST_METRES = 0.001


def ground_spacing(page: Any) -> Spacing | None:
    """The metres between rows and between columns, or None if the file does not say."""
    if matrix := page.tags.valueof("ModelTransformationTag"):
        transform = np.reshape(matrix, (4, 4))
        steps, north = transform[:2, :2], transform[1, 3]
    elif scale := page.tags.valueof("ModelPixelScaleTag"):
        steps, north = np.diag(scale[:2]), page.tags.valueof("ModelTiepointTag", [0] * 6)[4]
    else:
        return None
    keys = page.geotiff_tags or {}
    lengths = np.hypot(*steps)
    if (lengths == 1).all() and keys.get("GTModelTypeGeoKey") != _PROJECTED:
        return None  # This transform only counts the pixels.
    if keys.get("GTModelTypeGeoKey") == _GEOGRAPHIC:
        degree = math.radians(EARTH_RADIUS)
        metres = [degree * math.cos(math.radians(north)), degree]
    elif keys.get("ProjectedCSTypeGeoKey") in _WEB_MERCATOR:
        metres = [1 / math.cosh(north / EARTH_RADIUS)] * 2
    elif "ProjLinearUnitsGeoKey" in keys or keys.get("GTModelTypeGeoKey") == _PROJECTED:
        unit = keys.get("ProjLinearUnitSizeGeoKey", math.nan)
        metres = [_METRES_A_UNIT.get(keys.get("ProjLinearUnitsGeoKey", 9001), unit)] * 2
    elif lengths.min() < FINEST_METRES:
        return None  # With no coordinate system, these must be degrees.
    else:
        metres = [1.0, 1.0]
    columns, rows = np.hypot(*(steps * np.array(metres)[:, None]))
    return stated_spacing(rows, columns)
