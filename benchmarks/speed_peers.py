"""The alternatives that `speed.py` times, each as a short script that a user might write.

    python benchmarks/speed_peers.py PEER DATA.csv HORIZON OUTPUT.csv

Nothing here imports raytai, so AutoGluon can run in an environment of its own.
"""

import os
import sys
import tempfile
from functools import partial

import numpy as np
import pandas as pd

BOLT, TRIALS = "amazon/chronos-bolt-tiny", 20
CONTEXTS = [24 * days for days in range(7, 50, 7)]


def histories(frame):
    return [part.to_numpy(np.float32) for _, part in frame.groupby("unique_id", sort=False)["y"]]


def predictor(model, horizon):
    """From histories to their medians, through the makers' pipeline."""
    import torch
    from chronos import BaseChronosPipeline

    pipeline = BaseChronosPipeline.from_pretrained(model)

    def predict(batch):
        tensors = [torch.tensor(values) for values in batch]
        quantiles, _ = pipeline.predict_quantiles(tensors, horizon, quantile_levels=[0.5])
        return [series.flatten().numpy() for series in quantiles]

    return predict


def stock(model, frame, horizon):
    predict, series = predictor(model, horizon), histories(frame)
    return [row for start in range(0, len(series), 32) for row in predict(series[start:][:32])]


def backtest(predict, values, horizon, context):
    return float(np.abs(predict([values[:-horizon][-context:]])[0] - values[-horizon:]).mean())


def plain_optuna(frame, horizon):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    predict = predictor(BOLT, horizon)

    def objective(values, trial):
        return backtest(predict, values, horizon, trial.suggest_categorical("context", CONTEXTS))

    for seed, values in enumerate(histories(frame)):
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
        study.optimize(partial(objective, values), n_trials=TRIALS)
        yield predict([values[-study.best_params["context"] :]])[0]


def start_ray():
    import ray

    os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"] = "1"
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray.init(include_dashboard=False)


def floor_torch(frame, horizon):
    """What any script pays before its first forecast."""
    import torch  # noqa: F401


def floor_tune(frame, horizon):
    """What Tune costs by itself: for each series, one trial that does nothing."""
    import ray.tune

    class Idle(ray.tune.Trainable):
        def step(self):
            return {"done": True}

        def reset_config(self, config):
            return True

    start_ray()
    with tempfile.TemporaryDirectory() as storage:
        count = frame["unique_id"].nunique()
        ray.tune.run(Idle, num_samples=count, reuse_actors=True, storage_path=storage, verbose=0)


def tune_optuna(frame, horizon):
    """An experiment for each series, with reused trial actors and the model in one more."""
    import ray.tune
    from ray.tune.search.optuna import OptunaSearch

    start_ray()

    @ray.remote(num_cpus=0)
    class Resident:
        def __init__(self):
            self.model = predictor(BOLT, horizon)

        def predict(self, batch):
            return self.model(batch)

    resident = Resident.remote()

    def predict(batch):
        return ray.get(resident.predict.remote(batch))

    for seed, values in enumerate(histories(frame)):

        def trial(config, values=values):
            return {"mae": backtest(predict, values, horizon, config["context"])}

        with tempfile.TemporaryDirectory() as storage:
            best = ray.tune.run(
                trial,
                config={"context": ray.tune.choice(CONTEXTS)},
                search_alg=OptunaSearch(seed=seed),
                metric="mae",
                mode="min",
                num_samples=TRIALS,
                reuse_actors=True,
                max_concurrent_trials=1,
                storage_path=storage,
                verbose=0,
            ).best_config
        yield predict([values[-best["context"] :]])[0]


def autogluon(preset, frame, horizon):
    from autogluon.timeseries import TimeSeriesDataFrame, TimeSeriesPredictor

    data = TimeSeriesDataFrame.from_data_frame(frame, id_column="unique_id", timestamp_column="ds")
    with tempfile.TemporaryDirectory() as folder:
        model = TimeSeriesPredictor(
            target="y", prediction_length=horizon, eval_metric="MASE", path=folder, verbosity=0
        )
        forecasts = model.fit(data, **preset).predict(data)["0.5"]
    return forecasts.loc[frame["unique_id"].unique()].to_numpy().reshape(-1, horizon)


def zero_shot(family, model):
    return {"hyperparameters": {family: {"model_path": model}}, "skip_model_selection": True}


PEERS = {
    "stock-bolt-tiny": partial(stock, BOLT),
    "stock-chronos-2": partial(stock, "amazon/chronos-2"),
    "optuna": plain_optuna,
    "tune-optuna": tune_optuna,
    "autogluon-bolt-tiny": partial(autogluon, zero_shot("Chronos", BOLT)),
    "autogluon-chronos-2": partial(autogluon, zero_shot("Chronos2", "amazon/chronos-2")),
    "autogluon-fast": partial(autogluon, {"presets": "fast_training"}),
    "floor-torch": floor_torch,
    "floor-tune": floor_tune,
}

if __name__ == "__main__":
    peer, data, horizon, output = sys.argv[1:]
    medians = PEERS[peer](pd.read_csv(data, parse_dates=["ds"]), int(horizon))
    if medians is not None:
        pd.DataFrame({"forecast": np.concatenate(list(medians))}).to_csv(output)
