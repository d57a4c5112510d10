"""Refusing, before its first trial, a Tune experiment that would get a panel wrong."""

from typing import Any

from ray.tune.execution.tune_controller import TuneController
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Repeater

from raytai.errors import ConfigError
from raytai.search.scheduling import PerSeries


def unwrap(searcher: Any) -> tuple[Any, int]:
    """The searcher inside Tune's wrappers, and how many trials they make of each suggestion."""
    repeats = 1
    while hasattr(searcher, "searcher"):
        repeats *= searcher.repeat if isinstance(searcher, Repeater) else 1
        searcher = searcher.searcher
    return searcher, repeats


def check_panel_experiment(controller: TuneController, n_series: int, suggestions: int) -> None:
    search_alg: Any = controller.search_alg
    needed = suggestions * unwrap(search_alg)[1]
    if search_alg.total_samples < needed:
        raise ConfigError(
            f"This task's {n_series:,} series need {needed:,} trials, but num_samples is "
            f"{search_alg.total_samples:,}, which would leave some out; pass num_samples=-1, or "
            "use raytai.tune.run, which sets it."
        )
    scheduler = controller.scheduler_alg
    if (
        n_series > 1
        and type(scheduler) is not FIFOScheduler
        and not isinstance(scheduler, PerSeries)
    ):
        raise ConfigError(
            f"{type(scheduler).__name__} would compare trials of different series; pass "
            "scheduler=raytai.tune.PerSeries(scheduler), or use raytai.tune.run, which does."
        )
