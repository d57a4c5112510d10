"""The fast forms of the tiny networks, against slow and obvious ones."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from raytai.data.panel import Panel
from raytai.models.tiny import spacetime, statistics
from raytai.models.tiny.candidates import CANDIDATES, PERIODS, RECENT, memories, recent_steps
from raytai.models.tiny.saving import new_network
from raytai.models.tiny.transformer import Transformer
from raytai.models.training import seeded

PAPER_SIZES = {"ssm": 52, "ts-ssm": 58, "la-ssm": 91, "tm": 50, "ts-tm": 51, "la-tm": 91}


@pytest.fixture(autouse=True)
def seeded_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def size(kind):
    return sum(weight.numel() for weight in new_network(kind).parameters())


def unit(vectors):
    return vectors / vectors.abs().sum(-1, keepdim=True)


def advance(state, a, b, value):
    """One step of a companion state space: shift down, feed the last entry back, add the input."""
    shifted = torch.cat([torch.zeros_like(state[..., :1]), state[..., :-1]], -1)
    return shifted + unit(a) * state[..., -1:] + b * value[..., None]


def test_sizes_are_near_the_papers():
    for kind, thousands in PAPER_SIZES.items():
        assert size(kind) == pytest.approx(1000 * thousands, rel=0.15)
    assert size("tiny") < 100_000


@given(st.integers(1, 40), st.integers(1, 40))
def test_the_fft_convolution_is_the_direct_one(taps, steps):
    rng = np.random.default_rng(0)
    kernel, inputs = rng.normal(size=taps), rng.normal(size=steps)
    found = spacetime.convolve(torch.tensor(kernel)[None], torch.tensor(inputs)[None, None])
    np.testing.assert_allclose(found[0, 0], np.convolve(kernel, inputs)[:steps], atol=1e-9)


@pytest.mark.parametrize("steps", [1, 65, 192])
def test_the_encoder_is_its_recurrence(steps):
    encoder = spacetime.Encoder().double()
    for weight in encoder.parameters():
        weight.normal_()
    inputs = torch.randn(2, spacetime.WIDTH, steps).double()
    a, b, c = (v.repeat_interleave(spacetime.GROUP, 0) for v in (encoder.a, encoder.b, encoder.c))
    state, outputs = torch.zeros(2, *a.shape).double(), []
    for value in inputs.unbind(-1):
        state = advance(state, a, b, value)
        outputs.append((c * state).sum(-1) + encoder.skip[:, 0] * value)
    found = spacetime.convolve(encoder.kernels(steps), inputs)
    torch.testing.assert_close(found, torch.stack(outputs, -1))


def test_the_decoder_is_its_recurrence_fed_with_its_own_predictions():
    decoder = spacetime.Decoder(3).double()
    for weight in decoder.parameters():
        weight.normal_()
    inputs = torch.randn(2, 3, 100).double()
    state, outputs = torch.zeros(2, 3, spacetime.STATE).double(), []
    for value in inputs.unbind(-1):
        state = advance(state, decoder.a, unit(decoder.b), value)
    for _ in range(70):
        outputs.append((decoder.c * state).sum(-1))
        state = advance(state, decoder.a, unit(decoder.b), (unit(decoder.k) * state).sum(-1))
    found = decoder(inputs.transpose(0, 1), 70).transpose(0, 1)
    torch.testing.assert_close(found, torch.stack(outputs, -1))


@pytest.mark.parametrize("period", [4, 7, 12, 24])
def test_an_untrained_state_space_already_follows_a_cycle(period):
    cycle = torch.randn(period).repeat(60)[None, :204]
    found = seeded(lambda: spacetime.SpaceTime(0), 0)(cycle[:, :192], torch.zeros(1, 204, 0))
    assert (found - cycle[:, 192:]).abs().mean() < 0.6 * (cycle - cycle.mean()).abs().mean()


def test_cached_decoding_is_uncached_decoding_and_what_is_taught():
    network = seeded(lambda: Transformer(2), 0).double()
    context, extras = torch.randn(3, 20).double(), torch.randn(3, 32, 2).double()
    values = context
    for _ in range(12):
        values = torch.cat(
            [values, network.next_values(values, extras, values.shape[1])[:, -1:]], 1
        )
    torch.testing.assert_close(network(context, extras), values[:, 20:])
    torch.testing.assert_close(network.taught(context, values[:, 20:], extras), values[:, 20:])


def test_the_transformer_is_never_shown_the_value_that_it_is_taught():
    network = seeded(lambda: Transformer(0), 0).double()
    context, future, extras = torch.randn(1, 20), torch.randn(1, 12), torch.zeros(1, 32, 0)
    changed = future + (torch.arange(12) == 5)
    first, second = (
        network.taught(context.double(), f.double(), extras) for f in (future, changed)
    )
    assert ((first - second)[0].abs() > 1e-12).tolist() == [False] * 6 + [True] * 6


def test_the_encoder_is_causal():
    encoder, inputs = spacetime.Encoder().double(), torch.randn(1, spacetime.WIDTH, 30).double()
    first, second = (
        spacetime.convolve(encoder.kernels(30), values)
        for values in (inputs, inputs + (torch.arange(30) == 20))
    )
    moved = (second - first).abs().amax((0, 1))
    assert (moved > 1e-9).tolist() == [False] * 20 + [True] * 10


def test_a_closed_loop_that_grows_still_gives_finite_long_forecasts():
    network = new_network("ssm")
    decoder = network.backbone.decoder
    for weight in (decoder.a, decoder.b, decoder.k):  # Its spectral radius is then 2, the most.
        weight.zero_()[:, -1] = 1
    context = torch.randn(2, 192)
    assert network.backbone(context, torch.zeros(2, 240, 0)).abs().max() > 1e6
    forecasts = network.forecast(context, Panel.from_arrays(context, freq="h"), 1000)
    assert forecasts.isfinite().all() and forecasts[..., 4].abs().max() <= 15


def test_tiny_forecasts_a_step_alike_whichever_others_are_asked_for():
    network, context = new_network("tiny"), torch.randn(2, 2048)
    calendar, steps = torch.tensor([[24, 168], [0, 0]]), torch.arange(40).expand(2, -1)
    chosen = [39, 0, 24]
    whole = network(context, calendar, steps)
    torch.testing.assert_close(network(context, calendar, steps[:, chosen]), whole[:, chosen])


def test_candidates_come_from_the_same_phase_of_earlier_cycles():
    candidates, context = new_network("tiny").candidates, torch.randn(1, 2048)
    periods, season = torch.tensor([[1, 24, 168, 5]]), torch.tensor([[24]])
    steps = torch.cat([recent_steps(season), torch.arange(30)[None]], 1)
    found, _ = candidates(context, periods, steps, memories(season), torch.ones(1, 1))
    daily = found[0].view(-1, PERIODS, CANDIDATES // PERIODS)[:, 1]
    latest, median = daily[:, -5], daily[:, -4]
    torch.testing.assert_close(latest[:RECENT], context[0, steps[0, :RECENT] - 24])
    torch.testing.assert_close(latest[RECENT:], context[0, -24:].repeat(2)[:30])
    torch.testing.assert_close(median[RECENT], context[0, -120::24].median())


@given(st.integers(2, 60), st.floats(0, 0.3))
def test_the_strongest_period_is_found_through_noise_and_gaps(period, missing):
    rng = np.random.default_rng(period)
    shape = rng.permutation(np.linspace(-1.7, 1.7, period))
    values = np.resize(shape, 600) + rng.normal(0, 0.1, 600)
    values[rng.random(600) < missing] = np.nan
    found, _ = statistics.strongest_period(torch.tensor(values).float()[None], 64)
    assert found.item() == period


def test_gaps_are_filled_from_the_past_only():
    filled = statistics.carried_forward(torch.tensor([[np.nan, 1, np.nan, np.nan, 4]]))
    assert filled.tolist() == [[0, 1, 1, 1, 4]]
