import csv

import openpyxl
import pandas as pd
import pytest

from raytai import ConfigError, StorageError
from raytai.data.writing import check_output, write_table

IDS = ["=1+1", "+49 30", "-x", "@sum", "\t=a", "007", "a\rb"]


@pytest.fixture
def frame():
    return pd.DataFrame({"=id": IDS, "ds": pd.Timestamp("2024-01-01"), "forecast": -1.5})


@pytest.mark.parametrize(("suffix", "separator"), [("csv", ","), ("TSV", "\t")])
def test_text_files_hold_no_formula_and_keep_negative_numbers(tmp_path, frame, suffix, separator):
    write_table(frame.astype({"=id": "category"}), tmp_path / f"out.{suffix}")
    with (tmp_path / f"out.{suffix}").open(newline="", encoding="utf-8-sig") as file:
        ids, _, forecasts = zip(*csv.reader(file, delimiter=separator), strict=True)
    assert ids == ("'=id", "'=1+1", "'+49 30", "'-x", "'@sum", "'\t=a", "007", "a\rb")
    assert set(forecasts[1:]) == {"-1.5"}


def test_workbooks_hold_ids_as_text_and_unchanged(tmp_path, frame):
    write_table(frame[:6], tmp_path / "out.xlsx")
    ids, stamps, forecasts = openpyxl.load_workbook(tmp_path / "out.xlsx").active.columns
    assert [(cell.value, cell.data_type) for cell in ids] == [(t, "s") for t in ["=id", *IDS[:6]]]
    assert (stamps[1].value, forecasts[1].value) == (pd.Timestamp("2024-01-01"), -1.5)


def test_workbooks_keep_what_excel_has_no_type_for(tmp_path):
    frame = pd.DataFrame({"id": [2**60], "ds": pd.Timestamp("2024-01-01", tz="UTC"), "y": None})
    write_table(frame, tmp_path / "out.xlsx")
    rows = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)
    assert rows[1] == (str(2**60), "2024-01-01 00:00:00+00:00", None)


def test_parquet_is_exact_and_leaves_no_draft(tmp_path, frame):
    write_table(frame, tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet").to_dict() == frame.to_dict()
    assert [path.name for path in tmp_path.iterdir()] == ["out.parquet"]


def test_a_bad_destination_is_refused_up_front(tmp_path):
    with pytest.raises(ConfigError, match=r"\.csv"):
        check_output(tmp_path / "out.doc")
    with pytest.raises(ConfigError, match="Excel"):
        check_output(tmp_path / "out.xlsx", rows=2_000_000)
    with pytest.raises(StorageError, match="create"):
        check_output(tmp_path / "absent" / "out.csv")
