"""The one way in for users' data.

A source becomes a `Table` (`sources`), its columns get their roles (`layouts`), and its rows go
onto a regular grid (`grid`).
"""

from dataclasses import replace
from typing import Any

import numpy as np

from raytai.data.frequencies import parse_frequency
from raytai.data.panel import Panel
from raytai.data.reading.layouts import arrange
from raytai.data.reading.request import Request, listing
from raytai.data.reading.sources import open_source
from raytai.data.reading.zeros import fill_with_zeros
from raytai.errors import ConfigError, DataError

__all__ = ["read"]


def read(
    source: Any,
    *,
    time: Any = None,
    id: Any = None,
    target: Any = None,
    freq: Any = None,
    description: str | None = None,
    missing: Any = None,
    duplicates: str | None = None,
    zero_gaps: bool = False,
    dayfirst: bool | None = None,
    date_format: str | None = None,
    timezone: str | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Panel:
    """Read series as they were saved. `Panel.notes` says what was guessed or repaired.

    No option is needed unless the data is ambiguous; the error then names the one that settles it.

    Args:
        source: A path, URI or open file (CSV, TSV, xlsx, Parquet, `.tsf`, JSON lines); a pandas,
            Polars or Arrow table; a Series; an array or list, with one series per row; or a Panel.
        time: The time column, or several that spell it together, such as a date and an hour.
        id: The column or columns that tell series apart.
        target: The column to forecast, or several of a wide table.
        freq: The step, such as "15min", "h", "D", "B", "W" or "MS".
        description: What the data is, in words, for models that read text.
        missing: Numbers or words that stand for a missing value. "none" says that a suspicious
            number is real.
        duplicates: "sum", "mean" or "last", for rows that share a series and a step.
        zero_gaps: Whether a step with no value counts as 0, as in a log of orders. Every series
            then runs to the data's last time.
        dayfirst: Whether 01/02/2024 is the first of February.
        date_format: A `strptime` pattern, or "steps" for numbers that only look like dates.
        timezone: The zone that the times are in, or to convert them to if they have one.
        decimal: The decimal mark, "." or ",".
        separator: The character between the cells of a text file.
        encoding: A text file's encoding.
        sheet: The name of a workbook's sheet.

    Raises:
        DataError: The data is unreadable, ambiguous or past a limit.
        ConfigError: An option has a value that it does not take.
    """
    request = Request(
        time=_names(time),
        id=_names(id),
        target=_names(target),
        freq=parse_frequency(freq),
        missing=_names(missing),
        duplicates=duplicates,
        zero_gaps=zero_gaps,
        dayfirst=dayfirst,
        date_format=date_format,
        timezone=timezone,
        decimal=decimal,
        separator=separator,
        encoding=encoding,
        sheet=sheet,
    )
    if isinstance(source, Panel):
        if replace(request, freq=None) != Request() or request.freq not in (None, source.freq):
            raise ConfigError("A Panel is already read; give reading options to `raytai.read`.")
        return source if description is None else replace(source, description=description)
    opened = open_source(source, request)
    panel = opened if isinstance(opened, Panel) else arrange(opened, request)
    if panel.freq is None and request.freq is not None:
        origins = Panel.from_arrays([[]], freq=request.freq).origins.repeat(len(panel))
        panel = replace(panel, origins=origins, freq=request.freq)
    if zero_gaps:
        panel = fill_with_zeros(panel, request)
    _note_missing(panel, request)
    return replace(panel, description=description, notes=tuple(request.notes))


def _names(given: Any) -> tuple[str, ...]:
    if given is None:
        return ()
    return tuple(map(str, given if np.iterable(given) and not isinstance(given, str) else [given]))


def _note_missing(panel: Panel, request: Request) -> None:
    missing = np.isnan(panel.values)
    if missing.all():
        raise DataError("There is no data: every value is missing.")
    if missing.any() or not panel.lengths.all():
        request.note(f"{missing.sum():,} of {len(missing):,} values are missing.")
        empty = (panel.lengths == 0) | np.logical_and.reduceat(
            np.append(missing, True), panel.offsets[:-1]
        )
        if empty.any():
            request.note(f"No values at all, so no forecast: {listing(panel.ids[empty])}.")
        if (blank := ~empty & missing[panel.offsets[1:] - 1]).any():
            request.note(
                f"Forecasts start after the missing values that end {listing(panel.ids[blank])}."
            )
    if len(panel) > 1 and panel.real_stamps:
        ends = panel.stamps(np.array([-1]))
        if (early := ends < ends.max()).any():
            request.note(
                f"{early.sum():,} series end before {ends.max()}; forecasts follow each one's end."
            )
