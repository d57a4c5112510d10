"""AmortizedSearcher: Tune's `Searcher` contract, over the search of a panel or of one series."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ray.tune.search import Searcher

from raytai.data.task import Task
from raytai.errors import ConfigError, StorageError
from raytai.execution.pool import ModelPool
from raytai.models.registry import Model
from raytai.models.spaces import Config
from raytai.ranking.experiments import check_objective, loss_of
from raytai.search.caller import calling_controller
from raytai.search.guards import check_panel_experiment
from raytai.search.panel import PanelSearch
from raytai.search.series import SeriesSearch
from raytai.storage import Location

FORMAT_VERSION = 1


class AmortizedSearcher(Searcher):
    """A Tune searcher that starts from what other series have taught.

    Given a `Task`, it tunes one of raytai's models, and each series' first trial is the ranker's
    pick; read the results with `best_configs`. Given one series, it searches your own trainable
    over the space that you pass to Tune, and learns from the searches in `memory`. Neither tries
    a config twice. One searcher serves one experiment.

    Args:
        data: A `Task`, or one series in any form that `raytai.read` takes.
        model: Task only. What to tune; by default the pool's first model.
        trials_per_series: Task only. Trials after the first follow the ranking, then Optuna.
        baselines: Task only. Models that each get one more trial per series.
        space: Task only. None for the model's own, "published", or a `Space`.
        budget: Task only. Runs per series for choosing; above 1 it buys pooled backtests.
        pool: Task only. Where those backtests run; by default the open `ModelPool`.
        ranker: A `Ranker` or its folder. For a task, also None for the model's pretrained one, or
            "fit" to fit one on the task's earlier windows.
        memory: One series only. A folder or URI that every finished trial is added to.
        metric: The result to optimise. By default Tune's `metric`, or for a task "loss".
        mode: "min" or "max". By default Tune's `mode`, or for a task "min".
        points_to_evaluate: Configs to run first, on every series. They may leave out knobs.
        seed: Makes the suggestions repeatable, given the same results in the same order.
    """

    def __init__(
        self,
        data: Any,
        *,
        model: Model | None = None,
        trials_per_series: int = 1,
        baselines: Sequence[Model] = (),
        space: Any = None,
        budget: int = 1,
        pool: ModelPool | None = None,
        ranker: Any = None,
        memory: Location | None = None,
        metric: str | None = None,
        mode: str | None = None,
        points_to_evaluate: Sequence[Config] | None = None,
        seed: int | None = None,
    ) -> None:
        check_objective(metric or "loss", mode or "min")
        super().__init__(metric=metric, mode=mode)
        points = list(points_to_evaluate or ())
        if not all(isinstance(point, dict) for point in points):
            raise ConfigError("points_to_evaluate must be a list of configs, each a dict.")
        for_task: dict[str, Any] = {
            "model": model,
            "trials_per_series": trials_per_series,
            "baselines": baselines or (),
            "space": space,
            "budget": budget,
            "pool": pool,
        }
        self._search: PanelSearch | SeriesSearch
        if isinstance(data, Task):
            if memory is not None:
                raise ConfigError("memory= is for one series and your own space; pass ranker=.")
            self._search = PanelSearch(data, ranker=ranker, points=points, seed=seed, **for_task)
        else:
            if given := [name for name, value in for_task.items() if value not in (None, 1, ())]:
                raise ConfigError(
                    f"{given[0]}= needs a raytai.Task(data, horizon). For your own trainable, pass "
                    "the space to Tune as config= and the number of trials as num_samples=."
                )
            self._search = SeriesSearch(data, memory, ranker, points, seed)
        self._latest: dict[str, float] = {}

    @property
    def metric(self) -> Any:
        return self._metric or ("loss" if self.plan else None)

    @property
    def mode(self) -> Any:
        return self._mode or ("min" if self.plan else None)

    @property
    def plan(self) -> PanelSearch | None:
        """A task's search, whose `size` is its number of trials. None for one series."""
        return self._search if isinstance(self._search, PanelSearch) else None

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: dict[str, Any], **spec: Any
    ) -> bool:
        for name, own, tunes in (("metric", self._metric, metric), ("mode", self._mode, mode)):
            if own and tunes and own != tunes:
                raise ConfigError(f"The searcher's {name} is {own!r}, Tune's {tunes!r}; keep one.")
        self._metric, self._mode = self._metric or metric, self._mode or mode
        self._search.prepare(config, *check_objective(self.metric, self.mode))
        return True

    def suggest(self, trial_id: str) -> Any:
        controller = calling_controller()
        if controller is not None and self.plan:
            check_panel_experiment(controller, self.plan.n_series, self.plan.size)
        config = self._search.suggest(trial_id)
        if config is not None:
            return config
        if controller is not None and not controller.get_trials():
            raise ConfigError("This searcher has handed out all its trials; make a new one.")
        return Searcher.FINISHED

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        self._latest[trial_id] = loss_of(result, self.metric, self.mode)

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        # A trial that is stopped while paused ends without a result.
        loss = self._latest.pop(trial_id, float("nan"))
        if result or error:
            loss = loss_of(result or {}, self.metric, self.mode)
        self._search.complete(trial_id, loss)

    def get_state(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "job": self._search.job,
            "metric": self.metric,
            "mode": self.mode,
            "search": self._search.state(),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        if (state["format_version"], state["job"]) != (FORMAT_VERSION, self._search.job):
            raise StorageError(
                "The saved searcher was made for other data or options, or by another raytai; "
                "restore with the same, or start an experiment under a new name."
            )
        self._metric, self._mode = state["metric"], state["mode"]
        self._search.restore(state["search"])

    def save(self, checkpoint_path: str) -> None:
        # Tune writes to a temporary name and renames it.
        Path(checkpoint_path).write_text(json.dumps(self.get_state()))

    def restore(self, checkpoint_path: str) -> None:
        self.set_state(json.loads(Path(checkpoint_path).read_text()))
