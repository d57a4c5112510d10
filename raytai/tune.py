"""`ray.tune.run` with a `searcher=` argument, and the defaults that a panel needs."""

import contextlib
import logging
import os
from collections.abc import Iterator
from typing import Any

import ray.tune
from ray.tune import ExperimentAnalysis, Trainable
from ray.tune.schedulers import create_scheduler
from ray.tune.search import Repeater, Searcher

from raytai.errors import ConfigError
from raytai.execution.pool import binding
from raytai.execution.runtime import ensure_ray
from raytai.search.guards import unwrap
from raytai.search.scheduling import PerSeries
from raytai.search.searcher import AmortizedSearcher

__all__ = ["PerSeries", "run"]

_NO_LOGGERS = "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"


def run(trainable: Any, *, searcher: Searcher | None = None, **options: Any) -> ExperimentAnalysis:
    """Run a Tune experiment, on the running Ray or on a private one that listens on loopback.

    For an `AmortizedSearcher` of a `Task`, these defaults differ from Ray's: every planned trial
    runs; one actor per CPU is reused; a scheduler sees one series at a time; a failed trial does
    not raise; and nothing is printed or logged per trial, which would cost more than the forecast.

    Args:
        trainable: `pool.trainable(task)`, or anything that Tune runs.
        searcher: Any Tune searcher; the same as `search_alg=`.
        **options: For `ray.tune.run`. They win over the defaults.
    """
    if searcher is not None and options.setdefault("search_alg", searcher) is not searcher:
        raise ConfigError("searcher= and search_alg= are the same argument; pass only one.")
    inner, repeats = unwrap(options.get("search_alg"))
    ensure_ray()
    if not isinstance(inner, AmortizedSearcher) or inner.plan is None:
        return ray.tune.run(trainable, **options)

    if bound := binding(trainable):
        inner.plan.check(*bound)
    # Tune passes these on only with a config, and a panel's is usually empty.
    inner.set_search_properties(options.get("metric"), options.get("mode"), {})
    scheduler = options.get("scheduler")
    scheduler = create_scheduler(scheduler) if isinstance(scheduler, str) else scheduler
    options["scheduler"] = scheduler if isinstance(scheduler, PerSeries) else PerSeries(scheduler)
    defaults: dict[str, Any] = {
        "num_samples": inner.plan.size * repeats,
        "reuse_actors": _can_reset(trainable),
        "raise_on_failed_trial": False,
        "verbose": 0,
        # Ray's own names quote the config, so a long or odd series id would spoil the path.
        "trial_dirname_creator": lambda trial: trial.trial_id,
    }
    if inner is options["search_alg"] or isinstance(options["search_alg"], Repeater):
        # Left alone, Tune keeps a custom searcher to one pending trial, and so to one reused actor.
        defaults["max_concurrent_trials"] = max(2, int(ray.cluster_resources().get("CPU", 0)))
    if options["scheduler"].metric is None:  # Ray refuses a metric that the scheduler has too.
        defaults |= {"metric": inner.metric, "mode": inner.mode}
    with _without_loggers():
        return ray.tune.run(trainable, **defaults | options)


def _can_reset(trainable: Any) -> bool:
    if isinstance(trainable, type) and issubclass(trainable, Trainable):
        return trainable.reset_config is not Trainable.reset_config
    return callable(trainable)


@contextlib.contextmanager
def _without_loggers() -> Iterator[None]:
    """Turn off Tune's per-trial files, and its complaint at not finding them, for one run."""
    if _NO_LOGGERS in os.environ:
        yield
        return

    def wanted(record: logging.LogRecord) -> bool:
        return not record.getMessage().startswith("Failed to fetch metrics")

    logger = logging.getLogger(ExperimentAnalysis.__module__)
    logger.addFilter(wanted)
    os.environ[_NO_LOGGERS] = "1"
    try:
        yield
    finally:
        os.environ.pop(_NO_LOGGERS, None)
        logger.removeFilter(wanted)
