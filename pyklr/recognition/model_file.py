"""What a model file holds of a recognizer, and the migrations from earlier formats."""

from dataclasses import asdict
from typing import Any

import numpy as np

from pyklr import backends
from pyklr.chips.bands import crop_shape
from pyklr.chips.convention import Convention
from pyklr.chips.spacing import as_spacing
from pyklr.classifier.angles import Angles
from pyklr.classifier.state import restore
from pyklr.errors import PyklrError
from pyklr.features.recipes import RECIPES, require_listed
from pyklr.recognition import archive
from pyklr.recognition.archive import FORMAT_VERSION, Arrays, Header, Path
from pyklr.recognition.copies import likenesses
from pyklr.recognition.evidence import Evidence
from pyklr.recognition.threshold import USUAL_KEEP, Rejection
from pyklr.recognition.trained import USUAL_TEMPERATURE, Trained
from pyklr.recognition.training_set import KeptChips, Notes
from pyklr.runtime.threads import check_jobs

_ARRAYS = ("classes", "chip_counts", "digests", "likenesses", "suspects")
_CROPS = ("calibration_crops", "unknown_crops")
_FIGURES = ("seed", "threshold", "temperature", "estimate", "calibrated_on")


def write(path: Path, trained: Trained, convention: Convention) -> None:
    archive.write(path, *contents(trained, convention))


def read(path: Path, backend: str, n_jobs: int | None) -> tuple[Trained, Convention]:
    def of_chips(header: Header, arrays: Arrays) -> tuple[Trained, Convention]:
        if "detector" in header:
            raise archive.Unusable(
                "this is a detector, which was fitted on marked scenes and takes no chips: "
                "use pyklr detect, or Detector.load"
            )
        return parse(header, arrays, backend, n_jobs)

    backends.resolve(backend)
    check_jobs(n_jobs)
    return archive.read(path, of_chips)


def contents(trained: Trained, convention: Convention) -> tuple[Header, Arrays]:
    """All that is saved of a recognizer."""
    trained.require_whole("save")
    require_listed(trained.recipe)
    header, arrays = _contents(trained, convention)
    return header | {"reason": trained.reason}, arrays


def fingerprint(trained: Trained, convention: Convention) -> str:
    header, arrays = _contents(trained, convention)
    header["classifier"].pop("cache", None)
    deciding = "classes", "counts", "samples", "weights", "axes", "azimuth_weights"
    return archive.digest(header, (arrays[name] for name in deciding if name in arrays))


def _contents(trained: Trained, convention: Convention) -> tuple[Header, Arrays]:
    settings, arrays = trained.model.state()
    recipe = trained.recipe
    header = {
        "format": FORMAT_VERSION,
        "features": {"name": recipe.name, "version": recipe.version, **recipe.settings()},
        "convention": asdict(convention),
        "spacing": trained.spacing,
        "classifier": settings,
        "rejection": asdict(trained.rejection),
        **{name: getattr(trained, name) for name in _FIGURES},
        **({"uncalibrated": trained.uncalibrated} if trained.uncalibrated else {}),
    }
    own = {name: getattr(trained, name) for name in (*_ARRAYS, *_CROPS)}
    own |= trained.evidence.arrays()
    if chips := trained.chips:
        own |= {"crops": chips.crops, "chip_classes": chips.labels, **chips.notes._asdict()}
    if trained.angles:
        own["azimuth_weights"] = trained.angles.weights
    return header, {name: array for name, array in own.items() if array is not None} | arrays


def parse(
    header: Header, arrays: Arrays, backend: str, n_jobs: int | None
) -> tuple[Trained, Convention]:
    """The recognizer that has these `contents`."""
    if (features := header["features"])["version"] < 1:
        raise PyklrError("no release wrote this version")
    if (kind := RECIPES.get((features["name"], features["version"]))) is None:
        raise archive.newer(f"its features, {features['name']!r:.40}, are from a newer release")
    recipe = kind(**{key: features[key] for key in features.keys() - {"name", "version"}})
    if header["format"] == 1:
        header, arrays = _from_format_1(header, arrays)
    model = restore(header["classifier"], arrays, backend, n_jobs)
    own: dict[str, Any] = {name: arrays[name] for name in _ARRAYS}
    own |= {name: arrays[name] for name in _CROPS if name in arrays}
    own |= {name: header[name] for name in _FIGURES}
    if "crops" in arrays:
        notes = Notes(*(arrays[name] for name in Notes._fields))
        own["chips"] = KeptChips(arrays["crops"], arrays["chip_classes"], notes)
    if "azimuth_weights" in arrays:
        own["angles"] = Angles(arrays["azimuth_weights"], model.dictionary.groups, backend)
    trained = Trained(
        recipe,
        Rejection(**header["rejection"]),
        model,
        spacing=as_spacing(header["spacing"]),
        reason=header.get("reason") and str(header["reason"]),
        uncalibrated=header.get("uncalibrated", 0.0),
        evidence=Evidence(*(arrays[name] for name in Evidence().arrays())),
        **own,
    )
    if not _is_whole(trained):
        raise PyklrError("its parts do not belong together")
    return trained, Convention(**header["convention"])


def _is_whole(trained: Trained) -> bool:
    dictionary, chips, angles = trained.model.dictionary, trained.chips, trained.angles
    recipe = trained.recipe
    columns = [trained.digests, *([chips.crops, chips.labels, *chips.notes] if chips else [])]
    return (
        trained.model.n_features == recipe.n_features
        and trained.classes.shape == trained.chip_counts.shape == dictionary.counts.shape
        and all(len(column) == trained.chip_counts.sum() for column in columns)
        and (not chips or np.array_equal(np.bincount(chips.labels), trained.chip_counts))
        and (not chips or chips.crops.shape[1:] == crop_shape(recipe.window, recipe.bands))
        and trained.suspects.shape[1:] == (2,)
        and (not angles or angles.weights.shape == (len(dictionary), Angles.WIDTH))
        and all(0 <= each < 1e20 for each in (trained.threshold, trained.uncalibrated))
        and 0 < trained.temperature < 1e20
        and (trained.estimate is None or 0 <= trained.estimate <= 1)
        and all(type(n) is int and 0 <= n < 2**64 for n in (trained.seed, trained.calibrated_on))
    )


def _from_format_1(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    """It has no spacing, azimuths or estimate, and of all the evidence only the known scores."""
    rejection = header["rejection"] | {"inherited": header["rejection"]["keep"] == USUAL_KEEP}
    figures = {"seed": 0, "temperature": USUAL_TEMPERATURE, "estimate": None}
    figures["calibrated_on"] = len(arrays.get("calibration_crops", ()))
    absent = Evidence().arrays() | {"suspects": np.empty((0, 2), np.int64)}
    absent["likenesses"] = np.empty(0, np.uint64)
    if "crops" in arrays:
        absent["likenesses"] = likenesses(arrays["crops"])
        sorted_labels = np.repeat(np.arange(len(arrays["counts"])), arrays["counts"])
        absent["chip_classes"] = sorted_labels[np.argsort(arrays["order"])]
        absent |= Notes.of(len(arrays["crops"]))._asdict()
    return header | figures | {"spacing": None, "rejection": rejection}, absent | arrays
