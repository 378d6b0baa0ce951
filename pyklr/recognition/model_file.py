"""The model file: an uncompressed zip archive of one JSON header and `.npy` arrays.

Nothing in it is code or a pickle, and the archive's checksums cover every byte of both.
"""

import hashlib
import json
import os
import zipfile
from dataclasses import asdict
from typing import Any

import numpy as np

from pyklr import backends
from pyklr.chips.bands import crop_shape
from pyklr.chips.convention import Convention
from pyklr.chips.spacing import as_spacing
from pyklr.classifier.angles import Angles
from pyklr.classifier.state import restore
from pyklr.errors import ModelError, PyklrError
from pyklr.features.recipes import RECIPES, require_listed
from pyklr.recognition.copies import likenesses
from pyklr.recognition.evidence import Evidence
from pyklr.recognition.threshold import USUAL_KEEP, Rejection
from pyklr.recognition.trained import USUAL_TEMPERATURE, Trained
from pyklr.recognition.training_set import KeptChips, Notes
from pyklr.runtime.atomic import atomic_write
from pyklr.runtime.threads import check_jobs
from pyklr.version import __version__

FORMAT_VERSION = 2
KLRX_MAGIC = b"\x89KLRX\r\n\x1a"  # how the C++ library's file begins, which is no model file
_HEADER = "pyklr-model.json"
_ARRAYS = ("classes", "chip_counts", "digests", "likenesses", "suspects")
_CROPS = ("calibration_crops", "unknown_crops")
_FIGURES = ("seed", "threshold", "temperature", "estimate", "calibrated_on")
_FIRST_NAME = slice(30, 30 + len(_HEADER))  # where a zip archive names its first member

Path = str | os.PathLike[str]


def is_model(path: Path) -> bool:
    """Whether a file is meant as a model, by its name or its first bytes. It may be damaged."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return os.fspath(path).lower().endswith(".klr") or starts_model(file.read(_FIRST_NAME.stop))


def starts_model(start: bytes) -> bool:
    """Whether a file that begins with these bytes is a model."""
    return start[_FIRST_NAME] == _HEADER.encode()


def write(path: Path, trained: Trained, convention: Convention) -> None:
    trained.require_whole("save")
    require_listed(trained.recipe)
    header, arrays = _contents(trained, convention)
    header |= {
        "reason": trained.reason,
        "written_by": f"pyklr {__version__}",
        "arrays": list(arrays),
    }
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1, default=float))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read(path: Path, backend: str, n_jobs: int | None) -> tuple[Trained, Convention]:
    backends.resolve(backend)
    check_jobs(n_jobs)
    name = os.fspath(path)
    try:
        with open(path, "rb") as file:
            if file.peek(len(KLRX_MAGIC)).startswith(KLRX_MAGIC):
                raise ModelError(f"{name}: this file is for the C++ library: name its .klr model")
            try:
                return _parse(zipfile.ZipFile(file), backend, n_jobs)
            except _NewerRelease as error:
                raise ModelError(f"{name}: {error}, so upgrade pyklr to open it") from None
            except MemoryError as error:
                raise ModelError(f"{name}: the model does not fit in memory") from error
            # Damage reaches zipfile, json and NumPy as errors of nearly every type.
            except Exception as error:
                cause = " ".join(str(error).split())[:200] or type(error).__name__
                raise ModelError(f"{name}: not a pyklr model, or damaged ({cause})") from error
    except OSError as error:
        raise ModelError(f"{name}: {error.strerror}") from error


def fingerprint(trained: Trained, convention: Convention) -> str:
    header, arrays = _contents(trained, convention)
    header["classifier"].pop("cache", None)
    digest = hashlib.sha256(json.dumps(header, sort_keys=True, default=float).encode())
    for name in ("classes", "counts", "samples", "weights", "axes", "azimuth_weights"):
        if name in arrays:
            digest.update(arrays[name].tobytes())
    return digest.hexdigest()


class _NewerRelease(Exception):
    pass


def _contents(
    trained: Trained, convention: Convention
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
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
    }
    own = {name: getattr(trained, name) for name in (*_ARRAYS, *_CROPS)}
    own |= trained.evidence.arrays()
    if chips := trained.chips:
        own |= {"crops": chips.crops, "chip_classes": chips.labels, **chips.notes._asdict()}
    if trained.angles:
        own["azimuth_weights"] = trained.angles.weights
    return header, {name: array for name, array in own.items() if array is not None} | arrays


def _parse(
    archive: zipfile.ZipFile, backend: str, n_jobs: int | None
) -> tuple[Trained, Convention]:
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise PyklrError("it is a compressed archive")
    header = json.loads(archive.read(_HEADER))
    if header["format"] > FORMAT_VERSION:
        raise _NewerRelease(f"it has format {header['format']}, from a newer release")
    features = header["features"]
    if header["format"] not in range(1, FORMAT_VERSION + 1) or features["version"] < 1:
        raise PyklrError("no release wrote this version")
    if (kind := RECIPES.get((features["name"], features["version"]))) is None:
        raise _NewerRelease(f"its features, {features['name']!r:.40}, are from a newer release")
    recipe = kind(**{key: features[key] for key in features.keys() - {"name", "version"}})
    arrays = {name: _array(archive, name) for name in header["arrays"]}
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
        and 0 <= trained.threshold < 1e20
        and 0 < trained.temperature < 1e20
        and (trained.estimate is None or 0 <= trained.estimate <= 1)
        and all(type(n) is int and 0 <= n < 2**64 for n in (trained.seed, trained.calibrated_on))
    )


def _from_format_1(
    header: dict[str, Any], arrays: dict[str, np.ndarray]
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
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


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(f"{name}.npy") as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        # The checksum is verified only once the member has been read to its end.
        if member.read(1):
            raise PyklrError(f"{name} is longer than it says")
    return array
