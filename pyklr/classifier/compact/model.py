"""The compact model. Each class represents a sample by its own atoms, and ridge scores join in."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from pyklr.backends.portable import Parts
from pyklr.backends.products import F32, F64, KernelVectors, Operand
from pyklr.classifier.angles import MULTIPLES, Angles
from pyklr.classifier.compact.sphere import Layout, Sphere
from pyklr.classifier.model import Judgement, Model, dictionary_of
from pyklr.classifier.solvers.choice import solver_for
from pyklr.classifier.solvers.interface import Solver, require_finite
from pyklr.dictionary import Dictionary
from pyklr.errors import PyklrError
from pyklr.kernels import Kernel
from pyklr.runtime.blas import blas_threads
from pyklr.runtime.lazy import cached_property
from pyklr.runtime.threads import split, thread_map

LEAST_EXPLAINED = 1e-30
_BLOCK_ROWS, _FEWEST_ROWS = 384, 16


@dataclass(frozen=True)
class Blend:
    """How ridge scores and residuals make one decision.

    A class's `explained` share of a sample is 1 less its residual in feature space.
    """

    in_scores: float  # A class's score is its ridge score, plus this times log explained.
    # Novelty is 1 − explained^in_novelty · exp(−doubt · ‖ridge scores − one-hot label‖²).
    in_novelty: float
    doubt: float

    def decide(self, ridge: np.ndarray, explained: np.ndarray) -> Judgement:
        logs = np.log(np.clip(explained, LEAST_EXPLAINED, 1), dtype=F64)
        scores = ridge + self.in_scores * logs
        labels = scores.argmax(axis=1)
        own = np.arange(len(labels)), labels
        miss = np.vecdot(ridge, ridge) - 2 * ridge[own] + 1
        depth = self.doubt * miss - self.in_novelty * logs[own]
        return Judgement(
            labels, -np.expm1(-np.maximum(depth, 0)), scores, np.full(len(labels), np.nan)
        )


def explaining_map(kernel: Kernel, lam: float, atoms: np.ndarray) -> np.ndarray:
    """The triangular R for which one class's atoms explain ‖kR‖² = k(Φ + λI)⁻¹kᵀ of a sample."""
    gram = kernel.matrix(atoms, atoms) + lam * np.eye(len(atoms))
    return np.linalg.inv(np.linalg.cholesky(gram)).T


class CompactModel(Model):
    """Projected samples lie on a sphere, so that no kernel value underflows and float32 suffices.

    Only the paper's residuals and coefficients need the Gram matrix of all the atoms.
    """

    projection: Sphere

    def __init__(
        self, dictionary: Dictionary, projection: Sphere, blend: Blend, backend: str
    ) -> None:
        self._describe(dictionary, "ridge", backend, projection)
        self.blend = blend

    @cached_property
    def solver(self) -> Solver:  # type: ignore[override]
        return solver_for(self.dictionary, self.requested_backend, 1)

    @cached_property
    def explaining_maps(self) -> list[np.ndarray]:
        kernel, lam, atoms = self.dictionary.kernel, self.dictionary.lam, self.dictionary.samples
        with blas_threads(1):
            return [explaining_map(kernel, lam, atoms[group]) for group in self.dictionary.groups]

    @cached_property
    def _packed(self) -> tuple[KernelVectors, Operand, list[Operand]]:
        dictionary, kernels = self.dictionary, self.kernels
        atoms, dtype = dictionary.samples, F64 if self.backend == "numpy" else F32
        assert dictionary.weights is not None
        return (
            kernels.vectors(dictionary.kernel, atoms, np.zeros(atoms.shape[1]), dtype),
            kernels.operand(dictionary.weights, dtype),
            [kernels.operand(each, dtype) for each in self.explaining_maps],
        )

    def parts(self, angles: Angles | None) -> Parts:
        """What the C++ core needs to judge features. It works in float32."""
        dictionary = self.dictionary
        assert dictionary.weights is not None
        waves = angles.weights if angles else np.zeros((len(dictionary), Angles.WIDTH))
        weights = np.hstack([dictionary.weights, waves])
        parts = {**self.projection.parts(), **asdict(self.blend), "gamma": dictionary.kernel.gamma}
        parts |= {"n_classes": len(dictionary.counts), "least_explained": LEAST_EXPLAINED}
        parts["azimuth_multiples"] = np.array(MULTIPLES)
        for i, group in enumerate(dictionary.groups):
            parts[f"class.{i}.atoms"] = dictionary.samples[group].astype(F32)
            parts[f"class.{i}.weights"] = weights[group].astype(F32)
            parts[f"class.{i}.explaining_map"] = self.explaining_maps[i].astype(F32)
        return parts

    def prepare(self, n_jobs: int | None) -> Self:
        return self

    def judge(self, X: np.ndarray, n_jobs: int | None, angles: Angles | None = None) -> Judgement:
        vectors, ridge, _ = self._packed

        def of_block(rows: slice) -> Judgement:
            k = vectors.values(self._projected(X[rows]))
            judged = self.blend.decide(ridge.product(k), self._explained(k))
            return judged._replace(angles=angles.of(k, judged.labels)) if angles else judged

        blocks = split(len(X), _BLOCK_ROWS, n_jobs, _FEWEST_ROWS) or [slice(0)]
        return Judgement(
            *map(np.concatenate, zip(*thread_map(of_block, blocks, n_jobs), strict=True))
        )

    def predict(self, X: np.ndarray, classes: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return self.classify(X, classes, n_jobs)[0]

    def classify(
        self, X: np.ndarray, classes: np.ndarray, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        judged = self.judge(X, n_jobs)
        return classes[judged.labels], judged.novelty

    def scores(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return self.judge(X, n_jobs).votes

    def deciding_residuals(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return 1 - self._explained(self._packed[0].values(self._projected(X))).astype(F64)

    def _projected(self, X: np.ndarray) -> np.ndarray:
        require_finite(X, projected := self.projection.of_block(X, self.kernels))
        return projected

    def _explained(self, k: np.ndarray) -> np.ndarray:
        pairs = zip(self._packed[2], self.dictionary.groups, strict=True)
        images = (each.product(k[:, group]) for each, group in pairs)
        return np.array([np.vecdot(image, image) for image in images]).T

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings, arrays = self._own_state()
        arrays["samples"] = arrays["samples"].astype(F32)  # They were learnt in float32.
        own = {"blend": asdict(self.blend), "sphere": self.projection.layout._asdict()}
        return settings | own | {"temperature": self.temperature}, arrays

    @classmethod
    def restore(
        cls,
        settings: dict[str, Any],
        arrays: dict[str, np.ndarray],
        backend: str,
        n_jobs: int | None,
    ) -> Self:
        layout, blend = Layout(**settings["sphere"]), Blend(**settings["blend"])
        projection, temperature = (
            Sphere(arrays["centre"], arrays["axes"], layout),
            settings["temperature"],
        )
        dictionary = dictionary_of(settings, arrays, projection)
        sizes = [*asdict(blend).values(), temperature, dictionary.lam, dictionary.kernel.gamma]
        learnt = (arrays[name] for name in ("samples", "weights", "centre", "axes"))
        is_whole = all(np.isfinite(array).all() for array in learnt)
        is_whole = is_whole and dictionary.kernel.name == "rbf" and min(sizes) > 0
        if not (
            is_whole and isinstance(layout.n_shrunk, int) and np.abs([*sizes, *layout]).max() < 1e9
        ):
            raise PyklrError("the classifier's parts do not belong together")
        model = cls(dictionary, projection, blend, backend)
        model.temperature = temperature
        return model
