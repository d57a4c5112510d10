import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raytai import ConfigError, Panel
from raytai.data.frequencies import cycles, parse_frequency, shift

FREQUENCIES = "15min h D 3D B W-FRI 2W MS ME 2MS QS QE QS-FEB YS YE BME BMS SMS bh"


@pytest.mark.parametrize("alias", FREQUENCIES.split())
@given(start=st.dates(pd.Timestamp("1950").date(), pd.Timestamp("2050").date()))
def test_shift_agrees_with_pandas_in_both_directions(alias, start):
    grid = pd.date_range(start, periods=30, freq=alias, unit="us")
    found = shift(grid[[10] * 30], np.arange(30) - 10, parse_frequency(alias))
    assert found.tolist() == grid.tolist()


def test_hours_are_elapsed_time_and_days_keep_the_wall_clock():
    origin = pd.DatetimeIndex(["2024-11-03 00:00"] * 3, tz="America/New_York")
    hours = shift(origin, np.arange(1, 4), parse_frequency("h"))
    assert hours.strftime("%H%z").tolist() == ["01-0400", "01-0500", "02-0500"]
    assert (shift(origin, np.arange(3), parse_frequency("D")).hour == 0).all()


def test_a_day_that_starts_in_a_skipped_hour_still_has_a_stamp():
    origin = pd.DatetimeIndex(["2018-11-03"], tz="America/Sao_Paulo")
    assert str(shift(origin, np.array([1]), parse_frequency("D"))[0]) == "2018-11-04 01:00:00-02:00"


def test_stamps_reach_past_the_range_of_nanoseconds():
    panel = Panel.from_arrays([[1.0]], freq="YS", start="2020")
    assert panel.stamps(np.array([999]))[0].year == 3020


@pytest.mark.parametrize(
    ("old", "new"), [("H", "h"), ("15T", "15min"), ("M", "ME"), ("A", "YE"), ("Q-NOV", "QE-NOV")]
)
def test_old_and_new_aliases_mean_the_same(old, new):
    assert parse_frequency(old) == pd.tseries.frequencies.to_offset(new)


@pytest.mark.parametrize("freq", ["fortnightly", "0D", "-1h", 7, ""])
def test_a_bad_frequency_is_refused(freq):
    with pytest.raises(ConfigError, match="frequency"):
        parse_frequency(freq)


def test_cycles_follow_the_step():
    expected = {"h": (24, 168), "D": (7, 364), "B": (5, 260), "W": (52,), "MS": (12,), "QE": (4,)}
    assert {alias: cycles(parse_frequency(alias)) for alias in expected} == expected
    assert cycles(None) == cycles(parse_frequency("YS")) == ()
