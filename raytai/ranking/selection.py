"""Choosing each series' configs under a budget of runs. `forecast` and the searcher share it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from raytai.data.metrics import check_metric, score_windows
from raytai.data.panel import Panel
from raytai.data.task import check_count
from raytai.errors import ConfigError
from raytai.execution.pool import ModelPool
from raytai.execution.runs import Runs
from raytai.models.spaces import Config, Space
from raytai.ranking.evidence import Evidence
from raytai.ranking.fitting import fit_ranker, own_space
from raytai.ranking.gains import GainRanker, pretrained
from raytai.ranking.jobs import Job
from raytai.ranking.ranker import Ranker

MAX_BACKTESTED = 256  # Series. More would sharpen nothing: they share their dates.
WINDOWS = 3  # Backtests are spread over this many of the latest windows.
RANK_STAKES = 0.2  # What the step from the worst rank to the best is taken to be worth.
CAUTION = 1.0  # Standard deviations by which backtests alone must beat the default.


@dataclass(frozen=True, eq=False)
class Selection:
    """Every series' configs in order of merit. It holds no values of any series.

    Attributes:
        space: The configs chosen from.
        scores: (series, configs), the expected change in error from the default: -0.1 is a tenth
            less. Infinite for a config that does the same as another on that series.
        runs: Runs spent on choosing.
        spare: Runs that each series has left for its forecast.
        basis: What the scores rest on, in words.
    """

    space: Space
    scores: np.ndarray
    runs: int
    spare: int
    basis: str

    def ranked(self, row: int) -> list[Config]:
        """One series' distinct configs, best first."""
        order = np.argsort(self.scores[row], kind="stable")
        return [dict(self.space[i]) for i in order if np.isfinite(self.scores[row, i])]


def select(
    histories: Panel,
    horizon: int,
    *,
    pool: ModelPool | None,
    model: Any,
    ranker: Any = None,
    space: Space | str | None = None,
    budget: int = 1,
    blend: bool = False,
    metric: str = "mase",
    progress: bool = False,
) -> Selection:
    """Order each series' configs, using `histories` alone.

    Args:
        histories: All that the choice may see.
        horizon: Steps to forecast.
        pool: Runs the backtests. It is not used at `budget=1`, unless a ranker must be fitted.
        model: One of the pool's models, or "auto".
        ranker: None for the model's pretrained ranker if it has one; "fit" to fit one on earlier
            windows of `histories`; or a Ranker, or its folder.
        space: None for the model's own, "published", or a Space.
        budget: Runs per series, the final forecast included.
        blend: Whether the forecast will blend several configs, and so needs several runs.
        metric: What backtests minimise.
        progress: Whether to show progress bars.
    """
    check_count("budget", budget)
    check_metric(metric)
    ranker = open_ranker(ranker)
    job = Job.of(histories, horizon, model, space, pool)
    runs = 0
    if ranker is None and space is None:
        ranker = pretrained(job.model)
    elif ranker == "fit":
        options: dict[str, Any] = {"space": space, "metric": metric, "progress": progress}
        ranker = fit_ranker(histories, horizon, model, pool=job.pool, **options)
        runs = ranker.about["model_runs"]
    elif ranker is not None:
        job = _job_for(ranker, job, histories, horizon, chosen=space is not None)

    distinct = job.space.merged(histories) == np.arange(len(job.space))
    scores = _prior(ranker, job, histories, horizon)
    basis = [] if ranker is None else ["pretrained ranker" if ranker.method == "gain" else "ranker"]
    spare = _blended(budget, ranker is not None) if blend else 1
    if budget > spare and len(job.space) > 1:
        evidence = Evidence(job.space, scores)
        spent = _backtest(evidence, job, histories, horizon, budget - spare, metric, progress)
        if spent:
            scores = evidence.expected() + (ranker is None) * CAUTION * evidence.doubt()
            runs += spent
            basis.append(f"{spent:,} pooled backtests")
    return Selection(
        job.space, np.where(distinct, scores, np.inf), runs, spare, " and ".join(basis)
    )


def open_ranker(ranker: Any) -> Any:
    """What a user passed as `ranker=`, with a folder loaded."""
    if ranker is None or isinstance(ranker, Ranker) or ranker == "fit":
        return ranker
    if isinstance(ranker, str) or hasattr(ranker, "__fspath__"):
        return Ranker.load(ranker)
    raise ConfigError(f"ranker must be a raytai.Ranker, its folder or 'fit', not {ranker!r}.")


def _job_for(ranker: Ranker, job: Job, histories: Panel, horizon: int, *, chosen: bool) -> Job:
    """A ranker fitted on the published space brings that space along, unless one was chosen."""
    try:
        ranker.check(job.model, own_space(job.space, job.model))
    except ConfigError as refusal:
        if chosen:
            raise
        try:
            job = Job.of(histories, horizon, job.model, "published", job.pool)
            ranker.check(job.model, own_space(job.space, job.model))
        except ConfigError:
            raise refusal from None
    return job


def _prior(ranker: Ranker | None, job: Job, histories: Panel, horizon: int) -> np.ndarray:
    if ranker is None:
        return np.zeros((len(histories), len(job.space)), dtype=np.float32)
    scores = ranker.scores(histories, horizon, own_space(job.space, job.model))
    if isinstance(ranker, GainRanker):
        return scores
    # Configs that do the same are one config, as good as the best rank among them.
    best = np.full(scores.shape, np.inf)
    merged = job.space.merged(histories)
    np.minimum.at(best, (np.arange(len(scores))[:, None], merged), scores)
    scores = np.take_along_axis(best, merged, axis=1)
    return RANK_STAKES * (scores - scores[:, :1])


def _blended(budget: int, ranked: bool) -> int:
    """The part of the budget that is better spent on the blend than on backtests."""
    return min(budget, max(4, budget // 2)) if ranked else max(1, budget // 3)


def _backtest(
    evidence: Evidence,
    job: Job,
    histories: Panel,
    horizon: int,
    budget: int,
    metric: str,
    progress: bool,
) -> int:
    """Spend at most `budget` runs a series on earlier windows, and return the runs spent."""
    rng = np.random.default_rng(0)
    eligible = np.flatnonzero(histories.lengths >= 2 * horizon + 4)
    width = min(max(budget, 2), 6, len(job.space))  # Runs on one window.
    total = budget * min(len(histories), MAX_BACKTESTED) // width
    room = np.minimum(histories.lengths[eligible] // (2 * horizon), WINDOWS)
    # Every series gets a turn before any gets a second, each starting at another window.
    turns = [(row, turn) for turn in range(WINDOWS) for row in rng.permutation(len(eligible))]
    turns = [(row, turn) for row, turn in turns if turn < room[row]][:total]
    if not turns:
        return 0
    series = np.array([eligible[row] for row, _ in turns])
    back = horizon * np.array([1 + (row + turn) % room[row] for row, turn in turns])
    distinct = job.space.merged(histories.take(series, back=back)) == np.arange(len(job.space))
    configs = np.zeros((len(series), width), dtype=np.int64)
    losses = np.full(configs.shape, np.nan)
    spent = 0
    for rows in np.array_split(np.arange(len(series)), min(2, len(series))):
        hopes = np.where(distinct[rows], evidence.plausible(series[rows], rng), np.inf)
        hopes[:, 0] = -np.inf  # The default is what every other config must beat.
        configs[rows] = np.argsort(hopes, axis=1, kind="stable")[:, :width]
        window, slot = np.nonzero(np.take_along_axis(distinct[rows], configs[rows], axis=1))
        window = rows[window]
        runs = Runs(job.space, series[window], configs[window, slot], back[window], int(back.max()))
        forecasts = job.pool.run(histories, horizon, runs, label="Backtesting" * progress)
        losses[window, slot] = score_windows(histories, runs.series, runs.back, forecasts)[metric]
        evidence.update(series, configs, losses)
        spent += len(runs)
    return spent
