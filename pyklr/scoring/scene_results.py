"""Detecting in many scenes, on this machine's threads or on a cluster."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pyklr.chips import ChipList
from pyklr.chips.find import Location
from pyklr.detection.detector import Detector
from pyklr.detection.found import Detections
from pyklr.errors import SceneError
from pyklr.scenes import Scene, find_scenes, open_scene
from pyklr.scenes.scene import Locator, blaming
from pyklr.scoring.scene_stream import Advance, map_scenes
from pyklr.scoring.scores import DETECTION_COLUMNS, Table

if TYPE_CHECKING:
    from distributed import Client

_MOST_A_TASK = 8
_CORNERS = [[0, 1], [0, 3], [2, 3], [2, 1], [0, 1]]  # of a box's edges, once round
_DECIMALS = 9  # of a degree: a tenth of a millimetre


class SceneResult(NamedTuple):
    """What was found in one scene.

    Attributes
    ----------
    path : str
        The scene's name.
    found : Detections
        It is empty for a scene that failed.
    error : str or None
        Why the scene failed.
    rings : (candidates, 5, 2) array or None
        Each box as longitudes and latitudes in degrees, anticlockwise and closed.
    picture : bytes or None
        What `draw` gave.

    Examples
    --------
    >>> from pyklr import Recognizer
    >>> from pyklr.chips.simulate import simulate_chips
    >>> chips = simulate_chips(12, n_classes=2)
    >>> detector = Detector(Recognizer(exact=True).fit(chips))
    >>> next(detect_paths(detector, "absent.tif")).error
    'absent.tif: no such file or directory'
    """

    path: str
    found: Detections
    error: str | None = None
    rings: np.ndarray | None = None
    picture: bytes | None = None

    def table(self) -> Table:
        """Its rows, with the columns of `pyklr detect`."""
        found = self.found
        texts = [self.path] * len(found), found.label.tolist()
        columns = (
            *texts,
            found.accepted,
            found.score,
            *found.box.T,
            found.probability,
            found.azimuth,
        )
        rings = {} if self.rings is None else {"ring": self.rings}
        return Table(**dict(zip(DETECTION_COLUMNS, columns, strict=True)), **rings)


def detect_paths(
    detector: Detector,
    data: Location | Sequence[Location] | ChipList,
    *,
    refused: bool = False,
    on_map: bool = False,
    draw: Callable[[Scene, Detections, Detector], bytes] | None = None,
    client: "Client | None" = None,
    advance: Advance = None,
) -> Generator[SceneResult, None, None]:
    """Search many scenes. One that cannot be read stops no other.

    Parameters
    ----------
    detector : Detector
        A detector that has a model.
    data : path or list of paths
        Files, folders, archives or manifests, as `pyklr detect` takes them.
    refused : bool
        Also keep the candidates below the threshold.
    on_map : bool
        Give each result its `rings`.
    draw : callable, optional
        It makes each result's `picture` from the scene, its detections and the detector.
    client : distributed.Client, optional
        Its Dask workers then read and search the scenes.
    advance : callable, optional
        It is told of each share of a scene that is done.

    Yields
    ------
    SceneResult
        One for each scene, in order.

    Examples
    --------
    >>> from pyklr import Recognizer
    >>> from pyklr.chips.simulate import simulate_chips
    >>> chips = simulate_chips(12, n_classes=2)
    >>> detector = Detector(Recognizer(exact=True).fit(chips))
    >>> np.save("scene.npy", chips[0].image)
    >>> [result.found.label.tolist() for result in detect_paths(detector, "scene.npy")]
    [['SIM1']]
    """
    scenes = data if isinstance(data, ChipList) else find_scenes(data)
    work = partial(_results, detector.for_scoring(), refused, on_map, draw)
    if client is None:
        yield from work(scenes, advance)
        return
    from pyklr.scoring.cluster import map_on_cluster

    with closing(map_on_cluster(partial(_listed, work), scenes, client, 1, _MOST_A_TASK)) as parts:
        for part in parts:
            yield from part
            if advance:
                advance(len(part))


def _listed(work: Callable[..., Any], scenes: ChipList) -> list[SceneResult]:
    return [*work(scenes, None)]


def _results(
    detector: Detector,
    refused: bool,
    on_map: bool,
    draw: Callable[[Scene, Detections, Detector], bytes] | None,
    scenes: ChipList,
    advance: Advance,
) -> Generator[SceneResult, None, None]:
    convention, nothing = detector.convention, Detections.none(detector.classes_)

    def open_one(entry: tuple[str, Any]) -> tuple[Scene, Locator | None]:
        name, (path, listed) = entry
        scene = open_scene(path, convention, scenes.spacing, name).with_spacing(listed.spacing)
        return scene, scene.to_map() if on_map else None

    def search(opened: tuple[Scene, Locator | None], advance: Advance) -> SceneResult:
        scene, locate = opened
        found = detector.detect_in(scene, advance)
        found = found if refused else found[found.accepted]
        with blaming(scene.name):
            rings = _rings(found.box, locate) if locate else None
        return SceneResult(scene.name, found, None, rings, draw and draw(scene, found, detector))

    entries = [*zip(scenes.names, scenes.entries(), strict=True)]
    with closing(map_scenes(open_one, search, entries, detector.n_jobs, advance)) as results:
        for name, result in zip(scenes.names, results, strict=True):
            yield (
                result
                if isinstance(result, SceneResult)
                else SceneResult(name, nothing, str(result))
            )


def _rings(boxes: np.ndarray, locate: Locator) -> np.ndarray:
    if not len(boxes):
        return np.empty((0, len(_CORNERS), 2))
    rings = locate(boxes[:, _CORNERS].reshape(-1, 2)).reshape(len(boxes), -1, 2)
    if not (np.isfinite(rings).all() and np.abs(rings[..., 1]).max() <= 90):
        raise SceneError("its coordinates lie outside the Earth: write CSV instead")
    # A box on the antimeridian keeps its corners together.
    rings[..., 0] = np.unwrap((rings[..., 0] + 180) % 360 - 180, period=360)
    (east, north), (across, up) = (rings[:, 1] - rings[:, 0]).T, (rings[:, 2] - rings[:, 1]).T
    is_clockwise = east * up < north * across
    rings[is_clockwise] = rings[is_clockwise, ::-1]
    return rings.round(_DECIMALS)
