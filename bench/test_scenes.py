"""Whole scenes: against a plain CFAR in OpenCV, and time and memory as they grow."""

import numpy as np
import pytest

from bench import scenes
from bench.processes import run_python
from bench.workloads import DATA
from pyklr import Detector
from tests.scenery import field, ship_detector

GUARD, OUTER, SIGMAS = 61, 91, 5
SIDES = {37: 6083, 370: 19235}  # by megapixels


@pytest.fixture(scope="module")
def ground():
    """MiniSAR's scenes at 0.2 m side by side, or a simulated one."""
    if not DATA:
        return field().image
    return np.hstack([scene[:819] for scene in scenes.minisar(DATA)])


@pytest.fixture(scope="module")
def detectors(default_model):
    ships = Detector().fit_marked(scenes.ssdd_scenes(DATA)[::3]) if DATA else ship_detector()
    return {"chips": Detector(default_model), "marks": ships}


def mosaic(ground, rows, columns):
    """Each course starts one scene later, so that mosaics of all sizes hold the same mix."""
    courses, own = np.divmod(rows, len(ground))
    starts, across = courses * ground.shape[1] // 6, np.arange(columns)
    pairs = zip(own, starts, strict=True)
    return np.array([ground[row].take(start + across, mode="wrap") for row, start in pairs])


def opencv_cfar(image):
    import cv2

    def ring_means(values):
        outer, guard = (cv2.boxFilter(values, -1, (n, n), normalize=False) for n in (OUTER, GUARD))
        share = 1 / (OUTER**2 - GUARD**2)
        return cv2.addWeighted(outer, share, guard, -share, 0, dst=outer)

    mean, square = ring_means(image), ring_means(cv2.multiply(image, image))
    variance = cv2.max(cv2.subtract(square, cv2.multiply(mean, mean), dst=square), 0, dst=square)
    bar = cv2.scaleAdd(cv2.sqrt(variance, dst=square), SIGMAS, mean, dst=square)
    return cv2.connectedComponentsWithStats(cv2.compare(image, bar, cv2.CMP_GT))


@pytest.mark.parametrize("contender", ["OpenCV", "native, chips", "native, marks"])
@pytest.mark.parametrize("side", [1000, SIDES[37]])
def test_detect(timed, ground, detectors, side, contender):
    image = mosaic(ground, range(side), side)
    search = opencv_cfar if contender == "OpenCV" else detectors[contender.split()[1]].detect
    timed(f"detect, {side**2 / 1e6:.0f} megapixels", contender, lambda: search(image), seconds=6)


@pytest.fixture(scope="module", params=SIDES)
def geotiff(request, ground, tmp_path_factory):
    """Float32 in plain strips, as GDAL writes by default."""
    import rasterio

    side, path = SIDES[request.param], tmp_path_factory.mktemp("scene") / "scene.tif"
    where = {"crs": "EPSG:32613", "transform": rasterio.Affine(0.2, 0, 35e4, 0, -0.2, 388e4)}
    with rasterio.open(path, "w", "GTiff", side, side, 1, dtype="float32", **where) as file:
        for top in range(0, side, 1024):
            rows = range(top, min(top + 1024, side))
            file.write(mosaic(ground, rows, side), 1, window=((top, rows.stop), (0, side)))
    yield request.param, path
    path.unlink()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["chips", "marks"])
@pytest.mark.parametrize("interface", ["Python", "command"])
def test_geotiff(timed, geotiff, detectors, tmp_path, kind, interface):
    (megapixels, path), detector = geotiff, detectors[kind]
    case, contender = f"detect, a GeoTIFF of {megapixels} megapixels", f"{interface}, {kind}"
    rounds = 1 if (kind, megapixels, interface) == ("marks", 370, "command") else 3
    if interface == "Python":
        timed(case, contender, lambda: detector.detect(path), rounds=rounds)
        return
    detector.save(tmp_path / "m.klr")
    command = "-m", "pyklr", "detect", tmp_path / "m.klr", path, "-o", tmp_path / "found.csv"
    timed.note(peak_mb=timed(case, contender, lambda: run_python(*command), rounds=rounds))
