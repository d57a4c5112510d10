"""`raytai.forecast`: choose each series' configs, run them, and say what was chosen."""

import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from raytai.data.metrics import MEDIAN, QUANTILES
from raytai.data.panel import Panel
from raytai.data.reading import read
from raytai.data.task import check_horizon
from raytai.errors import ConfigError, DataError
from raytai.execution.pool import ModelPool
from raytai.models.auto import AUTO, HEDGED, allowance, run_costs
from raytai.models.registry import Model
from raytai.models.spaces import Config, Space
from raytai.ranking.blending import Blend, choose_blend
from raytai.ranking.gains import GainRanker
from raytai.ranking.hedging import hedge
from raytai.ranking.jobs import Job
from raytai.ranking.reasons import explain
from raytai.ranking.selection import Selection, open_ranker, select

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

DEFAULT_BUDGET = 8
AUTO_BUDGET = 3
MAX_FORECAST_ROWS = 50_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """What `forecast` returns.

    Attributes:
        forecasts: A row for each series and future step: the id and time columns, "forecast" (the
            median) and the quantiles "0.1" to "0.9".
        configs: A row for each series: its first choice of model and knobs, the whole `blend`,
            its `runs`, and the `reason`.
        model_runs: Runs spent, backtests included.
        panel: The data, as it was read.
        failures: Why a series has NaN in place of a forecast, by id.
    """

    forecasts: pd.DataFrame
    configs: pd.DataFrame
    model_runs: int
    panel: Panel
    failures: dict[Any, str]

    def __repr__(self) -> str:
        horizon = len(self.forecasts) // len(self.panel)
        return f"Forecast({len(self.panel):,} series, {horizon} steps, {self.model_runs:,} runs)"

    @property
    def quantiles(self) -> np.ndarray:
        """The forecasts as an array, (series, horizon, quantiles)."""
        values = self.forecasts.iloc[:, -len(QUANTILES) :].to_numpy()
        return values.reshape(len(self.panel), -1, len(QUANTILES))

    def plot(self, ids: Any = None) -> "Figure":
        """Draw recent history, the median and the intervals of `ids`, or of the first six."""
        from raytai.plotting import plot_forecasts

        return plot_forecasts(self.panel, self.quantiles, ids)


def forecast(
    data: Any,
    horizon: int,
    *,
    model: Model | None = None,
    budget: int | None = None,
    ranker: Any = None,
    space: Space | str | None = None,
    config: Config | None = None,
    pool: ModelPool | None = None,
    progress: bool = True,
    **options: Any,
) -> Forecast:
    """Forecast every series, each with the configs that suit it. Needs no Ray.

    Args:
        data: Anything that `raytai.read` takes.
        horizon: Steps to forecast.
        model: "auto", a short name, a hub id, a folder or a `Forecaster`. By default "auto",
            unless `pool` or `ranker` implies a model.
        budget: The most runs per series. 1 is one pick and one run; more buys a blend and pooled
            backtests. By default 8, while "auto" sets its own.
        ranker: A Ranker, its folder, or "fit". By default the model's pretrained one.
        space: "published" or a Space, in place of the model's own.
        config: Run exactly this, such as {"context_length": 512}, and choose nothing.
        pool: A ModelPool to run on, in place of this process.
        progress: Whether a terminal gets progress bars.
        **options: For `raytai.read`, such as `target=`, `freq=` or `description=`.
    """
    horizon = check_horizon(horizon)
    panel = read(data, **options)
    _check_size(panel, horizon)
    ranker = open_ranker(ranker)
    job = Job.of(panel, horizon, implied_model(model, ranker, pool), space, pool)

    selection = None
    if config is not None:
        if any(option is not None for option in (ranker, space)) or budget not in (None, 1):
            raise ConfigError("config= leaves nothing to choose; drop budget=, ranker= and space=.")
        blend = Blend.single(_fixed(job, config, panel, horizon), np.zeros(len(panel), dtype=int))
    else:
        selection, blend = _choose(job, panel, horizon, ranker, space, budget, progress)

    quantiles = blend.run(job.pool, panel, horizon, progress=progress)
    unforecast = panel.ids[np.isnan(quantiles[:, 0, 0])].tolist()
    failures = {id: job.pool.failures.get(id, "it has no values") for id in unforecast}
    if failures:
        first, why = next(iter(failures.items()))
        logger.warning("%d series got no forecast, first %r: %s.", len(failures), first, why)
    configs = explain(panel.ids, job.model, blend, selection, failures)
    _prepend(configs, panel.id_name, panel.ids)
    spent = int(configs["runs"].sum()) + (selection.runs if selection else 0)
    return Forecast(_frame(panel, quantiles), configs, spent, panel, failures)


def implied_model(model: Model | None, ranker: Any, pool: ModelPool | None) -> Model:
    """`model` if it is given, else the ranker's, else the pool's first, else "auto"."""
    otherwise = next(iter(pool.models)) if pool else AUTO
    return getattr(ranker, "about", {}).get("model", otherwise) if model is None else model


def _choose(
    job: Job,
    panel: Panel,
    horizon: int,
    ranker: Any,
    space: Space | str | None,
    budget: int | None,
    progress: bool,
) -> tuple[Selection, Blend]:
    pretrained = space is None and (ranker is None or isinstance(ranker, GainRanker))
    # Backtests on Chronos-2 gain less than they cost, so auto's allowance goes to the blend.
    thrifty = pretrained and job.model == AUTO and budget in (None, 1)
    runs = (AUTO_BUDGET if thrifty else DEFAULT_BUDGET) if budget is None else budget
    options: dict[str, Any] = {"model": job.model, "ranker": ranker, "space": space, "budget": runs}
    selection = select(panel, horizon, pool=job.pool, blend=True, progress=progress, **options)
    if not pretrained or job.model not in (AUTO, HEDGED):
        return selection, choose_blend(selection)
    costs = run_costs(selection.space, panel.lengths, horizon)
    limit = allowance(costs[:, 0], single=runs == 1) if thrifty else np.full(len(panel), np.inf)
    return selection, hedge(selection, costs, limit)


def _check_size(panel: Panel, horizon: int) -> None:
    longest = int(panel.lengths.max())
    if horizon > longest:
        raise DataError(
            f"The horizon of {horizon:,} steps is longer than the history, which has at most "
            f"{longest:,} points; shorten the horizon or give more history."
        )
    if horizon * len(panel) > MAX_FORECAST_ROWS:
        raise ConfigError(
            f"{len(panel):,} series by {horizon:,} steps is past the limit of "
            f"{MAX_FORECAST_ROWS:,} forecast rows; split the series over several calls."
        )


def _fixed(job: Job, config: Config, panel: Panel, horizon: int) -> Space:
    known = {"context_length", "transform", *job.space.knobs}
    if not isinstance(config, dict) or not config.keys() <= known:
        raise ConfigError(
            f"config must be a dict of {job.model}'s knobs ({', '.join(sorted(known))}), "
            f"not {config!r}."
        )
    named = config.get("model", job.space.default.get("model"))
    default = next((c for c in job.space if c.get("model") == named), job.space.default)
    return Job.of(panel, horizon, job.model, Space([default | config]), job.pool).space


def _frame(panel: Panel, quantiles: np.ndarray) -> pd.DataFrame:
    horizon = quantiles.shape[1]
    values = quantiles.reshape(-1, len(QUANTILES))
    frame = pd.DataFrame(values, columns=[str(level) for level in QUANTILES], copy=False)
    frame.insert(0, "forecast", values[:, MEDIAN])
    _prepend(frame, panel.time_name, panel.stamps(np.arange(horizon)))
    _prepend(frame, panel.id_name, panel.ids.repeat(horizon))
    return frame


def _prepend(frame: pd.DataFrame, name: str, values: pd.Index) -> None:
    """Put a user's column first. If one of ours has its name, such as "model", it gains "_id"."""
    while name in frame:
        name += "_id"
    frame.insert(0, name, values)
