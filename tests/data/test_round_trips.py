"""The same panel, however it is saved, reads back equal."""

import csv
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from raytai import read

IDS = (["north", "Café, Zoë", "NA"], [2, 10, 33], ["007", "8", "x y"], ["東京", 'say "hi"', "a;b"])
HEADERS = (("unique_id", "ds", "y"), ("STORE", "Date", "Sales"), ("店舗", "日にち", "売上"))
DATES = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y", "%d %b %Y", "%B %d, %Y")


@st.composite
def panels(draw):
    """A long frame of ragged series with gaps, and its frequency."""
    freq = draw(st.sampled_from(["15min", "h", "D", "B", "W-TUE", "ME", "QE"]))
    grid = pd.date_range(f"2021-03-{draw(st.integers(13, 28))}", periods=40, freq=freq, unit="us")
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    frames = []
    for name in draw(st.sampled_from(IDS)):
        stamps = grid[rng.integers(0, 8) : 40 - rng.integers(0, 8)]
        values = rng.normal(500, 2000, len(stamps)).round(2)
        values[rng.integers(1, len(values) - 1, 2)] = np.nan
        frames.append(pd.DataFrame({"unique_id": name, "ds": stamps, "y": values}))
    return pd.concat(frames, ignore_index=True), freq


def lay_out(frame, layout, header, spell):
    """Rows of cells, the header first. `spell` turns a stamp into a cell."""
    if layout == "long":
        return [list(header), *([name, spell(at), y] for name, at, y in frame.dropna().to_numpy())]
    if layout == "split":
        rows = ([spell(at, False), f"{at:%H:%M}", y, name] for name, at, y in frame.to_numpy())
        return [[header[1], "Uhrzeit", header[2], header[0]], *rows]
    wide = frame.pivot(index="ds", columns="unique_id", values="y").astype(object)
    rows = [[header[1], *wide.columns], *([spell(at), *row] for at, row in wide.iterrows())]
    return (
        rows
        if layout == "wide"
        else [
            [header[0], *row[1:]] if not at else list(row)
            for at, row in enumerate(zip(*rows, strict=True))
        ]
    )


def assert_same(panel, frame, freq):
    def by_id(table):
        return table.sort_values(["unique_id", "ds"], ignore_index=True)

    pd.testing.assert_frame_equal(by_id(panel.to_frame()), by_id(frame))
    assert panel.freq == pd.tseries.frequencies.to_offset(freq)


@settings(max_examples=100, phases=[Phase.generate])  # Shrinking takes a minute.
@given(panels(), st.data())
def test_text_files_read_back_equal(panel, data):
    frame, freq = panel

    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    layout, pattern = pick("long", "wide", "columns", "split"), pick(*DATES)
    clock = pick(" %H:%M", "T%H:%M:%S", " %I:%M %p") if freq in ("15min", "h") else ""
    rows = lay_out(
        frame, layout, pick(*HEADERS), lambda at, timed=True: at.strftime(pattern + clock * timed)
    )
    separator = pick(",", ";", "\t", "|")
    marks = str.maketrans(".,", pick(".,", ",.", ",\u00a0") if separator != "," else ".,")
    style, blank = pick(".2f", ",.2f"), pick("", "NA", "#N/A")
    header, *body = [
        [
            (blank if np.isnan(c) else format(c, style).translate(marks))
            if isinstance(c, float)
            else c
            for c in row
        ]
        for row in rows
    ]
    order = pick("as is", "reversed", "shuffled")
    if order != "as is":
        body = (
            body[::-1] if order == "reversed" else data.draw(st.randoms()).sample(body, len(body))
        )
    if layout in ("long", "split") and pick(False, True):
        above = []
    else:
        above = [*pick([], [["Sales report"], []], [["Exported", "2021-06-23"], [""] * 3]), header]
    body.insert(len(body) // 2, pick([], [""] * len(header)))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "panel.csv"
        with path.open("w", encoding=pick("utf-8", "utf-8-sig", "utf-16"), newline="") as file:
            quoting, ending = pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL), pick("\n", "\r\n")
            writer = csv.writer(file, delimiter=separator, quoting=quoting, lineterminator=ending)
            writer.writerows([*above, *body])
        assert_same(read(path), frame, freq)


@given(panels(), st.sampled_from(["long", "wide", "columns"]))
def test_workbooks_read_back_equal(panel, layout):
    frame, freq = panel
    with tempfile.TemporaryDirectory() as folder:
        sheet = pd.DataFrame(lay_out(frame, layout, HEADERS[1], lambda at: at))
        sheet.to_excel(Path(folder) / "a.xlsx", header=False, index=False, startrow=2, startcol=1)
        assert_same(read(Path(folder) / "a.xlsx"), frame, freq)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.set_index(["unique_id", "ds"]),
        lambda frame: frame.set_index(["unique_id", "ds"])["y"],
        lambda frame: frame.astype({"unique_id": "category", "y": "Float64"}),
        lambda frame: frame.pivot(index="ds", columns="unique_id", values="y"),
        lambda frame: frame.pivot(index="unique_id", columns="ds", values="y"),
        lambda frame: frame.to_dict("records"),
        lambda frame: pa.Table.from_pandas(frame),
        lambda frame: pl.from_pandas(frame).lazy(),
    ],
)
@settings(max_examples=8)
@given(panel=panels())
def test_objects_read_back_equal(convert, panel):
    assert_same(read(convert(panel[0])), *panel)


@given(panels(), st.sampled_from(["parquet", "csv.gz", "json", "tsf"]))
def test_other_formats_read_back_equal(panel, kind):
    frame, freq = panel
    series = [
        (name, part["ds"].iloc[0], part["y"].tolist()) for name, part in frame.groupby("unique_id")
    ]
    with tempfile.TemporaryDirectory() as folder:
        path, options = Path(folder) / f"panel.{kind}", {}
        if kind == "parquet":
            frame.to_parquet(path)
        elif kind == "csv.gz":
            frame.to_csv(path)
        elif kind == "json":
            records = [{"item_id": name, "start": str(at), "target": y} for name, at, y in series]
            path.write_text("\n".join(map(json.dumps, records)))
            path.with_name("metadata.json").write_text(json.dumps({"freq": freq}))
        else:
            head = "@attribute series_name string\n@attribute start_timestamp date\n@data\n"
            rows = [
                f"{name}:{at:%Y-%m-%d %H-%M-%S}:{str(y)[1:-1].replace('nan', '?').replace(' ', '')}"
                for name, at, y in series
            ]
            path.write_text(head + "\n".join(rows), encoding="utf-8")
            options = {"freq": freq}
        assert_same(read(path, **options), frame, freq)
