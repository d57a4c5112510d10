"""Chronos with a 16-bit encoder. The arithmetic is the same on a CPU, where it is only slow."""

import numpy as np
import pytest

from raytai.models.chronos.forecaster import Chronos
from raytai.models.registry import HUB_MODELS


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_sixteen_bits_move_a_forecast_little_even_with_gaps_and_a_large_level(
    precision, make_panel
):
    panel = make_panel(2, length=[96, 60])
    panel.series(0)[16:48] = np.nan
    panel.series(1)[:] += 1e9
    exact, reduced = (Chronos("bolt", HUB_MODELS["chronos-bolt-tiny"]) for _ in range(2))
    reduced.precision = precision

    gaps = np.abs(reduced.predict(panel, 12, {}) - exact.predict(panel, 12, {})).max(axis=(1, 2))

    shares = gaps / np.nanstd(panel.matrix(), axis=1)
    assert ((shares > 0) & (shares < 0.05)).all()
