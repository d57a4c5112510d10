"""A panel's search, driven by hand. test_experiments.py runs it under Tune."""

import pickle
from collections import Counter

import numpy as np
import pytest
from ray import tune
from search.models import Mean

from raytai import AmortizedSearcher, ConfigError, ModelPool, Space, Task, fit_ranker
from raytai.ranking.selection import select


def drive(searcher, loss=lambda config: 1.0, trials=1000, start=0):
    configs = []
    for trial in map(str, range(start, start + trials)):
        if (config := searcher.suggest(trial)) == searcher.FINISHED:
            break
        configs.append(config)
        searcher.on_trial_complete(trial_id=trial, result={"loss": loss(config)})
    return configs


@pytest.fixture(scope="module")
def task(make_panel):
    return Task(make_panel(4), 12)


def test_each_series_gets_its_top_pick_and_each_baseline_once(task):
    searcher = AmortizedSearcher(task, model=Mean(), ranker="fit", baselines=["seasonal-naive"])
    with ModelPool(Mean(), actors=0) as pool:
        selection = select(task.history(), 12, pool=pool, model="mean", ranker="fit")
    expected = []
    for row, name in enumerate(task.panel.ids):
        expected.append({"series": name, "model": "mean", **selection.ranked(row)[0]})
        expected.append({"series": name, "model": "seasonal-naive", "baseline": True})
    assert drive(searcher) == expected
    assert searcher.plan.size == 8


def test_the_scored_window_does_not_sway_the_picks(task, make_panel):
    changed = make_panel(4)
    for row in range(4):
        changed.series(row)[-12:] *= 50
    picks = [
        drive(AmortizedSearcher(each, model=Mean(), ranker="fit"))
        for each in (task, Task(changed, 12))
    ]
    assert picks[0] == picks[1]


def test_a_model_without_a_ranker_starts_from_its_default_and_says_so(task, caplog):
    configs = drive(AmortizedSearcher(task, model=Mean()))
    assert {(config["window"], config["shift"]) for config in configs} == {(1, 3)}
    assert "ranker='fit'" in caplog.text


def test_a_budget_buys_backtests_that_leave_a_poor_default(task):
    configs = drive(AmortizedSearcher(task, model=Mean(), budget=20))
    assert {config["shift"] for config in configs} == {0}


def test_a_ranker_that_saw_the_scored_windows_is_pointed_out(task, caplog):
    for data, warned in ((task.history(), False), (task.panel, True)):
        AmortizedSearcher(task, model=Mean(), ranker=fit_ranker(data, 12, Mean(), max_series=3))
        assert ("flatter" in caplog.text) == warned


def test_a_ranker_for_another_space_is_refused(task):
    ranker = fit_ranker(task.history(), 12, Mean(), space=Space.grid(window=[2, 3]))
    with pytest.raises(ConfigError, match="another space"):
        AmortizedSearcher(task, model=Mean(), ranker=ranker)


def test_more_trials_than_configs_cover_a_ragged_space_once(task):
    space = Space([{"window": 1}, {"window": 2, "shift": 1}, *Space.grid(window=[3, 4], kind="ab")])
    searcher = AmortizedSearcher(task, model=Mean(), space=space, trials_per_series=9)
    configs = drive(searcher, lambda config: np.nan if config["window"] == 1 else config["window"])
    assert len({str(config) for config in configs}) == len(configs) == searcher.plan.size == 4 * 6


def test_later_trials_move_towards_good_results(task):
    def windows(loss):
        space = Space.grid(window=[20, 10, 30, *range(1, 41)])
        options = {"space": space, "trials_per_series": 10, "seed": 0}
        return [c["window"] for c in drive(AmortizedSearcher(task, model=Mean(), **options), loss)]

    low, high = windows(lambda c: c["window"]), windows(lambda c: -c["window"])
    assert low[:12] == high[:12]
    assert np.mean(low[12:]) + 5 < np.mean(high[12:])


def test_given_points_run_first_on_every_series(task):
    options = {"points_to_evaluate": [{"window": 24}], "trials_per_series": 2}
    configs = drive(AmortizedSearcher(task, model=Mean(), **options))
    assert [config["window"] for config in configs[:4]] == [24] * 4
    assert Counter(config["series"] for config in configs) == dict.fromkeys(task.panel.ids, 2)


def test_a_restored_search_goes_on_as_if_never_stopped(task, tmp_path):
    searcher = AmortizedSearcher(task, model=Mean(), trials_per_series=6, seed=0)
    restored = pickle.loads(pickle.dumps(searcher))
    drive(searcher, lambda config: config["window"], trials=14)
    searcher.save(tmp_path / "state")
    restored.restore(tmp_path / "state")
    rest = [drive(each, lambda config: config["window"], start=14) for each in (searcher, restored)]
    assert rest[0] == rest[1] and len(rest[0]) == 10


def test_snapshots_hold_no_values_and_do_not_grow_with_one_trial_a_series(make_panel, tmp_path):
    searcher = AmortizedSearcher(Task(make_panel(50, 5000), 12), model="seasonal-naive")
    drive(searcher)
    searcher.save(tmp_path / "state")
    assert len(pickle.dumps(searcher)) < 10_000
    assert (tmp_path / "state").stat().st_size < 300


def test_the_model_defaults_to_that_of_the_open_pool(task):
    with ModelPool(["seasonal-naive", Mean()], actors=0):
        searcher = AmortizedSearcher(task, baselines=["seasonal-naive"])
    assert searcher.suggest("0")["model"] == "mean"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials_per_series": 0}, "whole number"),
        ({"memory": "folder"}, "one series"),
        ({"mode": "lowest"}, "min"),
        ({"points_to_evaluate": [{"window": -1}]}, "not in Space"),
        ({"points_to_evaluate": [{"window": 1}, {"window": 24}]}, "at least 2"),
        ({"space": Space([{"series": 1}])}, "reserves"),
    ],
)
def test_bad_options_name_their_remedy(task, options, message):
    with pytest.raises(ConfigError, match=message):
        AmortizedSearcher(task, model=Mean(), **options)


def test_a_tune_space_beside_a_task_is_refused(task):
    searcher = AmortizedSearcher(task, model=Mean())
    assert searcher.set_search_properties(None, None, {"note": "a constant"})
    with pytest.raises(ConfigError, match="space="):
        searcher.set_search_properties(None, None, {"window": tune.randint(1, 5)})
