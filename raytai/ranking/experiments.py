"""Learning from Tune experiments that are already on disk."""

import math
import os
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from raytai.errors import ConfigError, DataError, StorageError
from raytai.models.spaces import Config, config_key, without
from raytai.ranking.encoding import flatten
from raytai.ranking.features import series_features
from raytai.ranking.ranker import Ranker, one_series


def check_objective(metric: Any, mode: Any) -> tuple[str, str]:
    if not isinstance(metric, str) or mode not in ("min", "max"):
        raise ConfigError(
            f'A search needs one metric= by name and mode="min" or "max", not {metric!r} and '
            f"{mode!r}."
        )
    return metric, mode


def loss_of(result: Mapping[str, Any], metric: str, mode: str) -> float:
    """A result's metric as a number to minimise; NaN where it is missing or not finite."""
    try:
        value = float(result.get(metric, math.nan))
    except (TypeError, ValueError):
        return math.nan
    return (value if mode == "min" else -value) if math.isfinite(value) else math.nan


def object_name(value: Any) -> str:
    """A class's or function's own name; for any other object, its type's."""
    return getattr(value, "__qualname__", type(value).__qualname__)


def ranker_from_tune(experiments: Mapping[Any, Any], *, metric: str, mode: str) -> Ranker:
    """See `Ranker.from_tune`."""
    check_objective(metric, mode)
    if not isinstance(experiments, Mapping) or not experiments:
        raise ConfigError("from_tune needs {experiment folder: its series}, with one or more.")
    searches = [_read_trials(folder, metric, mode) for folder in experiments]
    features = np.vstack([series_features(one_series(series)) for series in experiments.values()])
    labels = _labels([[config for config, _ in search] for search in searches])
    configs: list[Config] = []
    rows = []
    for history, search in enumerate(searches):
        for config, loss in search:
            rows.append((history, len(configs), loss))
            configs.append(without(config, *labels))
    trials = pd.DataFrame(rows, columns=["history", "config", "loss"])
    about = {"metric": metric, "mode": mode, "experiments": len(searches), "nested": True}
    return Ranker.fit(features, configs, trials, about)


def _read_trials(folder: Any, metric: str, mode: str) -> list[tuple[Config, float]]:
    """The flat config and the loss of each of an experiment's finished, scored trials."""
    from ray.tune import ExperimentAnalysis  # `raytai.forecast` uses this package without Ray.

    location = os.fspath(folder)
    location = location if "://" in location else os.path.abspath(os.path.expanduser(location))
    try:
        trials = ExperimentAnalysis(location).trials
    except (OSError, ValueError, KeyError, ImportError, AttributeError) as error:
        raise StorageError(
            f"Cannot read a Tune experiment in {location}: {error} Pass the folder that holds "
            "its experiment_state-*.json."
        ) from error
    finished = [trial for trial in trials if trial.status == "TERMINATED"]
    pairs = [
        (_plain(trial.config), loss_of(flatten(trial.last_result), metric, mode))
        for trial in finished
    ]
    scored = [(config, loss) for config, loss in pairs if not math.isnan(loss)]
    if not scored:
        raise DataError(
            f"No finished trial in {location} reported a finite {metric!r}; check the metric's "
            "name, or leave this experiment out."
        )
    return scored


def _plain(config: Config) -> Config:
    """A config in JSON's types."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.generic):
            return plain(value.item())
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        if isinstance(value, dict):
            return {str(key): plain(item) for key, item in value.items()}
        if value is None or isinstance(value, Real | str):
            return value
        return object_name(value)

    return flatten(plain(without(config, "__trial_index__")))


def _labels(searches: list[list[Config]]) -> list[str]:
    """Keys that differ between experiments but never within one, such as a series' name."""

    def values(key: str, configs: list[Config]) -> set[str]:
        return {config_key({key: config.get(key)}) for config in configs}

    keys = {key for search in searches for config in search for key in config}
    return [
        key
        for key in keys
        if all(len(values(key, search)) == 1 for search in searches)
        and len(values(key, [search[0] for search in searches])) > 1
    ]
