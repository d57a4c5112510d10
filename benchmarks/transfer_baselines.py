"""Syne Tune's two transfer methods that need no new results, for `existing_jobs.py`."""

import numpy as np
import pandas as pd
import xgboost
from ray.tune.search import sample
from syne_tune import config_space
from syne_tune.blackbox_repository.blackbox_surrogate import BlackboxSurrogate
from syne_tune.optimizer.schedulers.transfer_learning.quantile_based.quantile_based_searcher import (  # noqa: E501
    QuantileBasedSurrogateSearcher,
)
from syne_tune.optimizer.schedulers.transfer_learning.transfer_learning_task_evaluation import (
    TransferLearningTaskEvaluations,
)
from syne_tune.optimizer.schedulers.transfer_learning.zero_shot import ZeroShotTransfer

from raytai.ranking.encoding import flatten, nest


def transfer_baselines(space, history):
    """{name: a function from a number of trials to configs}, given past (configs, losses)."""
    knobs = {name: translate(domain) for name, domain in flatten(space).items()}

    def evaluations(configs, losses):
        cube = np.reshape(losses, (-1, 1, 1, 1))
        return TransferLearningTaskEvaluations(knobs, configs, ["mase"], cube)

    def config(row):
        return nest({name: knob.cast(row[name]) for name, knob in knobs.items()})

    past = [(pd.DataFrame(map(flatten, configs)), losses) for configs, losses in history]
    tasks = {str(task): evaluations(*search) for task, search in enumerate(past)}
    copula = QuantileBasedSurrogateSearcher(knobs, tasks, random_seed=0)

    # In Syne Tune 0.16, `use_surrogates=True` draws other candidates for each task and then
    # compares them by position. This is its surrogate, on candidates that all tasks share.
    candidates = copula.X_candidates[:10_000]
    for task, (configs, losses) in zip(tasks, past, strict=True):
        surrogate = BlackboxSurrogate.make_model_pipeline(knobs, {}, xgboost.XGBRegressor())
        predicted = surrogate.fit(configs, np.array(losses)).predict(candidates)
        tasks[task] = evaluations(candidates, predicted)
    zero_shot = ZeroShotTransfer(knobs, "mase", tasks, sort_transfer_learning_evaluations=False)
    portfolio = []

    def from_portfolio(trials):
        portfolio.extend(config(zero_shot.get_config()) for _ in range(trials - len(portfolio)))
        return portfolio[:trials]

    return {
        "Syne Tune zero-shot": from_portfolio,
        "Syne Tune copula": lambda trials: [config(copula.suggest()) for _ in range(trials)],
    }


def translate(domain):
    """One of the jobs' Tune distributions as Syne Tune's, whose upper bounds are inclusive."""
    if isinstance(domain, sample.Categorical):
        return config_space.choice(domain.categories)
    sampler = domain.get_sampler()
    if isinstance(sampler, sample.Quantized):
        steps = (domain.upper - domain.lower) // sampler.q + 1
        return config_space.finrange(domain.lower, domain.upper, steps, cast_int=True)
    assert isinstance(sampler, sample.LogUniform)
    if isinstance(domain, sample.Integer):
        return config_space.lograndint(domain.lower, domain.upper - 1)
    return config_space.loguniform(domain.lower, domain.upper)
