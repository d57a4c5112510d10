"""Files as people save and type them."""

import numpy as np
import pandas as pd
import pytest

from raytai import DataError, read

NAN = np.nan


def daily(*cells, separator=",", name="sales"):
    rows = (f"2024-01-{day:02}{separator}{cell}" for day, cell in enumerate(cells, 1))
    return "|".join([f"date{separator}{name}", *rows])


@pytest.mark.parametrize(
    ("separator", "cells", "values"),
    [
        (";", ["1,5", "2", "-0,25"], [1.5, 2, -0.25]),
        (";", ["1.234,5", "1 000", "12"], [1234.5, 1000, 12]),
        (";", ["1.400", "480", "1.364"], [1400, 480, 1364]),
        (";", ["1,400", "2,125", "1,364"], [1.4, 2.125, 1.364]),
        (",", ["1.400", "2.125", "1.364"], [1.4, 2.125, 1.364]),
        (",", ['"1,234"', "12", '"12,34,567"'], [1234, 12, 1234567]),
        (",", ["$5", "($3.50)", "-$1", "7-", "\u22122"], [5, -3.5, -1, -7, -2]),
        (",", ["5 kWh", "6.5 kWh", "n/a"], [5, 6.5, NAN]),
        (",", ["1'234", "1E+03", " ５ ", "12%"], [1234, 1000, 5, 12]),  # noqa: RUF001
        (",", [" $ 5.00 ", " $ -   ", "CHF 7"], [5, 0, 7]),
        (";", ["5,- €", "6,50 €", "#WERT!"], [5, 6.5, NAN]),
        (",", ["21°C", "-3.5°C"], [21, -3.5]),
        (",", ["1", "#DIV/0!", "-", "", "NULL", "2"], [1, NAN, NAN, NAN, NAN, 2]),
    ],
)
def test_numbers_are_read_as_meant(read_text, separator, cells, values):
    np.testing.assert_array_equal(read_text(daily(*cells, separator=separator)).values, values)


@pytest.mark.parametrize(
    ("cells", "first", "freq"),
    [
        ("30/01/2024|31/01/2024|1/2/2024", "2024-01-30", "D"),
        ("01/11/2023|01/12/2023|01/01/2024", "2023-11-01", "MS"),
        ("1/30/24|1/31/24|2/1/24", "2024-01-30", "D"),
        ("01.02.2024|02.02.2024|03.02.2024", "2024-02-01", "D"),
        ("Mon 1 JAN 2024|2nd January 2024|2024-01-03", "2024-01-01", "D"),
        ("1. März 2024|1 avril 2024|1 de mayo de 2024", "2024-03-01", "MS"),
        ("2024年1月1日|2024年1月2日|2024年1月3日", "2024-01-01", "D"),
        ("Nov-23|Dec-23|Jan-24", "2023-11-01", "MS"),
        ("2023M11|2023M12|2024M01", "2023-11-01", "MS"),
        ("2023 Nov|2023 Dec|2024 Jan", "2023-11-01", "MS"),
        ("2023Q4|2024-Q1|Q2 2024", "2023-10-01", "QS"),
        ("2023-W52|2024-W01|2024-W02", "2023-12-25", "W-MON"),
        ("2023-H2|2024-H1|2024-H2", "2023-07-01", "2QS"),
        ("2010/11|2011/12|2012/13", "2010-01-01", "YS"),
        ("2011-11|2011-12|2012-01", "2011-11-01", "MS"),
        ("11.2023|12.2023|01.2024", "2023-11-01", "MS"),
        ("13.01.24|14.01.24|15.01.24", "2024-01-13", "D"),
        ("2024-01-07 - 2024-01-13|2024-01-14 - 2024-01-20", "2024-01-07", "W-SUN"),
        ("2024013122|2024013123|2024020100", "2024-01-31 22:00", "h"),
        ("202401312330|202402010000|202402010030", "2024-01-31 23:30", "30min"),
        ("20240131T230000Z|20240201T000000Z", "2024-01-31 23:00Z", "h"),
        ("1800000000|1800003600|1800007200", "2027-01-15 08:00Z", "h"),
        ("Sun Jan 14 09:00:00 2024|Sun Jan 14 10:00:00 2024", "2024-01-14 09:00", "h"),
        ("Jan 14 2024 at 11 AM|Jan 14 2024 at 12 PM", "2024-01-14 11:00", "h"),
        ("2024-01-01 00:00:00|2024-01-01 00:59:59.995", "2024-01-01", "h"),
        ("1999|2000|2001", "1999-01-01", "YS"),
        ("202311|202312|202401", "2023-11-01", "MS"),
        ("20240130|20240131|20240201", "2024-01-30", "D"),
        ("45292|45293|45294", "2024-01-01", "D"),
        ("1704067200000|1704070800000|1704074400000", "2024-01-01 00:00Z", "h"),
        ("2024-01-01 23:00|2024-01-01 24:00|2024-01-02 1:00", "2024-01-01 23:00", "h"),
        ("1/13/2024 11:00 AM|1/13/2024 12:00 PM|1/13/2024 1:00 PM", "2024-01-13 11:00", "h"),
        ("2024-01-01T00:00+0530|2024-01-01T01:00+0530", "2024-01-01 00:00+05:30", "h"),
    ],
)
def test_dates_are_read_as_meant(read_text, cells, first, freq):
    panel = read_text("when;how many|" + "|".join(f"{cell};7" for cell in cells.split("|")))
    expected = pd.date_range(first, periods=cells.count("|") + 1, freq=freq)
    assert panel.to_frame()["ds"].tolist() == expected.tolist()
    assert panel.freq == expected.freq


@pytest.mark.parametrize(
    "text",
    [
        "Report|Units: pieces||date,sales|2024-01-01,1|2024-01-02,2|2024-01-03,3",
        "sep=;|date;sales|2024-01-01;1|2024-01-02;2|2024-01-03;3|;|;",
        "date,sales|,pcs|2024-01-01,1|   |2024-01-02,2|2024-01-03,3|Total,6|Source: a, b, c",
        "date,sales|yyyy-mm-dd,(pcs)|2024-01-01,1|2024-01-02,2|2024-01-03,3",
        "lat,lon,height|52.5,13.4,38||date,sales|2024-01-01,1|2024-01-02,2|2024-01-03,3",
        'date, sales|"2024-01-01", 1|2024-01-02 , 2,|date, sales|2024-01-03, 3',
        '"date", "sales"|"2024-01-01", "1"|"2024-01-02", "2"|"2024-01-03", "3"',
        "date,sales|Total,6|2024-01-01,1|2024-01-02,2|Subtotal,3|2024-01-03,3",
        "'date','sales'|'2024-01-01','1'|'2024-01-02','2'|'2024-01-03','3'",
        "```csv|date,sales|2024-01-01,1|2024-01-02,2|2024-01-03,3|```",
        "date,sales|2024-01-01,1|2024-01-02,2|2024-01-03,3|\x1a",
        "YEAR,DOY,sales|2024,1,1|2024,2,2|2024,3,3",
        'store, date, n|="sales", 2024-01-01, 1|="sales", 2024-01-02, 2|="sales", 2024-01-03, 3',
        "date,sales,note|2024-01-01,1|2024-01-02,2,late|2024-01-03,3",
        ",date,sales|0,2024-01-01,1|1,2024-01-02,2|2,2024-01-03,3",
        "date,sales|1,2024-01-01,1|2,2024-01-02,2|3,2024-01-03,3",
        "Jahr,Monat,Tag,sales|2024,Jan,1,1|2024,Jan,2,2|2024,Jan,3,3",
        "date,year,month,sales|2024-01-01,2024,1,1|2024-01-02,2024,1,2|2024-01-03,2024,1,3",
        "name,2024-01-01,2024-01-02,2024-01-03,Total|sales,1,2,3,6",
        '{"date": "2024-01-01", "sales": 1}|{"date": "2024-01-02", "sales": 2}|{"date": "2024-01-03", "sales": 3}',  # noqa: E501
    ],
)
def test_what_surrounds_the_table_is_left_out(read_text, text):
    panel = read_text(text)
    assert (panel.ids.tolist(), panel.values.tolist()) == (["sales"], [1, 2, 3])
    assert panel.stamps(np.array([0]))[0] == pd.Timestamp("2024-01-04")


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Café Zürich", "cp1252"),
        ("Größe", "cp1252"),
        ("São Paulo", "cp1252"),
        ("Temp °C", "cp1252"),
        ("Sprzedaż Łódź", "cp1250"),
        ("Πωλήσεις", "cp1253"),
        ("é", "utf-8"),
        ("Продажи магазина", "cp1251"),
        ("売上高の合計", "cp932"),
        ("这是我们的销售数量", "gb18030"),
        ("Café 🎨", "utf-8"),
        ("Café", "utf-16"),
    ],
)
def test_names_survive_their_encoding(read_text, name, encoding):
    assert read_text(daily(1, 2, 3, name=name), saved_in=encoding).ids.tolist() == [name]


@pytest.mark.parametrize(
    ("text", "message", "remedy", "values"),
    [
        ("d,v|01/02/2024,1|01/03/2024,2|01/04/2024,3", "dayfirst=", {"dayfirst": True}, [1, 2, 3]),
        ("d,v|01/02/2024 00:00,1|01/02/2024 01:00,2", "--monthfirst", {"dayfirst": False}, [1, 2]),
        ("d,v|Jan-01,1|Jan-02,2|Jan-03,3", "no year", {"date_format": "%b-%y"}, [1, 2, 3]),
        ("d,v|day 1 of 2024,1|x2/2024,2", "date_format=", None, None),
        (daily("1.364", "1.401", separator=";"), "decimal=", {"decimal": ","}, [1364, 1401]),
        (daily(1, 2, "<1", 4), "Row 4 .*'<1'.*missing=", {"missing": "<1"}, [1, 2, NAN, 4]),
        (daily("5 kg", "6 g", "7 kg"), "'5 kg'", None, None),
        (daily(1, 2, 3, -999, 5, 6), "missing='-999'", {"missing": -999}, [1, 2, 3, NAN, 5, 6]),
        (daily(1, 2, 3, -999, 5, 6), "--missing none", {"missing": "none"}, [1, 2, 3, -999, 5, 6]),
        (daily(1, 2, "3,5", 4), "Row 4 has 3 cells", None, None),
        (daily(1, '"2', 3, 4), "Row 3|quote", None, None),
        ("d,v|2024-01-01,1|2024-01-32,2|2024-01-03,3|2024-01-04,4", "Row 3 .*01-32", None, None),
        ("value|1,5|2,25|3,5", "separator=", {"separator": ";"}, [1.5, 2.25, 3.5]),
        ("d    v|2024-01-01  1|2024-01-02 22", "separator=", {"separator": "space"}, [1, 22]),
        (daily("1,200", "1,300", "1,250"), "more cells than the header", None, None),
        (daily(1, 2, 3, 4, 5, 6).replace("03,", "03;"), "Row 4 .*03;3", None, None),
        (daily(900, "1.2 k", 950), "'1.2 k'", None, None),
        ("date,v|240131,1|240201,2|240202,3", "date_format=", {"date_format": "%y%m%d"}, [1, 2, 3]),
        ("week,v|Week 1,5|Week 2,6", "'steps'", {"date_format": "steps"}, [5, 6]),
        (
            "d,a,e,b|2024-01-01,1,2024-05-01,3|2024-01-02,2,2024-05-02,4",
            "side by side",
            {"time": "e", "target": "b"},
            [3, 4],
        ),
        ("", "empty", None, None),
        ("date,sales", "no rows", None, None),
    ],
)
def test_a_refusal_names_its_cause_and_the_option_settles_it(
    read_text, text, message, remedy, values
):
    with pytest.raises(DataError, match=message):
        read_text(text)
    if remedy:
        np.testing.assert_array_equal(read_text(text, **remedy).values, values)


def test_dates_that_a_spreadsheet_half_swapped_are_mended(read_text):
    days = pd.date_range("2024-01-01", periods=45)
    rows = (f"{day:%Y-%d-%m},1" if day.day <= 12 else f"{day:%d/%m/%Y},1" for day in days)
    panel = read_text("|".join(["date,sales", *rows]))
    assert panel.to_frame()["ds"].tolist() == days.tolist()
    assert any("Swapped" in note for note in panel.notes)


def test_unicode_text_may_start_with_a_digit(read_text):
    assert read_text("2024-01-01\t1|2024-01-02\t2", saved_in="utf-16").values.tolist() == [1, 2]


def test_a_file_of_many_blocks_keeps_quoted_line_breaks_and_a_late_accent(read_text):
    stamps = pd.date_range("2024", periods=60_000, freq="min").astype(str)
    rows = [f"{at},{row}," for row, at in enumerate(stamps)]
    rows[1000:] = [row + '"seen|by, us"' for row in rows[1000:]]
    rows[-1] = f"{stamps[-1]},59999,café"
    panel = read_text("|".join(["time,count,note", *rows]), saved_in="cp1252")
    np.testing.assert_array_equal(panel.values, np.arange(60_000))


def test_week_numbers_are_not_months(read_text):
    panel = read_text("week,sales|202401,1|202402,2|202403,3")
    assert panel.stamps(np.array([0]))[0] == pd.Timestamp("2024-01-22")


@pytest.mark.parametrize("header", [",N,,S,|date,a,b,a,b", ",N,N,S,S|,a,b,a,b"])
def test_a_header_of_two_rows_names_the_series(read_text, header):
    panel = read_text(header + "|2024-01-01,1,2,3,4|2024-01-02,5,6,7,8")
    assert panel.ids.tolist() == ["N/a", "N/b", "S/a", "S/b"]


def test_a_lone_column_keeps_its_blank_lines_as_gaps(read_text):
    panel = read_text("sales|1||3|4||")
    np.testing.assert_array_equal(panel.values, [1, NAN, 3, 4])
    assert panel.freq is None


def test_the_one_sheet_with_dates_is_read_and_two_are_a_question(tmp_path):
    series = pd.DataFrame({"date": pd.date_range("2024", periods=3), "sales": [1, 2, 3]})
    for name, sheets in {"one": [series[["sales"]], series], "two": [series[:2], series]}.items():
        with pd.ExcelWriter(tmp_path / f"{name}.xlsx") as book:
            for title, sheet in zip("AB", sheets, strict=True):
                sheet.to_excel(book, sheet_name=title, index=False)
    assert read(tmp_path / "one.xlsx").real_stamps
    with pytest.raises(DataError, match=r"'A', 'B'.*sheet="):
        read(tmp_path / "two.xlsx")
    assert read(tmp_path / "two.xlsx", sheet="b").values.tolist() == [1, 2, 3]


@pytest.mark.parametrize("start", [b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b'{"a', b"\x89PNG"])
def test_a_damaged_file_gets_a_data_error(tmp_path, start):
    (tmp_path / "data").write_bytes(start + np.random.default_rng(0).bytes(500))
    with pytest.raises(DataError):
        read(tmp_path / "data")


def test_a_missing_or_oversized_file_is_refused_unread(tmp_path):
    with pytest.raises(DataError, match="no file"):
        read(tmp_path / "huge.csv")
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(5 * 2**30)  # Sparse: it takes no space.
    with pytest.raises(DataError, match="limit of 4,294,967,296 bytes"):
        read(tmp_path / "huge.csv")
