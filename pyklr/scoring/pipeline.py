"""Scoring chip files or a Dask array, on this machine's threads or on a cluster."""

import os
import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

from pyklr.chips import ChipList, Convention, Selection, find_chips
from pyklr.errors import ChipError, PyklrError
from pyklr.recognition.deciding import decide_chips, decide_features
from pyklr.runtime.threads import check_jobs
from pyklr.scoring.reading import read_features
from pyklr.scoring.scores import Scores, scores_of
from pyklr.scoring.stream import map_on_threads

if TYPE_CHECKING:
    from distributed import Client

    from pyklr.recognition.recognizer import Recognizer

Path = str | os.PathLike[str]

BLOCK = 512  # Chips read and classified at once.
_MOST_A_TASK = 16 * BLOCK
_WINDOWS_A_SCENE = 10  # by area


def score_paths(
    model: "Recognizer",
    data: Path | Sequence[Path] | ChipList,
    *,
    selection: Selection | None = None,
    convention: Convention | None = None,
    n_jobs: int | None = -1,
    client: "Client | None" = None,
    top: int = 1,
) -> Generator[Scores, None, None]:
    """Score chip files in bounded memory. A file that cannot be read stops no other.

    Parameters
    ----------
    model : Recognizer
        A fitted recognizer.
    data : path, list of paths or ChipList
        Files, folders, archives, manifests or stacks, as `pyklr score` takes them.
    selection : Selection, optional
        Which chips to score.
    convention : Convention, optional
        What pictures and arrays hold. None takes the model's.
    n_jobs : int
        The number of threads. -1 uses every core.
    client : distributed.Client, optional
        Its Dask workers then read and score the files.
    top : int
        How many of the likeliest classes to give.

    Yields
    ------
    Scores
        Blocks of results, in the order of the chips.

    Examples
    --------
    >>> import numpy as np
    >>> from pyklr import Recognizer
    >>> from pyklr.chips.simulate import simulate_chips
    >>> chips = simulate_chips(12, n_classes=2)
    >>> model = Recognizer(exact=True).fit(chips)
    >>> np.save("stack.npy", [chips[0].image, chips[-1].image])
    >>> Scores.join(score_paths(model, "stack.npy")).label
    ['SIM1', 'SIM2']
    """
    if isinstance(data, ChipList):
        if selection is not None:
            raise TypeError("a ChipList is already selected: give the selection to find_chips")
        chips = data
    else:
        chips = find_chips(data, selection or Selection(), labels=False)
    work = partial(_score_files, *_orders(model, convention, top))
    if client is None:
        check_jobs(n_jobs)
        # Even counting the cores takes longer than a few chips do.
        return _warning_of_scenes(
            map_on_threads(work, blocks(chips), n_jobs if len(chips) > BLOCK else 1)
        )
    from pyklr.scoring.cluster import map_on_cluster

    return _warning_of_scenes(map_on_cluster(work, chips, client, BLOCK, _MOST_A_TASK))


def score_array(
    model: "Recognizer",
    chips: Any,
    client: "Client",
    *,
    convention: Convention | None = None,
    top: int = 1,
) -> Generator[Scores, None, None]:
    """Score a Dask array on a cluster. Only the results come back to the client.

    Parameters
    ----------
    model : Recognizer
        A fitted recognizer.
    chips : (chips, rows, columns) or (chips, bands, rows, columns) Dask array
        Each chunk along the first axis is one task.
    client : distributed.Client
        The cluster.
    convention : Convention, optional
        What the array holds. None takes the model's.
    top : int
        How many of the likeliest classes to give.

    Yields
    ------
    Scores
        Blocks of results, in order. A row's `path` is the chip's index, as text.

    Examples
    --------
    >>> import dask.array
    >>> from distributed import Client
    >>> from pyklr import Recognizer
    >>> from pyklr.chips.simulate import simulate_chips
    >>> chips = simulate_chips(12, n_classes=2)
    >>> model = Recognizer(exact=True).fit(chips)
    >>> stack = dask.array.from_array([chip.image for chip in chips], chunks=(8, -1, -1))
    >>> with Client(processes=False, dashboard_address=None, set_as_default=False) as client:
    ...     [len(block) for block in score_array(model, stack, client)]
    [8, 8, 8]
    """
    from pyklr.scoring.cluster import map_chunks

    if chips.ndim not in (3, 4):
        raise ChipError(f"chips must be a 3-D or 4-D array, not one of shape {chips.shape}")
    work = partial(_score_chunk, *_orders(model, convention, top))
    return map_chunks(work, chips, client)


def blocks(chips: ChipList) -> Iterator[ChipList]:
    """Consecutive parts of `chips`."""
    return (chips[start : start + BLOCK] for start in range(0, len(chips), BLOCK))


def _orders(
    model: "Recognizer", convention: Convention | None, top: int
) -> tuple["Recognizer", Convention, int]:
    """What each worker needs besides its chips."""
    if not (isinstance(top, Integral) and top >= 1):
        raise PyklrError(f"top must be a whole number from 1 up, not {top!r}")
    return model.for_scoring(), convention or model.convention, min(top, len(model.classes_))


def _score_files(
    model: "Recognizer", convention: Convention, top: int, chips: ChipList
) -> tuple[Scores, list[str]]:
    """With the names of the images that look like scenes."""
    sizes: dict[str, float] = {}

    def of_block(part: ChipList) -> Scores:
        features, errors = read_features(model.trained, part, convention, sizes.__setitem__)
        decisions = decide_features(model.trained, features, 1)
        return scores_of(decisions, model.classes_, part.names, errors, top)

    scores, most = (
        Scores.join(map(of_block, blocks(chips))),
        _WINDOWS_A_SCENE * model.recipe.side**2,
    )
    named = zip(chips.names, chips.entries(), strict=True) if sizes else ()
    return scores, [name for name, (path, _) in named if sizes.get(path, 0) > most]


def _warning_of_scenes(
    results: Generator[tuple[Scores, list[str]], None, None],
) -> Generator[Scores, None, None]:
    is_said = False
    with closing(results):
        for scores, scenes in results:
            if scenes and not is_said:
                warnings.warn(
                    f"{scenes[0]} is many times the model's window, and only the centre of such an "
                    "image is scored: to search a whole scene, use pyklr detect",
                    stacklevel=2,
                )
                is_said = True
            yield scores


def _score_chunk(
    model: "Recognizer", convention: Convention, top: int, chunk: tuple[int, Any]
) -> Scores:
    first, chips = chunk
    names = [str(first + index) for index in range(len(chips))]
    decisions, causes = decide_chips(model.trained, chips, convention, None, 1)
    errors = [causes.get(row) and f"{name}: {causes[row]}" for row, name in enumerate(names)]
    return scores_of(decisions, model.classes_, names, errors, top)
