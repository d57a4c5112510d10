"""What Tune knows of an experiment but does not tell its searcher.

A searcher is told nothing of the scheduler, nor of `num_samples` when the config is empty, as a
panel's is, and it sees an object in the space only as a position. All of it is on the call stack,
and is read from there. Nothing is changed.
"""

import inspect
from collections.abc import Iterator
from types import FrameType
from typing import Any

import ray.tune
from ray.tune.execution.tune_controller import TuneController

from raytai.ranking.experiments import object_name
from raytai.search.domains import OBJECT


def calling_controller() -> TuneController | None:
    """The controller of the experiment that is asking, or None outside Tune."""
    callers = (frame.f_locals.get("self") for frame in _frames())
    return next((caller for caller in callers if isinstance(caller, TuneController)), None)


def object_names() -> dict[str, list[str]]:
    """The objects at each path of the calling experiment's space, such as a choice of classes."""
    runs = (frame for frame in _frames() if frame.f_code is ray.tune.run.__code__)
    scope: dict[str, Any] = next((frame.f_locals for frame in runs), {})
    return {
        "/".join(map(str, path)): [object_name(r.resolve()) for r in found if r.TOKEN == OBJECT]
        for path, found in scope.get("placeholder_resolvers", {}).items()
    }


def _frames() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame is not None:
        yield frame
        frame = frame.f_back
