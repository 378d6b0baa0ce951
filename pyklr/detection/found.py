"""What a detector says of a scene."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pyklr.detection import boxes


@dataclass(frozen=True, eq=False)
class Detections:
    """What `Detector.detect` says of each candidate, the likeliest first. It takes any NumPy index.

    Attributes
    ----------
    box : (candidates, 4) array
        xmin, ymin, xmax and ymax, as pixel edges of the scene, with x across.
    label : (candidates,) array
        The likeliest class, which a refused candidate keeps.
    score : (candidates,) array
        From 0 to 1. A larger score is a likelier target, from one scene to another too.
    accepted : (candidates,) bool array
        Whether the score reaches the detector's threshold.
    probability : (candidates,) array
        That of the label, given that the target is of a known class.
    azimuth : (candidates,) array
        Degrees, as the recognizer gives them, or NaN.

    Examples
    --------
    >>> from pyklr import Detector, Recognizer
    >>> from pyklr.chips.simulate import simulate_chips
    >>> chips = simulate_chips(12, n_classes=2)
    >>> found = Detector(Recognizer(exact=True).fit(chips)).detect(chips[0])
    >>> found[found.accepted].box.shape
    (1, 4)
    """

    box: np.ndarray
    label: np.ndarray
    score: np.ndarray
    accepted: np.ndarray
    probability: np.ndarray
    azimuth: np.ndarray

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    @classmethod
    def none(cls, classes: np.ndarray) -> Self:
        numbers = np.empty(0)
        return cls(np.empty((0, 4)), classes[:0], numbers, np.empty(0, bool), numbers, numbers)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def ranked(self) -> Self:
        """The likeliest first, in an order that does not depend on the order before."""
        return self[np.lexsort((*self.box.T, -self.score))]

    def without_overlaps(self, least_side: float = 0, vote: bool = False) -> Self:
        """Ranked, with one candidate for each target. Boxes count as at least so large."""
        ranked = self.ranked()
        room = boxes.around(
            boxes.centres(ranked.box), np.maximum(boxes.sides(ranked.box), least_side)
        )
        leaders = boxes.suppress(room)
        if vote:
            ranked = replace(ranked, box=boxes.voted(ranked.box, ranked.score, leaders))
        return ranked[leaders == np.arange(len(leaders))]
