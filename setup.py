"""Build one optional extension module for each instruction set."""

import os
import sysconfig
from copy import copy
from glob import glob
from importlib.metadata import distribution

from pybind11.setup_helpers import Pybind11Extension, build_ext
from setuptools import setup

PLATFORM = sysconfig.get_platform()
ON_MAC = PLATFORM.startswith("macosx")
# A Mac builds for each architecture in ARCHFLAGS, and a universal Python asks for both.
TARGETS = (ON_MAC and os.environ.get("ARCHFLAGS")) or PLATFORM
HAS_X86 = any(name in TARGETS for name in ("x86_64", "amd64", "universal"))
# The flags of each instruction set, for GCC and Clang, and for MSVC.
FLAGS = {
    "baseline": ([], []),
    "avx2": (["-mavx2", "-mfma"], ["/arch:AVX2"]),
    "avx512": (["-mavx2", "-mfma", "-mavx512f", "-mavx512dq"], ["/arch:AVX512"]),
}
PREFIX = "pyklr.backends._core_"

EIGEN = str(distribution("cmeel-eigen").locate_file("cmeel.prefix/include/eigen3"))
# Developers want a failed build to fail; users want the package, on Numba if need be.
STRICT = bool(os.environ.get("PYKLR_STRICT_BUILD"))


def extension(name: str) -> Pybind11Extension:
    return Pybind11Extension(
        PREFIX + name,
        ["csrc/python/module.cpp"],
        depends=sorted(glob("csrc/**/*.hpp", recursive=True)),
        define_macros=[("PYKLR_MODULE", f"_core_{name}"), ("EIGEN_MPL2_ONLY", None)],
        cxx_std=17,
        optional=not STRICT,
    )


def flags(name: str, is_msvc: bool) -> list[str]:
    for_others, for_msvc = FLAGS[name]
    if is_msvc:
        return [*for_msvc, "/utf-8", "/permissive-", "/Zc:lambda", f"/I{EIGEN}"]
    if ON_MAC:  # The Arm half of a universal module gets none of them, and is never chosen.
        for_others = [word for flag in for_others for word in ("-Xarch_x86_64", flag)]
    warnings = ["-Wall", "-Wextra", "-Werror"] * STRICT + ["-Wno-ignored-attributes"]
    # GCC 12 finds uninitialized values in its own AVX-512 headers.
    warnings += ["-Wno-uninitialized", "-Wno-maybe-uninitialized", "-Wno-unknown-warning-option"]
    return [*for_others, "-O3", "-fno-fast-math", "-isystem", EIGEN, *warnings]


class BuildApart(build_ext):
    """The modules share one object file's name, so each is built in a folder of its own."""

    def build_extensions(self) -> None:
        self.parallel = len(self.extensions) if STRICT else None  # Users may have little memory.
        super().build_extensions()

    def build_extension(self, extension: Pybind11Extension) -> None:
        own, is_msvc = copy(self), self.compiler.compiler_type == "msvc"
        own.build_temp = os.path.join(self.build_temp, extension.name)
        extension.extra_compile_args += flags(extension.name.removeprefix(PREFIX), is_msvc)
        build_ext.build_extension(own, extension)


setup(
    ext_modules=[extension(name) for name in FLAGS if HAS_X86 or name == "baseline"],
    cmdclass={"build_ext": BuildApart},
)
