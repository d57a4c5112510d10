"""Sources that give each series whole: arrays, Monash `.tsf` files and GluonTS records."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from raytai.data.frequencies import Frequency, parse_frequency
from raytai.data.panel import Panel
from raytai.data.reading.dates import parse_dates
from raytai.data.reading.grid import place
from raytai.data.reading.ids import as_ids
from raytai.data.reading.numbers import clear_missing
from raytai.data.reading.request import MAX_POINTS, Request, check_size, listing, option
from raytai.errors import DataError

_TSF_STEPS = {"weekly": "7D", "half_hourly": "30min"}


def read_arrays(source: Any, request: Request) -> Panel:
    """One series, or one per row; rows may differ in length."""
    if isinstance(source, list | tuple) and source and np.ndim(source[0]) > 0:
        return _assemble(source, request)
    array = np.asanyarray(source)
    if array.ndim not in (1, 2):
        raise DataError(
            f"Cannot read a {type(source).__name__} of shape {array.shape}. Pass a path, a data "
            "frame, one series, or one series per row."
        )
    if array.dtype == object and array.size and np.ndim(array.flat[0]) > 0:
        return _assemble(list(array), request)
    if array.ndim == 1 or array.shape[1] == 1:
        return _assemble([array.reshape(-1)], request)
    request.note("Each row of the array is a series.")
    return _assemble(list(array), request)


def read_gluonts(records: Sequence[Mapping[str, Any]], request: Request) -> Panel:
    """Records of `start`, `target` and perhaps `item_id`."""
    if not all(
        isinstance(entry, Mapping) and {"start", "target"} <= set(entry) for entry in records
    ):
        raise DataError("Every GluonTS record needs a 'start' and a 'target'.")
    freq = request.freq or getattr(records[0]["start"], "freq", None)
    if freq is None:
        raise DataError(f"GluonTS records hold no frequency; give it with {option('freq')}.")
    starts = [getattr(entry["start"], "start_time", entry["start"]) for entry in records]
    ids = [entry.get("item_id", row) for row, entry in enumerate(records)]
    panel = _assemble([entry["target"] for entry in records], request, ids)
    return replace(_dated(panel, starts, freq, request), id_name="item_id")


def read_tsf(text: str, request: Request) -> Panel:
    lines = [line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"]
    settings = [line.split() for line in lines if line[0] == "@"]
    kinds = [words[-1] for words in settings if words[0] == "@attribute"]
    rows = [line.split(":") for line in lines if line[0] != "@"]
    for row in rows:
        if len(row) != len(kinds) + 1:
            raise DataError(f"The series {row[0][:40]!r} lacks one of the file's attributes.")
    step = next((words[-1] for words in settings if words[0] == "@frequency"), None)
    freq = request.freq or parse_frequency(step and _TSF_STEPS.get(step, re.sub("_", "", step)))
    ids = as_ids([row[kinds.index("string")] for row in rows], True) if "string" in kinds else None
    series = [row[-1].replace("?", "nan").split(",") for row in rows]
    panel = _assemble(series, replace(request, freq=freq), ids)
    if "date" not in kinds or freq is None:
        return panel
    return _dated(panel, [row[kinds.index("date")] for row in rows], freq, request)


def _assemble(series: Sequence[Any], request: Request, ids: Any = None) -> Panel:
    arrays = [
        _floats(values, row if ids is None else ids[row]) for row, values in enumerate(series)
    ]
    if not any(map(len, arrays)):
        raise DataError("There is no data: the series are empty.")
    check_size(sum(map(len, arrays)), MAX_POINTS, "points")
    panel = Panel.from_arrays(arrays, freq=request.freq, ids=ids)
    if ids is not None and not panel.ids.is_unique:
        twins = listing(panel.ids[panel.ids.duplicated()].unique())
        raise DataError(f"Several series have the same id ({twins}); keep one of each.")
    return replace(panel, values=clear_missing(np.concatenate(arrays), request))


def _floats(values: Any, name: Any) -> np.ndarray:
    try:
        array = np.asanyarray(values)
        if array.ndim != 1 or array.dtype.kind in "cmM":
            raise TypeError(f"it holds {array.dtype} in shape {array.shape}")
        if array.dtype == object:
            array = np.where(pd.isna(array), np.nan, array)
        return np.ma.filled(array.astype(float, copy=False), np.nan)
    except (TypeError, ValueError) as error:
        raise DataError(f"Series {name!r} must be a flat list of numbers: {error}.") from error


def _dated(panel: Panel, starts: list[Any], freq: Frequency, request: Request) -> Panel:
    times = parse_dates(pa.chunked_array([[str(start) for start in starts]]), request)
    if times.hasnans:
        at = times.isna().argmax()
        raise DataError(f"Series {panel.ids[at]!r} starts at {starts[at]!r}, which is no date.")
    rows = pd.RangeIndex(1, len(panel) + 1)
    grid = place(times, np.arange(len(panel)), rows, replace(request, freq=freq))
    return replace(
        panel, origins=grid.origins, skipped=grid.skipped, freq=grid.freq, real_stamps=True
    )
