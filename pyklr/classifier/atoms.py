"""A dictionary of m atoms for n ≫ m samples, in O(m²) memory and time linear in n."""

import warnings
from dataclasses import replace

import numpy as np
from scipy import linalg
from scipy.cluster.vq import kmeans2
from sklearn.cluster import kmeans_plusplus

from pyklr import backends
from pyklr.backends.products import F64
from pyklr.classifier.matrices.vectors import Vectors
from pyklr.dictionary import Dictionary
from pyklr.errors import PyklrError
from pyklr.kernels import Kernel
from pyklr.runtime.blas import blas_threads
from pyklr.runtime.memory import require_memory
from pyklr.runtime.threads import resolve_jobs, split, symmetric_jobs

_SAMPLES_AN_ATOM, _SEEDS_AN_ATOM = 24, 4
_ITERATIONS = 8
_BLOCK_ROWS = 4096


def learn_atoms(
    kernel: Kernel,
    lam: float,
    X: np.ndarray,
    labels: np.ndarray,
    n_atoms: int,
    held_out: np.ndarray | None,
    random: np.random.RandomState,
    backend: str,
    n_jobs: int | None,
) -> tuple[Dictionary, np.ndarray | None]:
    """k-means centres of each class, with ridge weights that are fitted on every sample.

    The `held_out` samples shape no atom. With the dictionary come the ridge scores that they got
    before they joined the weights.
    """
    usable = np.arange(len(X)) if held_out is None else np.flatnonzero(~held_out)
    sizes = np.bincount(labels[usable])
    if n_atoms < len(sizes):
        raise PyklrError(f"{n_atoms} atoms are too few: each of the {len(sizes)} classes needs one")
    counts = _shares(sizes, min(n_atoms, len(usable)))
    m = int(counts.sum())
    require_memory(8 * m * (3 * m + 2 * _BLOCK_ROWS), f"a fit with {m:,} atoms", "lower n_atoms")
    members = np.split(usable[np.argsort(labels[usable], kind="stable")], np.cumsum(sizes)[:-1])
    with blas_threads(resolve_jobs(n_jobs)):
        atoms = [
            _centres(X, rows, count, random) for rows, count in zip(members, counts, strict=True)
        ]
    counts = np.array([len(centres) for centres in atoms])
    dictionary = Dictionary(kernel, lam, np.vstack(atoms), np.arange(counts.sum()), counts)
    equations = _NormalEquations(dictionary, backend, n_jobs)
    if held_out is None or not held_out.any():
        equations.add(X, labels)
        return replace(dictionary, weights=equations.solution()), None
    for rows in split(len(usable), _BLOCK_ROWS):
        equations.add(X[usable[rows]], labels[usable[rows]])
    unseen, last = equations.solution(), np.flatnonzero(held_out)
    votes = []
    for rows in split(len(last), _BLOCK_ROWS):
        with blas_threads(resolve_jobs(n_jobs)):
            votes.append(kernel.matrix(X[last[rows]], dictionary.samples) @ unseen)
        equations.add(X[last[rows]], labels[last[rows]])
    return replace(dictionary, weights=equations.solution()), np.vstack(votes)


def _shares(sizes: np.ndarray, total: int) -> np.ndarray:
    """Equal shares, except that no class gets more atoms than it has samples."""
    counts = np.zeros_like(sizes)
    for done, i in enumerate(np.argsort(sizes, kind="stable")):
        counts[i] = min(sizes[i], (total - counts.sum()) // (len(sizes) - done))
    return counts


def _centres(
    X: np.ndarray, rows: np.ndarray, count: int, random: np.random.RandomState
) -> np.ndarray:
    chosen = np.sort(random.permutation(rows)[: _SAMPLES_AN_ATOM * count])
    samples = np.unique(np.asarray(X[chosen], np.float64), axis=0)
    if len(samples) <= count:
        return samples
    mean = samples.mean(axis=0)
    samples -= mean
    seeds = samples[random.permutation(len(samples))[: _SEEDS_AN_ATOM * count]]
    start = kmeans_plusplus(seeds, count, random_state=random)[0]
    # SciPy's k-means, since scikit-learn's runs on OpenMP, which hangs after a fork.
    with warnings.catch_warnings():
        # A centre that loses all its samples stays where it was, which still makes a good atom.
        warnings.filterwarnings("ignore", "One of the clusters is empty")
        return kmeans2(samples, start, _ITERATIONS, minit="matrix")[0] + mean


class _NormalEquations:
    """(KᵀK + λΦ)W = KᵀY, where K holds every sample's kernel vector and Y its class."""

    def __init__(self, dictionary: Dictionary, backend: str, n_jobs: int | None) -> None:
        self._vectors, self._n_jobs = Vectors(dictionary, backends.load(backend)), n_jobs
        self._system = self._vectors.lower_gram(n_jobs)
        for i, row in enumerate(self._system):
            row[: i + 1] *= dictionary.lam
        self._targets = np.zeros((len(dictionary), len(dictionary.counts)))

    def add(self, X: np.ndarray, labels: np.ndarray) -> None:
        atoms, backend = self._vectors.packed(F64), self._vectors.backend
        backend.add_normal_equations(atoms, X, labels, self._system, self._targets, self._n_jobs)

    def solution(self) -> np.ndarray:
        system, targets, n_jobs = self._system, self._targets.copy(), self._n_jobs
        kernel, backend = self._vectors.kernel, self._vectors.backend
        backend.mirror(system, n_jobs)
        if not np.isfinite(system).all():
            raise PyklrError("the training samples hold values so large that the kernel overflows")
        if kernel.name == "rbf" and np.median(targets.max(axis=1)) < 1e-12:
            raise PyklrError(f"with γ = {kernel.gamma:g} the atoms reach no samples: lower gamma")
        # Squaring K squares its condition, so rounding alone can make the system singular.
        system[np.diag_indices_from(system)] += 1e-14 * np.abs(system.diagonal()).sum()
        if kernel.definite and backend.solve(system.copy(), targets, n_jobs):
            return targets
        with blas_threads(symmetric_jobs(n_jobs, len(system))):
            return linalg.lstsq(system, targets)[0]
