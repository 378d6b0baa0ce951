"""From reject scores to the threshold. Nothing here knows a model or a chip.

The default aims to keep 99% of known chips, but that alone would let a few odd chips, or a small
set, raise it until everything is accepted. So odd chips do not count, and the threshold is
capped where it begins to let in targets of no class.

Scores are compared by their depth, −log(1 − score). A *place* is a depth on the scale from 0, a
typical known chip, to 1, the most target-like tenth of the scrambled ones. On MSTAR clutter lies
beyond 1, and other vehicles begin at a third in large sets and at 0.1 in small ones.
"""

from dataclasses import dataclass, field, fields, replace
from numbers import Real

import numpy as np

from pyklr.errors import PyklrError
from pyklr.runtime.lazy import cached_property

TO_REFUSE = {
    "unknown_refused": "the unknown chips given",
    "other_targets_refused": "targets of other classes",
    "junk_refused": "junk",
}
USUAL_KEEP = 0.99
_ODD_IN_ANY_SET, _KEEP_AMONG_ODD = 0.007, 0.98
_NEAREST, _OVERLAP, _OTHER_TARGETS, _JUNK = 0.05, 0.1, 0.33, 1.0  # Places.
_ODD_PLACES = (0.7, _JUNK)
# In a small set, other targets begin sooner: at this mix of the depths at places 0 and 1.
_SMALL_SET_MIX, _COMPACT_MIX = (0.2, 0.445), (0.25, 0.47)
# The cap lets in no more stand-ins than the second share. It goes beyond the first only to leave
# this much room above the training chips, and not for the chips of a calibration.
_OTHERS_LET_IN, _HEADROOM = (0.25, 0.48), 1.5
# A compact model's cap lies below its typical stand-in by the share (a + b / √chips) / classes. The
# fewer these are, the wider the gap that a class leaves, and the less it is like a real stranger.
_BELOW_STAND_INS, _COMPACT_NEAREST = (0.3, 1.0), 0.02
_WITH_ROOM = (0.995, 0.1)  # It keeps up to this share, while it lets in only so many stand-ins.
_LEAST_SPAN = 4  # In distances from the lower quartile of known chips to their median.
_LEAST_DEPTH, _DEEPEST = 1e-9, 30.0


@dataclass(frozen=True)
class Rejection:
    """Accept the share `keep` of known chips by `score`, or those whose NMR is at most `tau`.

    With neither, the default rule chooses. So it does at the next change of a model whose `keep`
    is `inherited`: format 1 wrote 0.99 whether or not a user had asked for it.
    """

    score: str
    keep: float | None = None
    tau: float | None = None
    inherited: bool = False

    def __post_init__(self) -> None:
        if self.score not in ("novelty", "nmr"):
            raise PyklrError(f"reject must be 'novelty' or 'nmr', not {self.score!r}")
        for name, value in (("keep", self.keep), ("tau", self.tau)):
            if value is not None and not (isinstance(value, Real) and 0 < float(value) <= 1):
                raise PyklrError(f"{name} must be above 0 and at most 1, not {value!r}")
        if self.tau is not None and self.score != "nmr":
            raise PyklrError("tau is a threshold on NMR, so it needs reject='nmr'")

    def chosen(self) -> "Rejection":
        """The rule as far as a user chose it."""
        return Rejection(self.score, None, self.tau) if self.inherited else self


def _none() -> np.ndarray:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class Evidence:
    """The reject scores of chips that the model had not seen. Any of them may be empty."""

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

    def threshold(
        self, rejection: Rejection, n_classes: int, calibrated: bool = False, compact: bool = False
    ) -> float:
        if rejection.tau is not None:
            return float(rejection.tau)
        if not len(self.known):
            # With one chip a class there is nothing to leave out: take half of what junk scores.
            half = 0.5 if rejection.score == "novelty" else 0.5 / n_classes
            half = _score(np.quantile(_depth(self.scrambled), 0.1) / 2) if compact else half
            return half if rejection.keep else min(half, _just_below(self.unknown))
        if rejection.keep is not None:
            return _quantile(self.known, rejection.keep)
        known, typical = self.known[self._targets], self.typical[self._targets]
        sound = typical <= self.odd_above()
        if 1 - sound.sum() / len(self.known) < _ODD_IN_ANY_SET:
            aim = _quantile(known, USUAL_KEEP)
            if compact and len(self.others):
                share, let_in = _WITH_ROOM
                aim = max(aim, min(_quantile(known, share), _quantile(self.others, let_in)))
        else:  # Where there are many odd chips, milder ones pass for sound.
            aim = _quantile(known[sound], _KEEP_AMONG_ODD)
        # Other targets' NMR mingles with that of known chips, so only junk can cap it.
        cap = self._cap(typical[sound], calibrated) if rejection.score == "novelty" else 1.0
        if compact and not calibrated:
            cap = self._compact_cap(n_classes)
        if self.shaped.any():
            cap = min(cap, float(np.quantile(self.scrambled, 0.1)))
        return self._against_unknown(min(aim, cap))

    @property
    def _targets(self) -> np.ndarray | slice:
        """The known chips that count. Those of a background would pass for junk, however many."""
        return self.shaped if self.shaped.any() else slice(None)

    def odd_above(self) -> float:
        """The score beyond which a known chip is odd: Tukey's far fence, between two places."""
        if not len(self.typical):
            return 1.0
        lower, upper = np.quantile(_depth(self.typical[self._targets]), [0.25, 0.75])
        fence = upper + 3 * (upper - lower)
        least, most = map(self._depth_at, _ODD_PLACES)
        return _score(np.clip(fence, least, most))

    def stands_in(self, typical: np.ndarray, others: np.ndarray) -> bool:
        """Whether a class whose chips have these scores is, once left out, like an unknown target.

        It is not if it overlaps another class, or if the other classes are only clutter.
        """
        middle, span = self._scale
        missed = np.median(_depth(others) - _depth(typical)) > _OVERLAP * span
        return bool(missed and np.median(_depth(others)) < middle + _JUNK * span)

    def expected(self, threshold: float) -> dict[str, float]:
        """The shares of each kind of chip that a threshold keeps or refuses, where it is known."""
        shares = {
            "known_kept": self.typical[self._targets] <= threshold,
            "other_targets_refused": self.others > threshold,
            "junk_refused": self.scrambled > threshold,
            "unknown_refused": self.unknown > threshold,
        }
        return {name: float(hits.mean()) for name, hits in shares.items() if len(hits)}

    def _cap(self, sound: np.ndarray, calibrated: bool) -> float:
        """Where other targets begin, by the scrambled chips and by the classes that stand in."""
        cap, floor = self._begin(_SMALL_SET_MIX), self._depth_at(_NEAREST)
        if len(self.others):
            few, most = (_quantile(_depth(self.others), share) for share in _OTHERS_LET_IN)
            room = 0 if calibrated else _HEADROOM * _quantile(_depth(sound), USUAL_KEEP)
            cap = min(cap, most, max(few, room))
            floor = min(floor, most) if calibrated else floor  # The chips given may be anything.
        return _score(max(cap, floor))

    def _begin(self, mix: tuple[float, float]) -> float:
        """The depth at which other targets begin, by the scrambled chips alone."""
        mixed = float(np.dot(mix, [self._depth_at(0), self._depth_at(_JUNK)]))
        return min(mixed, self._depth_at(_OTHER_TARGETS))

    def _compact_cap(self, n_classes: int) -> float:
        """Its views bring other targets near, so stand-ins say best where they begin."""
        if not len(self.others):
            cap = max(self._begin(_COMPACT_MIX), self._depth_at(_NEAREST))
            # Among few chips, the two worst lie as deep as other targets do.
            return min(_score(cap), _quantile(self.typical, max(1 - 2 / len(self.typical), 0.8)))
        share = (
            _BELOW_STAND_INS[0] + _BELOW_STAND_INS[1] / len(self.known[self._targets]) ** 0.5
        ) / n_classes
        cap = float(np.median(_depth(self.others))) * (1 - share)
        return _score(max(cap, self._depth_at(_COMPACT_NEAREST)))

    @cached_property
    def _scale(self) -> tuple[float, float]:
        """The depth at place 0, and how much deeper place 1 is."""
        depths = _depth(self.typical[self._targets])
        junk = float(np.quantile(_depth(self.scrambled), 0.1)) if len(self.scrambled) else _DEEPEST
        # Where scrambling changes little, as with textures, the chips' own spread gives the scale.
        sound = depths[depths < junk] if np.mean(depths < junk) > 0.2 else depths
        lower, middle = np.quantile(sound, [0.25, 0.5])
        return float(middle), max(junk - middle, _LEAST_SPAN * (middle - lower), _LEAST_DEPTH)

    def _depth_at(self, place: float) -> float:
        middle, span = self._scale
        return middle + place * span

    def _against_unknown(self, highest: float) -> float:
        """The threshold up to `highest` that loses the least: known refused plus unknown let in."""
        if not len(self.unknown):
            return highest
        typical = self.typical[self._targets]
        least = min(float(np.median(typical)), highest)
        below = np.nextafter(self.unknown, 0)
        tried = np.sort([*below[(least <= below) & (below < highest)], highest])[::-1]
        kept, let_in = (
            np.searchsorted(np.sort(scores), tried, "right") / len(scores)
            for scores in (typical, self.unknown)
        )
        # Known chips count for a little more, so that confusers which cannot be told from them do
        # not drag the threshold down for nothing.
        return float(tried[np.argmax(kept - 0.8 * let_in)])


def _depth(scores: np.ndarray) -> np.ndarray:
    """Novelty crowds below 1 as chips get fewer. This grows evenly, like a squared distance."""
    return -np.log(np.maximum(1 - scores, np.exp(-_DEEPEST)))


def _score(depth: float) -> float:
    return 1.0 if depth >= _DEEPEST else float(-np.expm1(-depth))


def _quantile(scores: np.ndarray, share: float) -> float:
    return float(np.quantile(scores, share, method="inverted_cdf"))


def _just_below(scores: np.ndarray) -> float:
    return float(np.nextafter(scores.min(initial=np.inf), 0))
