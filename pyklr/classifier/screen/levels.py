"""What a screen would cost, and so which levels it gets."""

from itertools import product

import numpy as np

from pyklr.classifier.screen.bounds import Level, best_rival, with_slack

_PACKET = 16
_WORTHWHILE = 0.7


def cheapest_levels(
    labels: np.ndarray,
    norms: np.ndarray,
    counts: np.ndarray,
    lowers: dict[int, np.ndarray],
    uppers: dict[tuple[int, int], np.ndarray],
    exact: np.ndarray,
) -> list[Level]:
    """One or two levels, by their mean cost on the probes in products of length n.

    The probes have these `labels`, squared lengths, bounds by size, and `exact` own residuals. No
    levels means that no screen would pay.
    """
    n = counts.sum()
    own = np.arange(len(counts)) == labels[:, None]
    price, unproved, finish = {}, {}, {}
    for width, lower in lowers.items():
        rival = best_rival(lower, labels)
        finish[width] = (own | (lower <= with_slack(exact, norms)[:, None])) @ (2.0 * counts)
        for pair, upper in {(0, 0): np.full(len(exact), np.inf), **uppers}.items():
            level = Level(width, *pair)
            price[level] = -(-width * len(counts) // _PACKET) * _PACKET + sum(pair)
            unproved[level] = ~(rival > with_slack(upper, norms))

    finest = max(price)

    def cost(levels: tuple[Level, ...]) -> float:
        total, left = 0.0, np.ones(len(exact), bool)
        for level in levels:
            total += price[level] * min(_expected(left, False).mean(), 1)
            left = left & unproved[level]
        shares = np.minimum(_expected(left, levels[-1] == finest), 1.2)
        return total + (shares * finish[levels[-1].width]).mean()

    plans: list[tuple[Level, ...]] = [(level,) for level in price]
    plans += product((level for level in price if level.rank and level != finest), [finest])
    best = min(plans, key=cost)
    dense = n + 2 * np.square(counts).sum() / n + _PACKET * len(counts)
    return list(best) if cost(best) < _WORTHWHILE * dense else []


def _expected(left: np.ndarray, after_finest: bool) -> np.ndarray:
    """New samples can be harder than the probes, and the few that remain run slowly."""
    return 2 * left + (0.015 if after_finest else 0.05)
