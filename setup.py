"""Build one optional extension module for each instruction set."""

import os
import sysconfig
from copy import copy
from glob import glob
from importlib.metadata import distribution

from pybind11.setup_helpers import Pybind11Extension, build_ext
from setuptools import setup

PLATFORM = sysconfig.get_platform()
FLAGS = {"baseline": []}
if PLATFORM.endswith("x86_64"):
    FLAGS["avx2"] = ["-mavx2", "-mfma"]
    FLAGS["avx512"] = ["-mavx2", "-mfma", "-mavx512f", "-mavx512dq"]

EIGEN = str(distribution("cmeel-eigen").locate_file("cmeel.prefix/include/eigen3"))
# Developers want a failed build to fail; users want the package, on Numba if need be.
STRICT = bool(os.environ.get("PYKLR_STRICT_BUILD"))


def extension(name: str, flags: list[str]) -> Pybind11Extension:
    if PLATFORM.startswith("win"):
        flags = [f"/I{EIGEN}"]
    else:
        flags = [*flags, "-O3", "-fno-fast-math", "-isystem", EIGEN]
        if STRICT:
            flags += ["-Wall", "-Wextra", "-Werror", "-Wno-ignored-attributes"]
        # GCC 12 finds uninitialized values in its own AVX-512 headers.
        flags += ["-Wno-uninitialized", "-Wno-maybe-uninitialized", "-Wno-unknown-warning-option"]
    return Pybind11Extension(
        f"pyklr.backends._core_{name}",
        ["csrc/python/module.cpp"],
        depends=sorted(glob("csrc/**/*.hpp", recursive=True)),
        define_macros=[("PYKLR_MODULE", f"_core_{name}"), ("EIGEN_MPL2_ONLY", None)],
        extra_compile_args=flags,
        cxx_std=17,
        optional=not STRICT,
    )


class BuildApart(build_ext):
    """The modules share one object file's name, so each is built in a folder of its own."""

    def build_extensions(self) -> None:
        self.parallel = len(self.extensions) if STRICT else None  # Users may have little memory.
        super().build_extensions()

    def build_extension(self, extension: Pybind11Extension) -> None:
        own = copy(self)
        own.build_temp = os.path.join(self.build_temp, extension.name)
        build_ext.build_extension(own, extension)


setup(
    ext_modules=[extension(name, flags) for name, flags in FLAGS.items()],
    cmdclass={"build_ext": BuildApart},
)
