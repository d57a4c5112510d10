import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from raytai.data.metrics import score
from raytai.data.panel import Panel
from raytai.errors import DataError, ModelError, StorageError
from raytai.models.training import Checkpoint, Recipe, masked_mean, pinball, seeded, train
from raytai.models.windows import Windows
from raytai.storage import Folder

RECIPE = Recipe(steps=60, batch_size=32, learning_rate=0.02)


def fit(panel, recipe=RECIPE, device="cpu", **options):
    windows = Windows(panel, 48, 8, device=device)
    layers = lambda: torch.nn.Sequential(torch.nn.Dropout(0.1), torch.nn.Linear(48, 8))  # noqa: E731
    network = seeded(layers, recipe.seed).to(device)

    def objective(size):
        batch = windows.draw(size)
        misses = network(batch.context.nan_to_num()) - batch.future.nan_to_num()
        return masked_mean(misses.square(), batch.future)

    train(network, objective, recipe, **options)
    return network[1].weight.detach()


def interrupt(step, loss):
    if step >= 20:
        raise KeyboardInterrupt


def test_training_lowers_the_loss_and_leaves_the_random_state_alone(make_panel):
    losses, before = [], torch.get_rng_state()
    fit(make_panel(), report=lambda step, loss: losses.append(loss))
    assert losses[-1] < 0.3 * losses[0]
    assert torch.equal(torch.get_rng_state(), before)


def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(make_panel, tmp_path):
    checkpoint, steps = Checkpoint(Folder(tmp_path), "a"), []
    with pytest.raises(KeyboardInterrupt):
        fit(make_panel(), checkpoint=checkpoint, report=interrupt)
    resumed = fit(make_panel(), checkpoint=checkpoint, report=lambda step, _: steps.append(step))
    assert steps[0] > 21
    assert torch.equal(resumed, fit(make_panel()))
    assert not torch.equal(resumed, fit(make_panel(), Recipe(60, 32, 0.02, seed=1)))


def test_another_runs_checkpoint_is_refused_and_kept(make_panel, tmp_path):
    fit(make_panel(), Recipe(2), checkpoint=Checkpoint(Folder(tmp_path), "a"))
    stored = (tmp_path / "training.checkpoint").read_bytes()
    for recipe, data in [(Recipe(3), "a"), (Recipe(2), "b")]:
        with pytest.raises(StorageError, match="another model, data or recipe"):
            fit(make_panel(), recipe, checkpoint=Checkpoint(Folder(tmp_path), data))
    assert (tmp_path / "training.checkpoint").read_bytes() == stored


def test_a_loss_that_is_never_finite_is_an_error():
    network = torch.nn.Linear(1, 1)
    with pytest.raises(ModelError, match="diverged"):
        train(network, lambda size: network.bias.sum() * torch.nan, Recipe(2))


def test_the_rate_warms_up_then_decays():
    rates = np.array([Recipe(100).rate(step) for step in range(100)])
    assert rates[0] == pytest.approx(2e-4) and rates.max() == pytest.approx(1e-3)
    assert (np.diff(rates[5:]) < 0).all() and rates[-1] < 1e-6


def test_the_quantile_loss_is_the_published_metric():
    rng = np.random.default_rng(0)
    future, forecasts = rng.normal(size=(1, 20)), rng.normal(size=(1, 20, 9))
    future[0, 3] = np.nan
    losses = pinball(torch.tensor(forecasts), torch.tensor(future))
    expected = score(future, forecasts, np.ones(1))["sql"][0]
    assert float(masked_mean(losses, torch.tensor(future))) == pytest.approx(expected)


@given(st.lists(st.integers(0, 40), max_size=5), st.floats(0, 1))
def test_windows_never_cross_from_one_series_to_the_next(lengths, shorten):
    panel = Panel.from_arrays([1e12 + np.arange(length) for length in [*lengths, 9]])
    torch.manual_seed(0)
    batch = Windows(panel, 12, 6, shorten=shorten).draw(50)
    assert not batch.future[:, 0].isnan().any()
    for window in torch.cat([batch.context, batch.future], 1):
        rises = window[~window.isnan()].diff()
        assert rises.min() > 0 and torch.allclose(rises, rises[0], atol=1e-3)


def test_panels_are_drawn_by_weight_not_by_size(make_panel):
    torch.manual_seed(0)
    batch = Windows([make_panel(1, 50), make_panel(20)], 8, 2, weights=[3, 1]).draw(4000)
    assert float(batch.panel.float().mean()) == pytest.approx(0.25, abs=0.03)


def test_constant_contexts_have_no_target():
    batch = Windows(Panel.from_arrays([[0.1] * 30 + [5.0]]), 7, 3).draw(100)
    assert batch.future.isnan().all() and not batch.context.any()


@pytest.mark.parametrize("series", [[1.0, 2.0], [4.0] * 9, [np.nan] * 9])
def test_data_without_a_window_is_refused(series):
    with pytest.raises(DataError, match="nothing to train on"):
        Windows(Panel.from_arrays([series]), 8, 2)


@pytest.mark.cuda
def test_a_cuda_graph_trains_and_resumes_like_plain_steps(make_panel, tmp_path):
    options = {"device": "cuda", "cuda_graph": True, "checkpoint": Checkpoint(Folder(tmp_path), "")}
    with pytest.raises(KeyboardInterrupt):
        fit(make_panel(), report=interrupt, **options)
    assert torch.allclose(fit(make_panel(), **options), fit(make_panel(), device="cuda"), atol=1e-3)
