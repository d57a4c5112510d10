"""One series' search, driven by hand. test_lifecycle.py runs it under Tune."""

import math
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from ray import tune
from ray.tune.search.optuna import OptunaSearch

from raytai import AmortizedSearcher, ConfigError, DataError, StorageError
from raytai.search import series as series_module

SPACE = {"x": tune.uniform(0, 1), "deep": {"y": tune.loguniform(1e-3, 1)}, "n": tune.choice("abc")}


def series(seed):
    return np.random.default_rng(seed).normal(size=60).cumsum()


def bowl(x=0.8):
    def loss(config):
        return (config["x"] - x) ** 2 + (math.log10(config["deep"]["y"]) + 1) ** 2 / 9

    return lambda config: loss(config) + 0.1 * (config["n"] != "b")


def ready(data=None, space=SPACE, mode="min", metric="mae", seed=0, **options):
    searcher = AmortizedSearcher(series(99) if data is None else data, seed=seed, **options)
    searcher.set_search_properties(metric, mode, space)
    return searcher


def drive(searcher, loss, trials, start=0):
    configs = []
    for trial in map(str, range(start, start + trials)):
        config = searcher.suggest(trial)
        if config == searcher.FINISHED:
            break
        configs.append(config)
        searcher.on_trial_complete(trial, {searcher.metric: loss(config)})
    return configs


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("memory")
    for seed in range(6):
        drive(ready(series(seed), memory=folder, seed=seed), bowl(), 10)
    return folder


@pytest.fixture
def memory(history, tmp_path):
    return shutil.copytree(history, tmp_path / "memory")


def test_with_an_empty_memory_the_searcher_is_optuna(tmp_path):
    space = {"k": tune.lograndint(1, 50), "q": tune.qrandint(10, 60, 10), **SPACE}
    space["deep"] = space.pop("deep")  # OptunaSearch draws nested knobs last.
    optuna = OptunaSearch(seed=0)
    optuna.set_search_properties("mae", "min", space)

    def loss(config):
        return bowl()(config) + config["k"] / config["q"]

    ours, theirs = (drive(each, loss, 16) for each in (ready(space=space, memory=tmp_path), optuna))
    assert [*map(loss, ours)] == pytest.approx([*map(loss, theirs)])


def test_every_kind_of_knob_stays_valid_cold_and_warm(tmp_path):
    space = {
        "one": tune.randint(4, 5),
        "steps": tune.qlograndint(4, 64, 4),
        "noise": tune.qrandn(3, 1, 0.5),
        "net": tune.choice([{"depth": tune.randint(1, 4)}, None]),
    }
    for seed in range(3):
        searcher = ready(series(seed), space, memory=tmp_path, seed=seed)
        for config in drive(searcher, lambda config: config["steps"], 14):
            assert config["one"] == 4 and config["steps"] in range(4, 65, 4)
            assert config["noise"] % 0.5 == 0
            assert config["net"] in (None, {"depth": 1}, {"depth": 2}, {"depth": 3})
    assert searcher._search._warm


def test_the_first_trial_after_other_series_beats_ten_cold_ones(memory):
    [first] = drive(ready(memory=memory), bowl(), 1)
    assert bowl()(first) < min(map(bowl(), drive(ready(), bowl(), 10)))


def test_a_misleading_history_is_outgrown(memory):
    configs = drive(ready(memory=memory), bowl(0.1), 15)
    assert configs[0]["x"] > 0.6
    assert min(configs, key=bowl(0.1))["x"] < 0.25


def test_a_history_of_pure_noise_is_not_followed(tmp_path):
    rng = np.random.default_rng(0)
    for seed in range(6):
        drive(ready(series(seed), memory=tmp_path, seed=seed), lambda config: rng.random(), 10)
    assert drive(ready(memory=tmp_path), bowl(), 12) == drive(ready(), bowl(), 12)


def test_picks_made_before_any_result_differ_widely(memory):
    searcher = ready(memory=memory)
    first, second = searcher.suggest("a"), searcher.suggest("b")
    apart = abs(first["x"] - second["x"]) + abs(
        math.log10(first["deep"]["y"] / second["deep"]["y"])
    )
    assert apart > 0.1 or first["n"] != second["n"]


def test_a_series_is_known_by_its_values_and_starts_from_its_earlier_best(memory):
    best = min(
        drive(ready(pd.Series(series(7), name="a"), memory=memory), bowl(0.3), 8), key=bowl(0.3)
    )
    again = ready(pd.Series(series(7), name="b"), memory=memory).suggest("0")
    assert bowl(0.3)(again) == pytest.approx(bowl(0.3)(best))


def test_a_narrowed_space_learns_from_the_past_and_stays_within_its_bounds(memory):
    space = {**SPACE, "x": tune.quniform(0.5, 0.9, 0.1), "n": tune.choice("zb")}
    configs = drive(ready(series(0), space, memory=memory), bowl(), 12)
    assert configs[0]["n"] == "b"
    assert all(c["x"] in (0.5, 0.6, 0.7, 0.8, 0.9) and c["n"] in "zb" for c in configs)


@pytest.mark.parametrize(
    "change", [{"metric": "r2"}, {"mode": "max"}, {"space": {**SPACE, "epochs": 3}}]
)
def test_unlike_results_are_not_used(memory, change):
    assert ready(memory=memory, **change).suggest("0") == ready(**change).suggest("0")


def test_maximising_a_metric_is_minimising_its_negative():
    assert drive(ready(mode="max"), lambda c: -bowl()(c), 14) == drive(ready(), bowl(), 14)


@pytest.mark.parametrize("value", [math.nan, math.inf, None, 1.0])
def test_results_that_tell_nothing_break_no_search(memory, value):
    for seed in (20, 21):
        configs = drive(ready(series(seed), memory=memory), lambda config: value, 5)
        assert len({str(config) for config in configs}) == 5


def test_a_finite_space_is_covered_once_and_then_finished(tmp_path):
    space = {"a": tune.randint(0, 4), "b": tune.choice([[1], [2, 3], None])}
    for seed in range(2):  # Cold, then warm.
        configs = drive(ready(series(seed), space, memory=tmp_path), lambda c: c["a"], 20)
        assert len(configs) == len({str(config) for config in configs}) == 12


def test_tpe_takes_over_a_long_search(memory, monkeypatch):
    monkeypatch.setattr(series_module, "WARM_TRIALS", 3)
    searcher = ready(memory=memory)
    drive(searcher, bowl(), 3)
    monkeypatch.setattr(searcher._search._warm, "ranked", None)
    assert len(drive(searcher, bowl(), 3, start=3)) == 3


def test_given_points_run_first_and_exactly():
    points = [{"x": 0.123, "deep": {"y": 0.01}, "n": "c"}, {"deep/y": 0.5}]
    first, second = drive(ready(points_to_evaluate=points), bowl(), 2)
    assert first == points[0]
    assert second["deep"] == {"y": 0.5} and 0 <= second["x"] <= 1


def test_a_restored_searcher_needs_no_space_and_repeats_nothing(memory, tmp_path):
    searcher = AmortizedSearcher(series(99), memory=memory, seed=0)
    restored = pickle.loads(pickle.dumps(searcher))  # As Tuner keeps it, before the run.
    searcher.set_search_properties("mae", "min", SPACE)
    before = drive(searcher, bowl(), 3)
    searcher.save(tmp_path / "state")
    restored.restore(tmp_path / "state")
    restored.on_trial_complete(trial_id="never issued", result={"mae": 0.0})
    assert not [config for config in drive(restored, bowl(), 3, start=3) if config in before]
    with pytest.raises(StorageError, match="other data"):
        AmortizedSearcher(series(1)).restore(tmp_path / "state")


def test_a_pickled_searcher_holds_no_values():
    assert len(pickle.dumps(AmortizedSearcher(np.arange(100_000.0)))) < 3000


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: ready(np.ones((2, 30))), DataError, "Task"),
        (lambda: ready(trials_per_series=5), ConfigError, "num_samples"),
        (lambda: ready(metric=None), ConfigError, "metric="),
        (lambda: ready(space={"a": 1}), ConfigError, "nothing to choose"),
        (lambda: ready().set_search_properties("r2", "min", SPACE), ConfigError, "keep one"),
        (lambda: AmortizedSearcher(series(0)).suggest("0"), ConfigError, "no space"),
    ],
)
def test_bad_input_names_its_remedy(make, error, message):
    with pytest.raises(error, match=message):
        make()
