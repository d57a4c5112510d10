"""Frequencies found from stamps, gaps, repeats and future stamps."""

import numpy as np
import pandas as pd
import pytest

from raytai import DataError, read

FREQUENCIES = "s 5min h 6h D 2D B W-WED 2W-SUN 4W-MON 30D SMS SME MS ME 6MS QS QE YS YE BMS BME"
NEW_YORK = "America/New_York"


def table(stamps):
    return pd.DataFrame({"time": list(stamps), "load": np.arange(len(stamps)) + 0.5})


def future(panel, steps=2):
    return panel.stamps(np.arange(steps)).tolist()


@pytest.mark.parametrize("zone", [None, NEW_YORK])
@pytest.mark.parametrize(
    "freq",
    [
        *FREQUENCIES.split(),
        pd.offsets.CustomBusinessDay(weekmask="Sun Mon Tue Wed Thu"),
    ],
)
def test_missing_rows_are_gaps_and_the_future_follows_the_grid(freq, zone):
    grid = pd.date_range("2023-10-20", periods=82, freq=freq, tz=zone)
    absent = [3, 17, 18, 50]
    panel = read(table(grid[:80].delete(absent)))
    assert np.flatnonzero(np.isnan(panel.values)).tolist() == absent
    assert future(panel) == grid[80:].tolist()


@pytest.mark.parametrize("freq", [None, "M", "ME", "MS", "monthly"])
@pytest.mark.parametrize(
    ("stamps", "following"),
    [
        ("2023-11-01 2023-12-01 2024-01-01", "2024-02-01 2024-03-01"),
        ("2023-11-30 2023-12-31 2024-01-31", "2024-02-29 2024-03-31"),
        ("2023-11-15 2023-12-15 2024-01-15", "2024-02-15 2024-03-15"),
        ("2023-02-28 2023-03-30 2023-04-30", "2023-05-30 2023-06-30"),
    ],
)
def test_monthly_stamps_keep_their_anchor(stamps, following, freq):
    panel = read(table(stamps.split()), freq=freq)
    assert panel.to_frame()["ds"].tolist() == pd.to_datetime(stamps.split()).tolist()
    assert future(panel) == pd.to_datetime(following.split()).tolist()
    assert panel.season == 12


def test_months_on_varying_days_are_still_months():
    panel = read(table(pd.date_range("2024", periods=12, freq="WOM-1FRI")))
    assert (len(panel.values), future(panel)[0]) == (12, pd.Timestamp("2025-01-01"))


@pytest.fixture
def autumn():
    return pd.date_range("2024-11-02 20:00", periods=12, freq="h", tz=NEW_YORK)


def test_the_autumn_change_loses_and_doubles_no_hour(autumn):
    panel = read(table(autumn[:10]).sample(frac=1, random_state=0))
    assert panel.values.tolist() == table(autumn[:10])["load"].tolist()
    assert future(panel) == autumn[10:].tolist()
    assert str(panel.stamps(np.arange(1)).tz) == NEW_YORK


def test_changing_offsets_in_text_are_instants(autumn):
    text = table(autumn[:10].astype(str))
    assert future(read(text)) == autumn[10:].tolist()
    assert str(read(text, timezone=NEW_YORK).origins.tz) == NEW_YORK
    days = pd.date_range("2024-11-01", periods=5, tz=NEW_YORK)
    assert future(read(table(days.astype(str))))[0] == pd.Timestamp("2024-11-06")


def test_a_repeated_local_hour_is_averaged_or_kept_under_its_zone(autumn):
    local = table(autumn.tz_localize(None))
    panel = read(local)
    assert (len(panel.values), panel.values[5]) == (11, 6)
    assert any("daylight-saving" in note for note in panel.notes)
    for rows in (local, local[::-1]):
        assert read(rows, timezone=NEW_YORK).values.tolist() == local["load"].tolist()


@pytest.mark.parametrize("freq", ["h", "D"])
def test_any_other_repeat_is_an_error_that_names_the_rows(freq):
    frame = table(pd.date_range("2024-07-07", periods=6, freq=freq)[[0, 1, 2, 3, 1, 4]])
    with pytest.raises(DataError, match=r"Rows 1, 4 .*duplicates="):
        read(frame)
    found = [read(frame, duplicates=how).values[1] for how in ("sum", "mean", "last")]
    assert found == [6, 3, 4.5]


def test_jittered_stamps_are_moved_onto_the_grid():
    grid = pd.date_range("2024", periods=52, freq="5min")
    jitter = pd.to_timedelta(np.random.default_rng(0).integers(-9, 9, 50), unit="s")
    panel = read(table(grid[:50] + jitter))
    assert (len(panel.values), future(panel)) == (50, grid[50:].tolist())


def test_events_need_a_frequency_and_a_rule():
    events = table(["2024-01-31 09:10", "2024-01-31 21:45", "2024-02-01 00:05", "2024-02-03 13:00"])
    with pytest.raises(DataError, match="freq="):
        read(events)
    np.testing.assert_array_equal(
        read(events, freq="D", duplicates="sum").values, [2, 2.5, np.nan, 3.5]
    )
    months = read(events, freq="ME", duplicates="sum")
    assert (months.values.tolist(), future(months)[0]) == ([2, 6], pd.Timestamp("2024-03-31"))


def test_a_log_of_orders_is_told_how_to_become_totals():
    times = pd.Timestamp("2024") + pd.to_timedelta(np.random.default_rng(0).random(99) * 30, "D")
    with pytest.raises(DataError, match=r"no regular step.*freq=.*duplicates=.*sum for events"):
        read(table(times.round("s")))
    assert "zero_gaps=" in str(read(table(times), freq="h", duplicates="sum").notes)


@pytest.mark.parametrize(
    "times",
    [
        *(pd.date_range("2024-03-29", periods=6, freq=f) for f in ("h", "D", "B", "W", "ME", "QS")),
        pd.date_range("2024-03-29", periods=6, tz="Europe/Berlin"),
        pd.date_range("2024", periods=6, freq="MS") + pd.Timedelta(days=14),
        pd.RangeIndex(6),
    ],
)
def test_zero_gaps_fills_each_series_up_to_the_last_time(times):
    whole = pd.DataFrame({"id": "a", "ds": times, "y": [1, 2, np.nan, 4, 5, 6]})
    sparse = pd.DataFrame({"id": "b", "ds": times[[1, 3]], "y": [7, 8]})
    panel = read(pd.concat([whole, sparse]), zero_gaps=True)
    assert panel.values.tolist() == [1, 2, 0, 4, 5, 6, 7, 0, 8, 0, 0]
    assert panel.stamps(np.array([-1])).tolist() == [times[-1]] * 2


def test_one_stray_time_does_not_halve_the_step():
    stamps = pd.date_range("2024", periods=20, freq="h").insert(5, pd.Timestamp("2024-01-01 04:30"))
    with pytest.raises(DataError, match=r"Row 5 .*off the h grid"):
        read(table(stamps))


def test_mixed_frequencies_are_refused():
    parts = [table(pd.date_range("2024", periods=20, freq=f)).assign(id=f) for f in ("D", "W")]
    with pytest.raises(DataError, match="every 7 steps"):
        read(pd.concat(parts))


@pytest.mark.parametrize("year", ["2204", "2042", "0224", "9024"])
@pytest.mark.parametrize("freq", ["s", "D", "B", "MS"])
def test_a_mistyped_year_is_named_and_not_expanded(freq, year):
    stamps = pd.date_range("2024", periods=40, freq=freq).strftime("%F %T").tolist()
    stamps[7] = year + stamps[7][4:]
    with pytest.raises(DataError, match=r"Row 7 .*year"):
        read(table(stamps))


def test_a_grid_that_is_almost_all_gaps_is_refused():
    with pytest.raises(DataError, match="30 rows would spread over"):
        read(table(pd.date_range("2024", periods=30)), freq="ms")
