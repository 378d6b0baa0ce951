"""The benchmarks' own C++ files, as libraries for ctypes."""

import ctypes
import os
import subprocess
from importlib.metadata import distribution
from pathlib import Path

ROOT = Path(__file__).parents[1]
EIGEN = Path(distribution("cmeel-eigen").locate_file("cmeel.prefix/include/eigen3"))
FLAGS = {"baseline": "", "avx2": "-mavx2 -mfma", "avx512": "-mavx2 -mfma -mavx512f -mavx512dq"}


def compiled(name, folder, instruction_set="baseline", *more):
    flags = f"-std=c++17 -O3 -DNDEBUG -w -shared -fPIC -fno-gnu-unique {FLAGS[instruction_set]}"
    library = folder / f"{name}-{instruction_set}.so"
    paths = ["-I", ROOT / "csrc", "-I", EIGEN, ROOT / f"bench/{name}.cpp", "-o", library]
    subprocess.run([os.environ.get("CXX", "g++"), *flags.split(), *paths, *more], check=True)
    return ctypes.CDLL(library)
