# The builds for the other instruction sets have the same contents. `portable.Backend` defines them.
from collections.abc import Sequence
from enum import Enum

import numpy as np

from pyklr.backends.portable import ChipPass, ClassOperands, Parts, PatchPass, WholePass
from pyklr.backends.products import Operand

class Kernel(Enum):
    rbf = 0
    linear = 1
    poly = 2
    sigmoid = 3

class Ranking(Enum):
    residuals = 0
    gains = 1
    ridge = 2

class Vectors64:
    def __init__(
        self,
        kind: Kernel,
        gamma: float,
        degree: int,
        coef0: float,
        samples: np.ndarray,
        centre: np.ndarray,
    ) -> None: ...
    def values(self, X: np.ndarray) -> np.ndarray: ...
    def scaled(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

class Model64:
    def __init__(
        self,
        vectors: Vectors64,
        ranking: Ranking,
        with_gain: bool,
        classes: Sequence[ClassOperands],
        ridge: Sequence[Operand],
        slack: float,
    ) -> None: ...
    def decide(self, X: np.ndarray, threads: int) -> np.ndarray: ...

Vectors32 = Vectors64
Model32 = Model64

def Features(parts: Parts) -> ChipPass: ...
def OnePass(parts: Parts) -> WholePass: ...
def Texture(parts: Parts) -> PatchPass: ...
def block_means(image: np.ndarray, side: int, roots: bool) -> np.ndarray: ...
def contrast(
    cells: np.ndarray,
    target: int,
    guard: int,
    outer: int,
    fewest_in_ring: int,
    least_spread: float,
    most_spread: float,
) -> tuple[np.ndarray, np.ndarray]: ...
def patches(
    image: np.ndarray, boxes: np.ndarray, rows: int, columns: int, roots: bool
) -> np.ndarray: ...
def Operand32(matrix: np.ndarray) -> Operand: ...
def Operand64(matrix: np.ndarray) -> Operand: ...
def lower_gram(vectors: Vectors64, samples: np.ndarray, threads: int) -> np.ndarray: ...
def mirror(matrix: np.ndarray, threads: int) -> None: ...
def invert(matrix: np.ndarray, threads: int) -> bool: ...
def solve(matrix: np.ndarray, targets: np.ndarray, threads: int) -> bool: ...
def extension_factor(
    solved: np.ndarray, is_new: np.ndarray, k: np.ndarray, lam: float, threads: int
) -> np.ndarray | None: ...
def extend(
    inverse: np.ndarray, is_new: np.ndarray, factor: np.ndarray, threads: int
) -> np.ndarray: ...
def add_normal_equations(
    atoms: Vectors64,
    X: np.ndarray,
    labels: np.ndarray,
    system: np.ndarray,
    targets: np.ndarray,
    threads: int,
    twin: np.ndarray | None,
) -> None: ...
def read_starts(paths: list[str], rows: np.ndarray, count: int) -> list[int]: ...
def header_keys(
    rows: np.ndarray, beginnings: Sequence[bytes], end_mark: bytes, longest: int
) -> list[bytes]: ...
def warp(
    images: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    offset: float,
    down: np.ndarray,
    across: np.ndarray,
) -> np.ndarray: ...
def instruction_sets() -> list[str]: ...
