import csv
import io
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

import pyklr as package
from pyklr.cli import main
from tests.scoring.conftest import here, many, model, simulated  # noqa: F401


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out, newline="")))

    def refused(self, status, *words):
        """Whether the command ended in one sentence that has these words, and printed no result."""
        last = self.err.splitlines()[-1]
        said = last.startswith("pyklr") and all(word in last for word in words)
        return self.status == status and said and not self.out


@pytest.fixture
def pyklr(capfd):
    """Run a command in this process."""

    def run(*words):
        return Run(main([str(word) for word in words]), *capfd.readouterr())

    return run


@pytest.fixture
def spawn():
    """Start `python -m pyklr`, or Python with `code`, as a process with pipes."""
    processes = []

    def start(*words, code=None, **settings):
        program = ["-m", "pyklr"] if code is None else ["-c", code]
        environment = os.environ | {"PYTHONPATH": str(Path(package.__file__).parents[1])}
        settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | settings
        command = [sys.executable, *program, *map(str, words)]
        processes.append(subprocess.Popen(command, env=environment, **settings))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()
