from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from evaluation.forecasters import Repeat

import raytai
from raytai.data.metrics import score_windows
from raytai.evaluation import searching
from raytai.evaluation.contest import SCORES, Contest
from raytai.evaluation.methods import METHODS, run_method

HONEST = [name for name, method in METHODS.items() if not method.hindsight]


@pytest.fixture(scope="module", autouse=True)
def few_timed_studies():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(searching, "MOST_TIMED", 1)
        yield


@pytest.fixture(scope="module")
def panel(make_panel):
    return make_panel(4, [200, 240, 240, 300])


@pytest.fixture(scope="module")
def tables(panel):
    contest = Contest(panel, 12, model=Repeat(), windows=2)
    return {name: run_method(name, contest) for name in METHODS}


@pytest.mark.parametrize("name", METHODS)
def test_a_method_scores_every_series_and_window(tables, panel, name):
    table = tables[name]
    assert list(zip(table["window"], table["series"], strict=True)) == [
        (window, series) for window in range(2) for series in panel.ids
    ]
    assert np.isfinite(table[[*SCORES, "runs", "cpu_seconds", "wall_seconds"]]).all(axis=None)


@pytest.mark.parametrize(("name", "bias"), [("stock", 1.0), ("best-fixed", 0.0)])
def test_scores_are_those_of_the_config_run_by_hand(tables, panel, name, bias):
    for window, back in enumerate([24, 12]):
        forecasts = Repeat().predict(panel.take(back=back), 12, {"bias": bias})
        expected = pd.DataFrame(score_windows(panel, np.arange(4), back, forecasts))
        found = tables[name].query(f"window == {window}")
        np.testing.assert_allclose(found[list(SCORES)], expected[list(SCORES)])


@pytest.mark.parametrize("name", ["raytai", "published-ranker", "optuna"])
def test_choosing_finds_the_better_config(tables, name):
    assert tables[name]["mase"].mean() < 0.8 * tables["stock"]["mase"].mean()


def test_hindsight_is_each_windows_best_config(make_panel):
    panel, space = make_panel(4), raytai.Space.grid(bias=[-0.2, -0.1, 0.0, 0.1, 0.2])
    losses = raytai.profile(raytai.Task(panel, 3, windows=2), Repeat(), space=space).losses()
    contest = Contest(panel, 3, model=Repeat(), space=space, windows=2)
    best, fixed = (run_method(name, contest)["mase"] for name in ("hindsight", "best-fixed"))
    np.testing.assert_allclose(best, losses.min(axis=2).T.ravel())
    assert best.mean() < fixed.mean() == pytest.approx(losses.mean(axis=(0, 1)).min())


def test_runs_are_counted_per_forecast(tables):
    runs = {name: table["runs"].mean() for name, table in tables.items()}
    assert runs["stock"] == runs["raytai-1"] == runs["seasonal-naive"] == 1
    assert runs["optuna"] == 21
    assert runs["hindsight"] == runs["best-fixed"] == 6
    assert 1 < runs["raytai"] <= 8 and runs["published-ranker"] > 1


class Watched(Repeat):
    """Keeps the largest value that it was shown."""

    highest = -np.inf

    def predict(self, histories, horizon, config):
        self.highest = max(self.highest, histories.values.max())
        return super().predict(histories, horizon, config)


@pytest.mark.parametrize("name", [name for name in HONEST if name != "seasonal-naive"])
def test_no_choice_depends_on_the_scored_window(panel, name):
    def mae_and_highest(level):
        values = panel.values.copy()
        values[(panel.offsets[1:, None] - np.arange(1, 13)).ravel()] = level
        model = Watched()
        contest = Contest(replace(panel, values=values), 12, model=model, windows=1)
        return run_method(name, contest)["mae"].to_numpy(), model.highest

    (above, highest), (below, _) = mae_and_highest(1e6), mae_and_highest(-1e6)
    assert highest < 1e5
    # The errors are 1e6 less the forecast and 1e6 plus it, so they cancel only if it is the same.
    np.testing.assert_allclose(above + below, 2e6, rtol=0, atol=1e-6)


def test_optuna_gives_the_same_alone_as_after_hindsight(tables, panel):
    contest = Contest(panel, 12, model=Repeat(), windows=2)
    run_method("hindsight", contest)
    table = run_method("optuna", contest)
    pd.testing.assert_series_equal(table["mase"], tables["optuna"]["mase"])


def test_optuna_is_timed_on_runs_that_are_really_made(panel):
    model = Repeat()
    contest = Contest(panel, 12, model=model, windows=1)
    for back in (12, 24):
        contest.losses.all(back)
    before = model.runs
    run_method("optuna", contest)
    assert model.runs - before == 21


def test_studies_in_step_choose_as_they_would_alone():
    space = raytai.Space.grid(a=[4, 1, 3, 2, 5, 6], b=list("uvwxyz"), c=[0.1, 0.2, 0.3])
    losses = np.random.default_rng(0).random((3, len(space)))
    knobs = searching.Knobs(space)
    together = searching.search(knobs, [0, 1, 2], lambda configs: losses[[0, 1, 2], configs])
    alone = [searching.search(knobs, [seed], losses[seed].take)[0] for seed in range(3)]
    assert together.tolist() == alone


def test_a_combination_outside_the_space_keeps_its_category():
    configs = [(8192, "none"), (2048, "none"), (2048, "log"), (96, "log")]
    space = raytai.Space({"context_length": n, "transform": name} for n, name in configs)
    assert searching.Knobs(space).nearest({"context_length": 2, "transform": 1}) == 2


def test_best_fixed_is_not_a_config_that_fails_on_the_hardest_series(make_panel):
    class Fragile(Repeat):
        def space(self, freq, horizon):
            return raytai.Space.grid(bias=[0.0, 0.3])

        def predict(self, histories, horizon, config):
            if config["bias"] and "s0" in histories.ids:
                raise ValueError("not this one")
            return super().predict(histories, horizon, config)

    panel = make_panel(4)
    panel.series(0)[-12:] *= 50
    table = run_method("best-fixed", Contest(panel, 12, model=Fragile(), windows=1))
    assert table["mase"].notna().all()


def test_stock_is_the_makers_pipeline_and_agrees_with_the_default_config(panel):
    contest = Contest(panel, 12, model="chronos-bolt-tiny", windows=1)
    model = contest.job.pool.models["chronos-bolt-tiny"]
    expected = score_windows(panel, np.arange(4), 12, model.stock(panel.take(back=12), 12))["mase"]
    np.testing.assert_array_equal(run_method("stock", contest)["mase"], expected)
    np.testing.assert_allclose(contest.losses.get(12, np.arange(4), 0)[:, 0], expected, rtol=1e-3)


def test_auto_is_compared_with_chronos_2_on_a_smaller_sample_of_long_series(make_panel):
    contest = Contest(make_panel(30, 3100), 24)
    assert (contest.stock, len(contest.task.panel)) == ("chronos-2", 24)
    assert 4 <= len(contest.searched) < 24
