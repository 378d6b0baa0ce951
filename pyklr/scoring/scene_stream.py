"""Work on many scenes, in order. Small scenes get a thread each, and a large one gets them all."""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

from pyklr.errors import SceneError
from pyklr.runtime.threads import resolve_jobs
from pyklr.scoring.stream import map_on_threads

Item = TypeVar("Item")
Result = TypeVar("Result")
Advance = Callable[[float], object] | None

_MOST_FOR_A_THREAD = 2**24  # pixels


def map_scenes(
    open_one: Callable[[Item], tuple[Any, ...]],
    work: Callable[[Any, Advance], Result],
    items: Sequence[Item],
    n_jobs: int | None,
    advance: Advance = None,
) -> Generator[Result | SceneError, None, None]:
    """`work` on what `open_one` makes of each item: a tuple that begins with its `Scene`.

    A bad scene gives its error, and stops no other. `advance` hears of each share of a scene.
    """
    are_many = len(items) >= 2 * resolve_jobs(n_jobs)

    def begin(item: Item) -> Any:
        opened = open_one(item)
        if are_many and math.prod(opened[0].shape) <= _MOST_FOR_A_THREAD:
            return work(opened, None)
        return partial(work, opened, advance)

    with closing(
        map_on_threads(partial(_or_error, begin), items, n_jobs if are_many else 1)
    ) as begun:
        for result in begun:
            if isinstance(result, partial):
                result = _or_error(result)
            elif advance:
                advance(1)
            yield result


def _or_error(work: Callable[..., Result], *arguments: Any) -> Result | SceneError:
    try:
        return work(*arguments)
    except SceneError as error:
        return SceneError(str(error))  # Its traceback would hold on to the pixels.
