"""One stage of the discriminator: KLR's ridge rule on atoms, for a box's score and its move."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pyklr.backends.portable import Backend
from pyklr.backends.products import F32, F64, KernelVectors, Operand
from pyklr.classifier.projection import Projection, leading_axes, scatter
from pyklr.detection import boxes
from pyklr.detection.learnt.pyramid import MOST_SHIFT
from pyklr.errors import PyklrError
from pyklr.kernels import Kernel
from pyklr.runtime.lazy import cached_property
from pyklr.runtime.threads import split, thread_map

FOLDS = 4
OUTPUTS = 5  # the score, then the move: of the centre in half sides, and of the sides' logarithms
_COMPONENTS, _ATOMS, _SHAPING_ROWS = 128, 1500, 4000
_LAM, _LAM_OF_MOVES, _JITTER = 0.01, 0.03, 1e-4
_LEAST_SIDE, _MOST_GROWTH = 2, 1.2
_BLOCK_ROWS = 256


class Examples(NamedTuple):
    """`outputs` holds the right score and move. Only a box that `is_near` a target has a move."""

    features: np.ndarray
    outputs: np.ndarray
    is_near: np.ndarray
    folds: np.ndarray


def moves_to(found: np.ndarray, marks: np.ndarray) -> np.ndarray:
    sides = boxes.sides(found)
    shifts = 2 * (boxes.centres(marks) - boxes.centres(found)) / sides
    return np.hstack([shifts, np.log(boxes.sides(marks) / sides)])


def moved(found: np.ndarray, moves: np.ndarray, longest: float) -> np.ndarray:
    sides, moves = boxes.sides(found), moves.astype(float)
    middles = boxes.centres(found) + (moves[:, :2] / 2).clip(-MOST_SHIFT, MOST_SHIFT) * sides
    grown = sides * np.exp(moves[:, 2:].clip(-_MOST_GROWTH, _MOST_GROWTH))
    return boxes.around(middles, grown.clip(_LEAST_SIDE, longest))


@dataclass(eq=False)
class Stage:
    """`weights` is (atoms, OUTPUTS). During a fit, those without each fold stand beside it."""

    projection: Projection
    gamma: float
    atoms: np.ndarray
    weights: np.ndarray
    kernels: Backend

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_packed"}

    def vectors(self, dtype: np.dtype) -> KernelVectors:
        atoms = self.atoms.astype(F64)
        return self.kernels.vectors(
            Kernel("rbf", self.gamma), atoms, np.zeros(atoms.shape[1]), dtype
        )

    @cached_property
    def _packed(self) -> tuple[KernelVectors, Operand]:
        return self.vectors(F32), self.kernels.operand(self.weights, F32)

    def judge(self, features: np.ndarray, folds: np.ndarray | None = None) -> np.ndarray:
        """(rows, OUTPUTS). With `folds`, by weights that have not seen each row's fold."""
        vectors, weights = self._packed
        outputs = weights.product(vectors.values(self.projection.of_block(features, self.kernels)))
        own = 0 if folds is None else 1 + folds
        return outputs.reshape(len(features), -1, OUTPUTS)[np.arange(len(features)), own]

    def finished(self) -> "Stage":
        """Without the weights of the folds."""
        return Stage(
            self.projection, self.gamma, self.atoms, self.weights[:, :OUTPUTS].copy(), self.kernels
        )


def fit_stage(
    examples: Examples, random: np.random.Generator, kernels: Backend, n_jobs: int | None
) -> Stage:
    """Targets and false alarms have equal shares in the components and in the atoms."""
    features, outputs, is_near, folds = examples
    kinds = [rows for rows in map(np.flatnonzero, (is_near, ~is_near)) if len(rows)]
    shaping = features[np.concatenate([random.choice(rows, _SHAPING_ROWS) for rows in kinds])]
    centre = shaping.mean(axis=0, dtype=F64).astype(F32)
    axes = leading_axes(scatter(shaping, centre, n_jobs), _COMPONENTS).astype(F32)
    projection = Projection(centre, axes)
    spread = np.square(projection.apply(shaping, kernels, n_jobs)).sum(axis=1).mean(dtype=F64)
    projected = projection.apply(features, kernels, n_jobs)
    share = min(_ATOMS, len(features) // 2) // len(kinds)
    atoms = projected[np.concatenate([random.permutation(rows)[:share] for rows in kinds])]
    stage = Stage(projection, float(0.5 / max(spread, 1e-9)), atoms, np.empty(0), kernels)

    vectors = stage.vectors(F64)
    gram = vectors.values(atoms.astype(F64)) + _JITTER * np.eye(len(atoms))
    # The normal equations of each fold: for the boxes far from a target, and for those near one.
    systems = np.zeros((FOLDS, 2, len(atoms), len(atoms)))
    targets = np.zeros((FOLDS, 2, len(atoms), OUTPUTS))
    for fold, near in np.ndindex(FOLDS, 2):
        if (rows := (folds == fold) & (is_near == near)).any():
            X, unused = projected[rows], np.zeros((len(atoms), 1))
            kernels.add_normal_equations(
                vectors, X, np.zeros(len(X), np.intp), systems[fold, near], unused, n_jobs
            )
            targets[fold, near] = _products(vectors, X, outputs[rows], n_jobs)

    def solved(system: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        if not kernels.solve(system, wanted := wanted.copy(), n_jobs):
            raise PyklrError("the marked targets are too much alike to learn from")
        return wanted

    weights, whole, all_targets = [], systems.sum(axis=0), targets.sum(axis=0)
    for left_out, its_targets in [(0, 0), *zip(systems, targets, strict=True)]:
        system, wanted = whole - left_out, all_targets - its_targets
        weights.append(solved(system.sum(axis=0) + _LAM * gram, wanted.sum(axis=0)[:, :1]))
        weights.append(solved(system[1] + _LAM_OF_MOVES * gram, wanted[1, :, 1:]))
    stage.weights = np.hstack(weights, dtype=F32)
    return stage


def _products(
    vectors: KernelVectors, X: np.ndarray, outputs: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """KᵀY, where K holds the kernel vectors of X."""
    blocks = split(len(X), _BLOCK_ROWS)
    parts = thread_map(lambda rows: vectors.values(X[rows]).T @ outputs[rows], blocks, n_jobs)
    return np.sum(parts, axis=0)
