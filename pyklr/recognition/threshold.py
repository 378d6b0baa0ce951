"""From reject scores to the threshold. Nothing here knows a model or a chip.

The default aims to keep 99% of known chips, but that alone would let a few odd chips, or a small
set, raise it until everything is accepted. So odd chips do not count, and the threshold is
capped where it begins to let in targets of no class.
"""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from pyklr.errors import PyklrError
from pyklr.recognition.evidence import JUNK, Evidence, depth_of, score_at

USUAL_KEEP = 0.99
_ODD_IN_ANY_SET, _KEEP_AMONG_ODD = 0.007, 0.98
_NEAREST, _OTHER_TARGETS = 0.05, 0.33  # Places, as `evidence` defines them.
# In a small set, other targets begin sooner: at this mix of the depths at places 0 and 1.
_SMALL_SET_MIX, _COMPACT_MIX = (0.2, 0.445), (0.25, 0.47)
# The cap lets in no more stand-ins than the second share. It goes beyond the first only to leave
# this much room above the training chips, and not for the chips of a calibration.
_OTHERS_LET_IN, _HEADROOM = (0.25, 0.48), 1.5
# A compact model's cap lies below its typical stand-in by the share (a + b / √chips) / classes. The
# fewer these are, the wider the gap that a class leaves, and the less it is like a real stranger.
_BELOW_STAND_INS, _COMPACT_NEAREST = (0.3, 1.0), 0.02
_ENOUGH_CHIPS = (10, 60)  # Over these, a recipe's least share to keep comes into force.
_WITH_ROOM = (0.995, 0.1)  # It keeps up to this share, while it lets in only so many stand-ins.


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


@dataclass(frozen=True)
class ThresholdRule:
    """The lesser of an aim and a cap. `calibrated` says that the user gave the known chips.

    Those may be anything, so the cap is then at least what the training chips gave: `uncalibrated`.
    """

    evidence: Evidence
    n_classes: int
    calibrated: bool = False
    least_kept: float = 0
    uncalibrated: float = 0

    def threshold(self, rejection: Rejection) -> float:
        evidence = self.evidence
        if rejection.tau is not None:
            return float(rejection.tau)
        if not len(evidence.known):
            # With one chip a class there is nothing to leave out: take half of what junk scores.
            half = self._half_of_junk(rejection.score)
            return half if rejection.keep else min(half, _just_below(evidence.unknown))
        if rejection.keep is not None:
            return _quantile(evidence.known, rejection.keep)
        known, typical = evidence.known[evidence.targets], evidence.typical[evidence.targets]
        sound = typical <= evidence.odd_above()
        if 1 - sound.sum() / len(evidence.known) < _ODD_IN_ANY_SET:
            aim = self._aim(known)
        else:  # Where there are many odd chips, milder ones pass for sound.
            aim = _quantile(known[sound], _KEEP_AMONG_ODD)
        # Other targets' NMR mingles with that of known chips, so only junk can cap it.
        cap = self._cap(typical[sound]) if rejection.score == "novelty" else 1.0
        if evidence.shaped.any():
            cap = min(cap, float(np.quantile(evidence.scrambled, 0.1)))
        return self._against_unknown(min(aim, max(cap, self._floor(typical[sound]))))

    def _half_of_junk(self, score: str) -> float:
        return 0.5 if score == "novelty" else 0.5 / self.n_classes

    def _aim(self, known: np.ndarray) -> float:
        return _quantile(known, USUAL_KEEP)

    def _floor(self, sound: np.ndarray) -> float:
        if self.calibrated:  # Chips that are stranger than every scrambled one may be junk.
            sound = sound[sound <= self.evidence.scrambled.max(initial=0)]
        share = float(np.interp(len(sound), _ENOUGH_CHIPS, [0, self.least_kept]))
        return max(self.uncalibrated, _quantile(sound, share) if share else 0)

    def _cap(self, sound: np.ndarray) -> float:
        """Where other targets begin, by the scrambled chips and by the classes that stand in."""
        cap, floor = self._begin(_SMALL_SET_MIX), self.evidence.depth_at(_NEAREST)
        if len(others := depth_of(self.evidence.others)):
            few, most = (_quantile(others, share) for share in _OTHERS_LET_IN)
            room = 0 if self.calibrated else _HEADROOM * _quantile(depth_of(sound), USUAL_KEEP)
            cap = min(cap, most, max(few, room))
            if self.calibrated:  # The chips given may be anything.
                floor = min(floor, most)
        return score_at(max(cap, floor))

    def _begin(self, mix: tuple[float, float]) -> float:
        """The depth at which other targets begin, by the scrambled chips alone."""
        mixed = float(np.dot(mix, [self.evidence.depth_at(0), self.evidence.depth_at(JUNK)]))
        return min(mixed, self.evidence.depth_at(_OTHER_TARGETS))

    def _against_unknown(self, highest: float) -> float:
        """The threshold up to `highest` that loses the least: known refused plus unknown let in."""
        if not len(unknown := self.evidence.unknown):
            return highest
        typical = self.evidence.typical[self.evidence.targets]
        least = min(float(np.median(typical)), highest)
        below = np.nextafter(unknown, 0)
        tried = np.sort([*below[(least <= below) & (below < highest)], highest])[::-1]
        kept, let_in = (
            np.searchsorted(np.sort(scores), tried, "right") / len(scores)
            for scores in (typical, unknown)
        )
        # Known chips count for a little more, so that confusers which cannot be told from them do
        # not drag the threshold down for nothing.
        return float(tried[np.argmax(kept - 0.8 * let_in)])


class CompactRule(ThresholdRule):
    """A compact model's views bring other targets near, so stand-ins say best where they begin."""

    def _half_of_junk(self, score: str) -> float:
        return score_at(np.quantile(depth_of(self.evidence.scrambled), 0.1) / 2)

    def _aim(self, known: np.ndarray) -> float:
        (share, let_in), others = _WITH_ROOM, self.evidence.others
        roomy = min(_quantile(known, share), _quantile(others, let_in)) if len(others) else 0
        return max(super()._aim(known), roomy)

    def _cap(self, sound: np.ndarray) -> float:
        evidence = self.evidence
        if self.calibrated:
            return super()._cap(sound)
        if not len(evidence.others):
            cap = max(self._begin(_COMPACT_MIX), evidence.depth_at(_NEAREST))
            # Among few chips, the two worst lie as deep as other targets do.
            share = max(1 - 2 / len(evidence.typical), 0.8)
            return min(score_at(cap), _quantile(evidence.typical, share))
        always, if_few = _BELOW_STAND_INS
        below = (always + if_few / len(evidence.known[evidence.targets]) ** 0.5) / self.n_classes
        cap = float(np.median(depth_of(evidence.others))) * (1 - below)
        return score_at(max(cap, evidence.depth_at(_COMPACT_NEAREST)))


def _quantile(scores: np.ndarray, share: float) -> float:
    return float(np.quantile(scores, share, method="inverted_cdf"))


def _just_below(scores: np.ndarray) -> float:
    return float(np.nextafter(scores.min(initial=np.inf), 0))
