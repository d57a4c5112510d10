"""Reading a panel's experiment, where Tune's own `best_config` would compare different series."""

import logging
import math
from typing import Any

import pandas as pd
from ray.tune import ExperimentAnalysis, ResultGrid
from ray.tune.experiment import Trial

from raytai.data.metrics import METRICS
from raytai.errors import ConfigError
from raytai.models.spaces import without
from raytai.ranking.experiments import check_objective, loss_of

logger = logging.getLogger(__name__)


def best_configs(
    results: ExperimentAnalysis | ResultGrid, *, metric: str | None = None, mode: str | None = None
) -> pd.DataFrame:
    """Each series' best trial, one row per series, in the panel's order.

    Args:
        results: What `tune.run` or `Tuner.fit` returned for a task.
        metric: What "best" means. By default the experiment's metric, or else "loss".
        mode: "min" or "max". By default the experiment's, or else "min".

    Returns:
        The columns `series`, `model` and one per knob; the trial's metrics; `trials` and `runs`,
        spent on the series without its baselines; and `<baseline>_<metric>` for each baseline. A
        series with no scored trial keeps its row, with NaN for the metrics.
    """
    analysis = results._experiment_analysis if isinstance(results, ResultGrid) else results
    metric, mode = check_objective(
        metric or analysis.default_metric or "loss", mode or analysis.default_mode or "min"
    )
    reported = {name for trial in analysis.trials for name in _result(trial)}
    if reported and metric not in reported:
        raise ConfigError(f"No trial reported {metric!r}; name one that they did with metric=.")
    by_series: dict[Any, list[Trial]] = {}
    if not all("series" in trial.config for trial in analysis.trials):
        raise ConfigError(
            "best_configs reads experiments that searched a Task; for one series, use Tune's own "
            "`best_config` or `get_best_result()`."
        )
    # A tag starts with the trial's number. A restored experiment lists its trials in any order.
    for trial in sorted(analysis.trials, key=lambda trial: int(trial.experiment_tag.split("_")[0])):
        by_series.setdefault(trial.config["series"], []).append(trial)

    rows = [_summarise(trials, metric, mode) for trials in by_series.values()]
    configs, scores = (pd.DataFrame([row[part] for row in rows]) for part in (0, 1))
    table = pd.concat([pd.DataFrame({"series": list(by_series)}), configs, scores], axis=1)
    if unscored := [
        key for key, row in zip(by_series, rows, strict=True) if pd.isna(row[1][metric])
    ]:
        logger.warning("%d series have no scored trial, such as %s.", len(unscored), unscored[:5])
    return table


def _summarise(
    trials: list[Trial], metric: str, mode: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """One series' best config, and its scores."""
    picks = [trial for trial in trials if not trial.config.get("baseline")]
    losses = {trial: loss_of(_result(trial), metric, mode) for trial in picks}
    best = min(picks, key=lambda trial: (math.isnan(losses[trial]), losses[trial]), default=None)
    config, result = ({}, {}) if best is None else (best.config, _result(best))
    scores = {metric: result.get(metric, math.nan)}
    scores |= {name: result[name] for name in (*METRICS, "coverage") if name in result}
    scores["trials"] = len(picks)
    scores["runs"] = sum(_result(trial).get("runs", 0) for trial in picks)
    for trial in trials:
        if trial.config.get("baseline"):
            scores[f"{trial.config['model']}_{metric}"] = _result(trial).get(metric, math.nan)
    return without(config, "series", "__trial_index__"), scores


def _result(trial: Trial) -> dict[str, Any]:
    return trial.last_result if trial.status == Trial.TERMINATED else {}
