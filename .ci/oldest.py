"""Print what the tests need, with each of pyklr's dependencies at the lowest version allowed."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
extras = project["optional-dependencies"]
wanted = [
    *project["dependencies"],
    *(r for name in extras if name != "bench" for r in extras[name]),
]
print(*(requirement.replace(">=", "==") for requirement in wanted), sep="\n")
