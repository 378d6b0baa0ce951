"""What one method measured on one protocol."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

OF_THE_DEFAULT = ("robust", "general")  # The features that the default recognizer may choose.


@dataclass
class Result:
    """One object of the JSON output. Figures are means over the protocol's splits."""

    protocol: str
    method: str
    variant: str | None
    features: str
    size: int | None
    n_train: int
    n_test: int
    accuracy: float
    published: float | None
    accuracies: list[float]  # One for each split, as are the settings chosen.
    settings: list[dict[str, Any]]
    seconds: float  # To fit and predict with those settings.
    backend: str | None = None
    sweep: list[dict[str, float]] = field(default_factory=list)  # Accuracy for each λ.
    damaged: list[dict[str, Any]] = field(default_factory=list)  # Accuracy for each damage.
    auc: dict[str, dict[str, float]] = field(default_factory=dict)  # By score, then by outlier.
    roc: dict[str, dict[str, list[list[float]]]] = field(default_factory=dict)  # Likewise.
    thresholds: list[dict[str, Any]] = field(default_factory=list)  # Shares kept and refused.
    beyond_label: dict[str, float | None] = field(default_factory=dict)  # None where unknown.

    @property
    def label(self) -> str:
        """The method's name in tables and plots."""
        if self.features in OF_THE_DEFAULT:
            return "klr, default"
        return f"{self.method}, {self.variant}" if self.variant else self.method


def as_json(results: Iterable[Result]) -> str:
    """One JSON list, with an object on each line."""
    return "[\n" + ",\n".join(json.dumps(asdict(result)) for result in results) + "\n]\n"
