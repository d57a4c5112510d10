"""`raytai.evaluate`: raytai beside the alternatives, on the end of a user's own series."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from raytai.data.metrics import observed_mean
from raytai.errors import DataError
from raytai.evaluation.contest import Contest
from raytai.evaluation.methods import METHODS, check_method, every_config, run_method
from raytai.evaluation.summary import summarise
from raytai.execution.pool import ModelPool
from raytai.models.registry import Model
from raytai.models.spaces import Space
from raytai.ranking.fitting import own_space
from raytai.ranking.gains import pretrained
from raytai.ranking.ranker import Ranker
from raytai.storage import Location

ALWAYS = ("stock", "seasonal-naive")


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `evaluate` returns. Print it for the table.

    Attributes:
        title: The model, the series and the windows.
        scores: A row for each method, series and window: the metrics, `coverage`, and the
            forecast's share of `runs`, `cpu_seconds` and `wall_seconds`.
        space: The configs that raytai, Optuna and the hindsight rows chose from.
        errors: MASE by series (rows) and config of `space`; None unless a hindsight row ran.
        importance: For each ranker that was used, its inputs' shares of the trees' gain.
        notes: What to know when reading the results.
    """

    title: str
    scores: pd.DataFrame
    space: Space
    errors: pd.DataFrame | None
    importance: dict[str, pd.Series]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        table = self.table().rename_axis(None).to_string()
        notes = (textwrap.fill(note, 100) for note in self.notes)
        return "\n".join([self.title, "", table, "", *notes])

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each method: errors, their ratios to stock with 95% intervals, and cost."""
        return summarise(self.scores)

    @property
    def clock(self) -> str:
        """Which time can be compared: "cpu", or "wall" where Ray actors did the work."""
        return "wall" if self.scores["cpu_seconds"].isna().any() else "cpu"

    def table(self) -> pd.DataFrame:
        """The main columns of `summary`, as text."""
        time = "CPU ms" if self.clock == "cpu" else "wall ms"
        rows = {
            f"{method}{'*' * METHODS[method].hindsight}": {
                "series": row["series"],
                "MASE": f"{row['mase']:.3f}",
                "/stock": f"{row['mase_ratio']:.3f}",
                "95% interval": f"{row['mase_low']:.3f}-{row['mase_high']:.3f}"
                if np.isfinite(row["mase_low"])
                else "-",
                "SQL": f"{row['sql']:.3f}",
                "SQL/stock": f"{row['sql_ratio']:.3f}",
                "80% cover": f"{row['coverage']:.0%}",
                "runs": f"{row['runs']:.1f}",
                time: f"{1000 * row[f'{self.clock}_seconds']:,.1f}",
            }
            for method, row in self.summary.to_dict("index").items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")

    def save(self, path: Location) -> None:
        """Write one HTML page, which needs no network."""
        from raytai.evaluation.page import write_page

        write_page(self, path)


def evaluate(
    data: Any,
    horizon: int,
    *,
    methods: Sequence[str] | None = None,
    model: Model | None = None,
    budget: int | None = None,
    ranker: Any = None,
    space: Space | str | None = None,
    pool: ModelPool | None = None,
    windows: int = 4,
    max_series: int | None = None,
    max_searched: int | None = None,
    seed: int = 0,
    progress: bool = True,
    **options: Any,
) -> Evaluation:
    """Forecast the last windows of each series by several methods, and compare error and cost.

    Args:
        data: Anything that `raytai.read` takes.
        horizon: Steps in a window.
        methods: Some of "raytai", "raytai-1", "published-ranker", "optuna", "best-fixed" and
            "hindsight"; by default all. "stock" and "seasonal-naive" always run.
        model: As for `raytai.forecast`. The stock model of "auto" is Chronos-2.
        budget: For the "raytai" row; by default that of `raytai.forecast`.
        ranker: For raytai's two rows. It must not have been fitted on the scored windows.
        space: For raytai, Optuna and the hindsight rows: "published" or a Space.
        pool: A ModelPool to run on. The makers' stock pipeline runs in this process even so.
        windows: How many windows, back to back, to score at the end of each series.
        max_series: The most series to score. By default 100, or 24 where Chronos-2 meets series of
            over 3,000 points.
        max_searched: The most of those series for Optuna and the hindsight rows. By default as
            many as take a few CPU minutes, and at least 4.
        seed: Draws the series and seeds Optuna.
        progress: Whether a terminal gets progress bars.
        **options: For `raytai.read`, such as `target=` or `freq=`.
    """
    asked = [methods] if isinstance(methods, str) else METHODS if methods is None else methods
    chosen = {*ALWAYS, *map(check_method, asked)}
    contest = Contest(
        data,
        horizon,
        model=model,
        budget=budget,
        ranker=ranker,
        space=space,
        pool=pool,
        windows=windows,
        max_series=max_series,
        max_searched=max_searched,
        seed=seed,
        progress=progress,
        **options,
    )
    task, job = contest.task, contest.job
    if np.isnan(task.panel.take(last=task.held_out).values).all():
        raise DataError(f"The last {task.held_out:,} steps hold no value to score; drop them.")
    tables = [run_method(name, contest) for name in METHODS if name in chosen]
    scores = pd.concat(tables, ignore_index=True)

    errors = None
    notes = ["Runs and time are per forecast, without loading. SQL is scaled quantile loss."]
    if any(METHODS[name].hindsight for name in chosen):
        notes.append("* Chosen in hindsight, on the scored windows: no forecaster can do this.")
        windows_mase = every_config(contest)[..., 0].transpose(1, 2, 0)
        errors = pd.DataFrame(observed_mean(windows_mase), index=contest.losses.panel.ids)
    stock = f" against stock {contest.stock}" * (contest.stock != job.model)
    title = (
        f"{job.model}{stock}: {len(task.panel):,} series, "
        f"the last {task.windows} window(s) of {task.horizon:,} steps"
    )
    notes += contest.notes + _caveats(contest, scores)
    configs = own_space(job.space, job.model)
    return Evaluation(title, scores, configs, errors, _importance(contest, chosen), tuple(notes))


def _caveats(contest: Contest, scores: pd.DataFrame) -> list[str]:
    failed = summarise(scores)["failed"]
    notes = [
        f"{method} failed on {count:,} forecasts that stock made; its error leaves them out."
        for method, count in failed[failed > 0].items()
    ]
    if not contest.in_process:
        notes.append(
            "Times are wall-clock, since Ray actors did the work. A stock pipeline and seasonal "
            "naive ran in this process; leave out the pool to compare times like for like."
        )
    if contest.trains():
        notes.append("The model trains, and methods share its fits: the first to need one pays.")
    if "data" in getattr(contest.ranker, "about", {}):
        notes.append(
            "If the given ranker was fitted on the scored windows, raytai's rows are flattered; "
            "ranker='fit' fits one before each cutoff."
        )
    return notes


def _importance(contest: Contest, chosen: set[str]) -> dict[str, pd.Series]:
    rankers = {}
    if chosen & {"raytai", "raytai-1"}:
        shipped = contest.ranker is None and contest.space is None
        rankers["raytai"] = pretrained(contest.job.model) if shipped else contest.ranker
    rankers["published-ranker"] = contest.fitted
    return {name: each.importance() for name, each in rankers.items() if isinstance(each, Ranker)}
