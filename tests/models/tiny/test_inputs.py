"""Timestamps and text: the same in training as in forecasting, and masked where unreal."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from raytai.data.catalog import read_catalog
from raytai.data.panel import Panel
from raytai.models.tiny import corpus, text
from raytai.models.tiny.inputs import Text, Timestamps
from raytai.models.tiny.synthetic import synthetic_panels
from raytai.models.windows import Windows


@pytest.mark.parametrize("reader", [Timestamps, Text])
def test_training_and_forecasting_read_the_same(reader, make_panel):
    torch.manual_seed(0)
    panel, inputs = replace(make_panel(2, 100), description="Hourly sales."), reader()
    windows = Windows(panel, 64, 4)
    batch = windows.draw(40)
    rows, known = np.divmod(batch.cutoff.numpy(), 100)
    forecasting = inputs.of_histories(batch.context, panel.take(rows, back=100 - known), 4)
    training = inputs.of_windows(windows, pretraining=False)(batch)
    inside = known <= 96
    assert training[inside].any()
    torch.testing.assert_close(training[inside], forecasting[inside])


def test_timestamps_are_the_five_calendar_fields():
    panel = Panel.from_arrays([[1.0, 2.0]], freq="15min", start="2020-06-08 12:00")
    fields = Timestamps().of_histories(torch.tensor([[np.nan, -1, 1]]), panel, 1)
    expected = [[0] * 5, *([0.05, 1, 1, 2, quarter] for quarter in range(3))]
    np.testing.assert_allclose(fields[0], expected)


def test_dates_that_are_not_real_are_masked(make_panel):
    windows = Windows(replace(make_panel(), real_stamps=False), 16, 4)
    batch = windows.draw(6)
    assert not Timestamps().of_windows(windows, pretraining=True)(batch).any()
    assert not Timestamps().of_histories(batch.context, windows.panels[0], 4).any()


def test_a_windows_numbers_become_sentences():
    rows = text.fact_rows(*torch.tensor([-1.4, 40.0, -0.3, 24])[:, None, None])
    assert [text.FACTS[row] for row in rows[0]] == [
        "The minimum is 1.5 standard deviations below the mean.",
        "The maximum is 6 standard deviations above the mean.",
        "The median is -0.25 standard deviations from the mean.",
        "The strongest lag is 24 steps.",
    ]


def test_only_the_training_panels_have_rewordings(public_data):
    for entry in read_catalog(public_data / "panels").itertuples():
        distinct = len(set(text.wordings(entry.description, pretraining=True)))
        assert distinct == (2 if entry.family in corpus.TEST_FAMILIES else 5), entry.Index


def test_generated_series_are_seeded_and_vary():
    first, again, other = (synthetic_panels(60, seed) for seed in (0, 0, 1))
    assert sum(share for _, share in first) == pytest.approx(1)
    for (panel, _), (same, _), (different, _) in zip(first, again, other, strict=True):
        assert panel.fingerprint == same.fingerprint != different.fingerprint
        assert np.nanstd(panel.values) > 0
