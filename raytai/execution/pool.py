"""ModelPool: resident models behind one interface."""

from collections.abc import Iterator, Sequence

import numpy as np

from raytai.data.metrics import QUANTILES
from raytai.data.panel import Panel
from raytai.execution.runs import Runs
from raytai.execution.worker import Worker
from raytai.models.registry import Model, get_forecaster
from raytai.progress import progress_bar


class ModelPool:
    """Holds models and makes runs on them.

    Args:
        models: One model or several; see `raytai.forecast` for what a model may be.
        actors: 0 runs the models in this process, without Ray.
        device: "cpu" or "cuda".
    """

    def __init__(
        self, models: Model | Sequence[Model], *, actors: int | None = None, device: str = "cpu"
    ) -> None:
        listed = models if isinstance(models, list | tuple) else [models]
        forecasters = [get_forecaster(model) for model in listed]
        self.models = {model.name: model for model in forecasters}
        self._worker = Worker(forecasters, device)

    def __enter__(self) -> "ModelPool":
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def stream(
        self, panel: Panel, horizon: int, runs: Runs
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield (rows of `runs`, their forecasts) as batches finish, each row exactly once."""
        for rows in np.array_split(np.arange(len(runs)), len(runs) // 1024 + 1):
            yield rows, self._worker.run(panel, horizon, runs.take(rows))

    def run(self, panel: Panel, horizon: int, runs: Runs, *, label: str = "") -> np.ndarray:
        """All the runs' forecasts, (runs, horizon, quantiles). A label shows a progress bar."""
        forecasts = np.empty((len(runs), horizon, len(QUANTILES)))
        with progress_bar(label, len(runs), show=bool(label)) as advance:
            for rows, batch in self.stream(panel, horizon, runs):
                forecasts[rows] = batch
                advance(len(rows))
        return forecasts
