"""Whole processes, and the memory that they take."""

import subprocess
import sys

# A process's peak survives exec, so a small parent stands between the benchmark and the command.
_MEASURE = (
    "import resource, subprocess, sys;"
    "status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL);"
    "print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def run_python(*arguments, status=0, folder=None):
    """Run Python to its end. Returns its peak resident memory in MB.

    Packages in `folder` come before the installed ones.
    """
    command = [sys.executable, "-S", "-c", _MEASURE, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=folder)
    ended, peak = map(int, done.stdout.split())
    assert ended == status, done.stderr
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e6
