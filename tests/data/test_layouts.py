"""Which column is the time, the id and the value, and sources that are no tables."""

import inspect

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from raytai import ConfigError, DataError, read
from raytai.commands.options import reads_data

DAYS = pd.date_range("2024-01-01", periods=30)


@pytest.fixture
def sales():
    rng = np.random.default_rng(0)
    index = pd.MultiIndex.from_product(
        [["a", "b"], [2, 10], DAYS], names=["Filiale", "Ware", "Tag"]
    )
    return pd.DataFrame({"Menge": rng.poisson(3, len(index))}, index).reset_index()


def test_ids_are_the_columns_that_tell_series_apart(sales):
    weather = np.random.default_rng(1).choice(list("stuvwxyz"), len(sales))
    extras = {"Wetter": weather, "Region": sales["Filiale"] * 2, "Breite": sales["Ware"] / 7}
    panel = read(sales.assign(**extras))
    assert panel.ids.tolist() == ["a/2", "a/10", "b/2", "b/10"]
    assert (panel.id_name, panel.time_name) == ("Filiale/Ware", "Tag")
    assert panel.values.tolist() == sales["Menge"].tolist()
    assert "Ignored column(s) 'Wetter', 'Region', 'Breite'." in panel.notes


def test_two_possible_targets_are_a_question(sales):
    sales["Preis"] = sales["Menge"] * 1.5
    with pytest.raises(DataError, match=r"'Menge', 'Preis'.*target="):
        read(sales)
    assert read(sales, target="PREIS").values.tolist() == sales["Preis"].tolist()
    with pytest.raises(DataError, match=r"no column 'Umsatz'.*'Menge'"):
        read(sales, target="Umsatz")


def test_y_is_the_target_beside_other_numbers():
    frame = pd.DataFrame({"unique_id": "a", "ds": DAYS, "price": 2.5, "y": np.arange(30)})
    panel = read(frame)
    assert (panel.ids.tolist(), panel.values[-1]) == (["a"], 29)


@pytest.mark.parametrize(
    ("freq", "down", "across"),
    [
        ("MS", "%Y", "%b"),
        ("MS", "%B", "%Y"),
        ("h", "%F", "%H:%M"),
        ("h", "%F", "H%H"),
        ("QS", "%Y", "Q%m"),
    ],
)
def test_time_along_both_edges_is_one_series(read_text, freq, down, across):
    stamps = pd.date_range("2020", periods=58, freq=freq)
    columns = "Q" + stamps.quarter.astype(str) if freq == "QS" else stamps.strftime(across)
    cells = pd.Series(np.arange(58.0), [stamps.strftime(down), columns]).unstack()
    cells = cells[columns.unique()].assign(Total=cells.sum(axis=1))
    frame = read_text(cells.to_csv()).to_frame()
    assert (frame["ds"].tolist(), frame["y"].tolist()) == (stamps.tolist(), list(range(58)))


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("Time", lambda at: f"{at:%H%M}"),
        ("Settlement period", lambda at: 2 * at.hour + at.minute // 30 + 1),
        ("Slot", lambda at: f"{at:%H:%M}-{at + pd.Timedelta('30min'):%H:%M}"),
    ],
)
def test_a_coded_time_of_day_is_no_id(read_text, name, spell):
    stamps = pd.date_range("2024", periods=100, freq="30min")
    panel = read_text("|".join([f"Date,{name},MW", *(f"{at:%F},{spell(at)},1.5" for at in stamps)]))
    assert panel.to_frame()["ds"].tolist() == stamps.tolist()


def test_values_are_not_taken_for_parts_of_the_time(sales):
    wide = pd.DataFrame({"date": DAYS, "MO": np.arange(30) * 9, "kW": 1.5, "HR": 72})
    assert read(wide).ids.tolist() == ["MO", "kW", "HR"]
    races = sales.assign(time=np.arange(len(sales)) + 0.5).drop(columns="Menge")
    assert read(races).values.tolist() == races["time"].tolist()


def test_a_year_that_starts_in_april_is_not_folded_into_one_calendar_year(read_text):
    months = ",".join(pd.date_range("2020-04", periods=12, freq="MS").strftime("%b"))
    with pytest.raises(DataError, match="start with 'Apr'"):
        read_text(f"Year,{months}|2020{',1' * 12}|2021{',2' * 12}")


def test_labels_written_once_hold_for_their_block(read_text):
    panel = read_text(
        "Shop,Year,Month,n|a,2023,Nov,1|,,Dec,2|,2024,Jan,3|,,Feb,4|b,2024,Jan,5|,,Feb,6"
    )
    assert (panel.ids.tolist(), panel.lengths.tolist()) == (["a", "b"], [4, 2])
    assert set(panel.stamps(np.array([0]))) == {pd.Timestamp("2024-03-01")}


def test_numbered_columns_and_a_bare_row_are_steps(read_text):
    header, row = ",".join(f"d_{day}" for day in range(1, 10)), "1,2,3,4,5,6,7,8,9"
    assert read_text(f"item,{header}|a,{row}|b,{row}").lengths.tolist() == [9, 9]
    assert read_text(row).lengths.tolist() == [9]


def test_two_unrelated_date_columns_are_a_question():
    frame = pd.DataFrame({"ordered": DAYS.repeat(2)[:30], "shipped": np.tile(DAYS[:15], 2), "n": 1})
    with pytest.raises(DataError, match=r"'ordered', 'shipped'.*time="):
        read(frame)
    assert read(frame, time="shipped", duplicates="sum").values.tolist() == [2] * 15


def test_a_remark_on_a_doubled_row_makes_no_new_series(sales):
    doubled = pd.concat([sales.assign(note="ok"), sales[5:6].assign(note="again")])
    with pytest.raises(DataError, match="Rows 5, 120"):
        read(doubled)


@pytest.mark.parametrize("ids", [[2, 10], ["007", "NA"], ["1.10", "1.1"], ["null", "-"]])
def test_integers_stay_integers_and_text_stays_text(read_text, ids):
    rows = [f"{name},{day:%F},{day.day}" for name in ids for day in DAYS]
    assert read_text("|".join(["store,date,sales", *rows])).ids.tolist() == ids


def test_digits_in_a_frame_stay_text():
    frame = pd.DataFrame({"store": np.repeat(["2", "10"], 30), "date": np.tile(DAYS, 2), "n": 1.5})
    assert read(frame).ids.tolist() == ["2", "10"]


def test_an_id_typed_in_another_case_joins_its_series_unless_they_overlap(read_text):
    rows = "s,d,v|b,2024-01-01,5|b,2024-01-02,6|North,2024-01-01,1|North ,2024-01-02,2|north,"
    assert read_text(rows + "2024-01-03,3", id="s").ids.tolist() == ["b", "North"]
    assert read_text(rows + "2024-01-02,3", id="s").ids.tolist() == ["b", "North", "north"]


def test_a_row_without_its_id_is_refused(sales):
    sales.loc[7, "Filiale"] = None
    with pytest.raises(DataError, match="Row 7 of column 'Filiale'"):
        read(sales[sales["Ware"] == 2], id="Filiale")


def test_infinity_counts_as_missing_and_is_reported(read_text):
    values = [4, 5, np.inf, 7]
    for panel in (read(values), read(pd.Series(values, DAYS[:4])), read_text("v|4|5|inf|7")):
        np.testing.assert_array_equal(panel.values, [4, 5, np.nan, 7])
        assert "1 infinite value(s) count as missing." in panel.notes


def test_an_all_missing_series_is_kept_and_named():
    wide = pd.DataFrame({"good": 1.0, "void": np.nan, "fine": 2.0}, DAYS)
    long = wide.rename_axis("date").reset_index().melt("date")
    for panel in (read(wide), read(long)):
        assert panel.ids.tolist() == ["good", "void", "fine"]
        assert "No values at all, so no forecast: 'void'." in panel.notes


def test_reading_leaves_the_source_alone():
    frame = pd.DataFrame({"y": [1, np.inf, -5.0]}, DAYS[:3])
    read(frame, missing=-5).values[:] = 0
    assert frame["y"].tolist() == [1, np.inf, -5]


@pytest.mark.parametrize(
    ("source", "lengths"),
    [
        ([1, None, 3], [3]),
        (np.ones((2, 5)), [5, 5]),
        (np.ones((5, 1)), [5]),
        ([[1, 2], [1, 2, 3]], [2, 3]),
        (pd.Series([1, None, 3], dtype="Int64"), [3]),
        (pd.DataFrame({"a": [1.5, 2], "b": [3, 4]}), [2, 2]),
        (pd.DataFrame({"unique_id": list("aab"), "y": [1, 2, 3]}), [2, 1]),
        (pd.DataFrame({"unique_id": list("aab"), "ds": [0, 1, 0], "y": [1, 2, 3]}), [2, 1]),
    ],
)
def test_series_without_dates_count_steps(source, lengths):
    panel = read(source)
    assert (panel.freq, panel.real_stamps) == (None, False)
    assert panel.stamps(np.array([0])).tolist() == panel.lengths.tolist() == lengths
    assert (read(source, freq="h").season, read(source, freq="h").real_stamps) == (24, False)


@pytest.mark.parametrize(
    "source", [[], 5, None, ["a", "b"], np.ones((2, 2, 2)), [np.nan], [[1], 2]]
)
def test_what_is_no_series_is_refused(source):
    with pytest.raises(DataError):
        read(source)


def test_a_period_index_gives_dates():
    panel = read(pd.Series([1, 2, 3], pd.period_range("2024Q1", periods=3, freq="Q"), name="gdp"))
    assert (panel.ids[0], panel.stamps(np.array([0]))[0]) == ("gdp", pd.Timestamp("2024-10-01"))


@pytest.mark.parametrize(
    "options", [{"duplicates": "max"}, {"decimal": "x"}, {"timezone": "Mars"}, {"encoding": "x"}]
)
def test_a_bad_option_is_refused_before_the_file_is_opened(options):
    with pytest.raises(ConfigError, match=next(iter(options))):
        read("absent.csv", **options)


def test_a_panel_passes_through_but_takes_no_reading_options(make_panel):
    panel = make_panel()
    assert read(panel) is panel
    with pytest.raises(ConfigError):
        read(panel, target="y")


def test_the_command_line_has_every_option_and_shows_the_summary(tmp_path):
    def total(panel):
        typer.echo(f"total {np.nansum(panel.values)}")

    command = reads_data(total)
    assert (
        list(inspect.signature(command).parameters)[1:]
        == list(inspect.signature(read).parameters)[1:]
    )
    app = typer.Typer()
    app.command()(command)
    (tmp_path / "a.csv").write_text("d,v\n01/02/2024,1\n01/03/2024,-200\n01/04/2024,3\n")
    result = CliRunner().invoke(app, [str(tmp_path / "a.csv"), "--monthfirst", "--missing", "-200"])
    assert "frequency D" in result.output
    assert "1 of 3 values are missing" in result.output
    assert "total 4.0" in result.output
