import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from raytai import Panel, sample

LENGTHS = st.lists(st.integers(0, 9), min_size=1, max_size=4) | st.just([5, 5, 5])


@given(lengths=LENGTHS, back=st.integers(0, 10), last=st.integers(0, 10))
def test_take_keeps_each_value_at_its_stamp(lengths, back, last):
    panel = Panel.from_arrays([np.arange(n) for n in lengths], freq="D", start="2024-01-01")
    cut = panel.take(back=back, last=last)
    assert cut.lengths.tolist() == [min(last, max(n - back, 0)) for n in lengths]
    frame = cut.to_frame()
    assert ((frame["ds"] - pd.Timestamp("2024-01-01")).dt.days == frame["y"]).all()


@given(lengths=LENGTHS, width=st.integers(0, 12))
def test_matrix_holds_each_tail_padded_on_the_left(lengths, width):
    series = [np.arange(n) + 100 * row for row, n in enumerate(lengths)]
    expected = [[*[np.nan] * width, *values][len(values) :] for values in series]
    np.testing.assert_array_equal(Panel.from_arrays(series).matrix(width), expected)


def test_the_sample_is_real_hourly_counts():
    panel = sample()
    assert (len(panel), panel.season, panel.real_stamps) == (60, 24, True)
    assert panel.stamps(np.array([0]))[0] == pd.Timestamp("2013-11-01")
    by_hour = panel.series(0).reshape(-1, 24).mean(0)
    assert by_hour[3] < 1 < 20 < by_hour[8]
