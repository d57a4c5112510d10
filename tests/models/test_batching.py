import numpy as np
import pytest

from raytai.errors import ModelError
from raytai.models.batching import predict_in_batches
from raytai.models.naive import SeasonalNaive


class Cramped(SeasonalNaive):
    """Asks a real allocator for an exabyte whenever a batch has more than `room` series."""

    def __init__(self, name, room, allocate=np.empty):
        self.name, self.room, self.allocate, self.sizes = name, room, allocate, []

    def predict(self, histories, horizon, config):
        self.sizes.append(len(histories))
        if len(histories) > self.room:
            self.allocate(2**57)
        return super().predict(histories, horizon, config)


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_batches_shrink_after_running_out_of_memory_and_stay_small(make_panel, library):
    panel = make_panel(40, length=np.arange(100, 140))
    model = Cramped(f"cramped-{library}", 7, pytest.importorskip(library).empty)

    forecasts = predict_in_batches(model, panel, 12, {})

    np.testing.assert_array_equal(forecasts, SeasonalNaive().predict(panel, 12, {}))
    assert model.sizes[:4] == [40, 20, 10, 5]
    model.sizes.clear()
    predict_in_batches(model, panel, 12, {})
    assert max(model.sizes) <= 7


def test_one_series_that_does_not_fit_is_an_error_and_shrinks_nothing(make_panel):
    model = Cramped("no-room", 0)
    with pytest.raises(ModelError, match="out of memory on one series of 240 steps"):
        predict_in_batches(model, make_panel(8), 12, {})

    model.room, model.sizes = 8, []
    predict_in_batches(model, make_panel(8), 12, {})
    assert model.sizes == [8]


def test_other_runtime_errors_are_not_retried(make_panel):
    def fail(size):
        raise RuntimeError("shapes do not match")

    model = Cramped("mismatched", 0, fail)
    with pytest.raises(RuntimeError, match="shapes"):
        predict_in_batches(model, make_panel(8), 12, {})
    assert model.sizes == [8]
