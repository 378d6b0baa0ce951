"""Kernel Linear Representation for SAR image chips.

Data flows one way: files → `chips` → `features` → `classifier` → `recognition` → `reports`.
Whole scenes go from `scenes` to `detection`, which cuts chips from them.
Public names load on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pyklr.errors import ChipError, ChipsError, ModelError, PyklrError, SceneError
from pyklr.version import __version__ as __version__

if TYPE_CHECKING:
    from pyklr.chips import Chip, read_chip
    from pyklr.classifier.estimator import KLRClassifier
    from pyklr.classifier.tuning import KLRClassifierCV
    from pyklr.detection.detector import Detector
    from pyklr.features.transformer import ChipFeatures
    from pyklr.recognition.recognizer import Recognizer

__all__ = [
    "Chip",
    "ChipError",
    "ChipFeatures",
    "ChipsError",
    "Detector",
    "KLRClassifier",
    "KLRClassifierCV",
    "ModelError",
    "PyklrError",
    "Recognizer",
    "SceneError",
    "read_chip",
]

_HOMES = {
    "Chip": "pyklr.chips",
    "ChipFeatures": "pyklr.features.transformer",
    "Detector": "pyklr.detection.detector",
    "KLRClassifier": "pyklr.classifier.estimator",
    "KLRClassifierCV": "pyklr.classifier.tuning",
    "Recognizer": "pyklr.recognition.recognizer",
    "read_chip": "pyklr.chips",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pyklr' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
