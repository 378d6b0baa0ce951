"""What a model file holds of a detector that was fitted on marked scenes.

It holds no pixels and no positions. The recognizer that names several classes lies within it.
"""

from dataclasses import asdict

import numpy as np

from pyklr import backends
from pyklr.chips.convention import STANDARD, Convention
from pyklr.chips.limits import MOST_BANDS
from pyklr.chips.spacing import as_spacing
from pyklr.classifier.projection import Projection
from pyklr.detection.learnt.description import N_FEATURES, VERSION
from pyklr.detection.learnt.pyramid import BLOCKS, Sizes
from pyklr.detection.learnt.search import Gate, LearntSearch
from pyklr.detection.learnt.stage import OUTPUTS, Stage
from pyklr.errors import PyklrError
from pyklr.recognition import archive, model_file
from pyklr.recognition.archive import FORMAT_VERSION, Arrays, Header

_NAMER = "namer."
_PARTS = ("centre", "axes", "atoms", "weights")


def contents(search: LearntSearch) -> tuple[Header, Arrays]:
    own = {
        "version": VERSION,
        "sizes": search.sizes._asdict(),
        "gate": search.gate._asdict(),
        "gammas": [stage.gamma for stage in search.stages],
        **{name: getattr(search, name) for name in ("bands", "threshold", "training")},
    }
    header = {"format": FORMAT_VERSION, "detector": own}
    header |= {"convention": asdict(search.convention), "spacing": search.spacing}
    arrays = {"classes": search.classes}
    for number, stage in enumerate(search.stages):
        parts = stage.projection.centre, stage.projection.axes, stage.atoms, stage.weights
        arrays |= {f"stage.{number}.{name}": part for name, part in zip(_PARTS, parts, strict=True)}
    if search.namer:
        header["namer"], its_arrays = model_file.contents(search.namer, STANDARD)
        arrays |= {_NAMER + name: array for name, array in its_arrays.items()}
    return header, arrays


def parse(header: Header, arrays: Arrays, backend: str, n_jobs: int | None) -> LearntSearch:
    """The search that has these `contents`."""
    own, kernels, stages, namer = header["detector"], backends.load(backend), [], None
    if own["version"] != VERSION:
        raise archive.newer("its detector is from a newer release")
    for number, gamma in enumerate(own["gammas"]):
        centre, axes, atoms, weights = (arrays[f"stage.{number}.{name}"] for name in _PARTS)
        stages.append(Stage(Projection(centre, axes), float(gamma), atoms, weights, kernels))
    if "namer" in header:
        its_arrays = {
            name.removeprefix(_NAMER): arrays[name] for name in arrays if name.startswith(_NAMER)
        }
        namer = model_file.parse(header["namer"], its_arrays, backend, n_jobs)[0]
    sizes = Sizes(**own["sizes"])
    search = LearntSearch(
        sizes._replace(blocks=tuple(sizes.blocks)),
        Gate(**own["gate"]),
        stages,
        arrays["classes"],
        own["bands"],
        Convention(**header["convention"]),
        as_spacing(header["spacing"]),
        kernels,
        namer,
        own["threshold"],
        dict(own["training"]),
    )
    if not _is_whole(search):
        raise PyklrError("its parts do not belong together")
    return search


def _is_whole(search: LearntSearch) -> bool:
    def is_sound(stage: Stage) -> bool:
        (count, width), projection = stage.atoms.shape, stage.projection
        parts = projection.centre, projection.axes, stage.atoms, stage.weights
        shapes = [(N_FEATURES,), (N_FEATURES, width), (count, width), (count, OUTPUTS)]
        is_real = all(part.dtype == np.float32 and np.isfinite(part).all() for part in parts)
        return is_real and [part.shape for part in parts] == shapes and count * width > 0

    (blocks, *lengths, _), namer = search.sizes, search.namer
    numbers = [*lengths, *search.gate, search.threshold, *(stage.gamma for stage in search.stages)]
    return (
        len(search.stages) > 0
        and all(map(is_sound, search.stages))
        and all(0 < number < 1e10 for number in numbers)
        and max(lengths) < 8 * BLOCKS[-1]
        and [block for block in BLOCKS.tolist() if block in blocks] == [*blocks] != []
        and search.bands in range(1, MOST_BANDS + 1)
        and np.array_equal(search.classes, namer.classes if namer else search.classes[[0]])
        and (not namer or namer.recipe.bands == search.bands)
    )
