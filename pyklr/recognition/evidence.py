"""The reject scores of chips that a model had not seen, and the scale that they set.

Scores are compared by their depth, −log(1 − score). A *place* is a depth on the scale from 0, a
typical known chip, to 1, the most target-like tenth of the scrambled ones. On MSTAR clutter lies
beyond 1, and other vehicles begin at a third in large sets and at 0.1 in small ones.
"""

from dataclasses import dataclass, field, fields, replace

import numpy as np

from pyklr.runtime.lazy import cached_property

TO_REFUSE = {
    "unknown_refused": "the unknown chips given",
    "other_targets_refused": "targets of other classes",
    "junk_refused": "junk",
}
_OVERLAP, JUNK = 0.1, 1.0  # Places.
_ODD_PLACES = (0.7, JUNK)
_LEAST_SPAN = 4  # In distances from the lower quartile of known chips to their median.
_LEAST_DEPTH, _DEEPEST = 1e-9, 30.0


def _none() -> np.ndarray:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class Evidence:
    """Any of these may be empty."""

    known: np.ndarray = field(default_factory=_none)  # `keep` is a quantile of these
    typical: np.ndarray = field(default_factory=_none)  # the same chips, with no neighbour left out
    others: np.ndarray = field(default_factory=_none)  # the same, with their whole class left out
    scrambled: np.ndarray = field(default_factory=_none)  # the same, with their middle shuffled
    unknown: np.ndarray = field(default_factory=_none)  # confusers that the user gave
    # Which known chips are of a class that scrambling spoils, unlike a background or a texture.
    shaped: np.ndarray = field(default_factory=lambda: np.empty(0, bool))

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"{each.name}_scores": getattr(self, each.name) for each in fields(self)}

    def with_shapes(self, labels: np.ndarray) -> "Evidence":
        """Find the `shaped` chips, given each known chip's class."""
        junk = np.quantile(self.scrambled, 0.25)
        classes = [i for i in np.unique(labels) if np.median(self.typical[labels == i]) < junk]
        return replace(self, shaped=np.isin(labels, classes))

    def with_known(self, scores: np.ndarray) -> "Evidence":
        """These scores in place of those of the training chips."""
        shaped = np.full(len(scores), self.shaped.any())
        return replace(self, known=scores, typical=scores, shaped=shaped)

    @property
    def targets(self) -> np.ndarray | slice:
        """The known chips that count. Those of a background would pass for junk, however many."""
        return self.shaped if self.shaped.any() else slice(None)

    def odd_above(self) -> float:
        """The score beyond which a known chip is odd: Tukey's far fence, between two places."""
        if not len(self.typical):
            return 1.0
        lower, upper = np.quantile(depth_of(self.typical[self.targets]), [0.25, 0.75])
        fence = upper + 3 * (upper - lower)
        least, most = map(self.depth_at, _ODD_PLACES)
        return score_at(np.clip(fence, least, most))

    def stands_in(self, typical: np.ndarray, others: np.ndarray) -> bool:
        """Whether a class whose chips have these scores is, once left out, like an unknown target.

        It is not if it overlaps another class, or if the other classes are only clutter.
        """
        middle, span = self._scale
        missed = np.median(depth_of(others) - depth_of(typical)) > _OVERLAP * span
        return bool(missed and np.median(depth_of(others)) < middle + JUNK * span)

    def expected(self, threshold: float) -> dict[str, float]:
        """The shares of each kind of chip that a threshold keeps or refuses, where it is known."""
        shares = {
            "known_kept": self.typical[self.targets] <= threshold,
            "other_targets_refused": self.others > threshold,
            "junk_refused": self.scrambled > threshold,
            "unknown_refused": self.unknown > threshold,
        }
        return {name: float(hits.mean()) for name, hits in shares.items() if len(hits)}

    @cached_property
    def _scale(self) -> tuple[float, float]:
        """The depth at place 0, and how much deeper place 1 is."""
        depths = depth_of(self.typical[self.targets])
        junk = (
            float(np.quantile(depth_of(self.scrambled), 0.1)) if len(self.scrambled) else _DEEPEST
        )
        # Where scrambling changes little, as with textures, the chips' own spread gives the scale.
        sound = depths[depths < junk] if np.mean(depths < junk) > 0.2 else depths
        lower, middle = np.quantile(sound, [0.25, 0.5])
        return float(middle), max(junk - middle, _LEAST_SPAN * (middle - lower), _LEAST_DEPTH)

    def depth_at(self, place: float) -> float:
        middle, span = self._scale
        return middle + place * span


def depth_of(scores: np.ndarray) -> np.ndarray:
    """Novelty crowds below 1 as chips get fewer. This grows evenly, like a squared distance."""
    return -np.log(np.maximum(1 - scores, np.exp(-_DEEPEST)))


def score_at(depth: float) -> float:
    return 1.0 if depth >= _DEEPEST else float(-np.expm1(-depth))
