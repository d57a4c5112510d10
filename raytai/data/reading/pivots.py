"""Tables laid out for the eye: time along both edges, and labels written once for a block."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raytai.data.reading.dates import fold, is_clock, month_number
from raytai.data.reading.header import Kind
from raytai.data.reading.ids import is_id_name
from raytai.data.reading.request import Request
from raytai.data.reading.table import Table, peek
from raytai.data.reading.timing import calendar_part, dated_columns
from raytai.errors import DataError

_HOUR = re.compile(r"(?i)(?:he?|hr|hour)[ _]?(\d\d?)")


def unfold(table: Table, kinds: dict[str, Kind], request: Request) -> Table | None:
    """The long form of years by months or quarters, or of days by times; None for other tables."""
    found = _across(table, kinds)
    if found is None:
        return None
    part, names = found
    edge, *others = (name for name in kinds if name not in names and kinds[name] != "empty")
    # Other numbers, such as a year's total, describe a whole row.
    labels = [edge, *(n for n in others if kinds[n] != "number" or _is_label(n))]
    rows, count = np.tile(np.arange(len(table)), len(names)), len(table)
    columns = [table.columns[name].take(rows) for name in labels]
    cells = [chunk for name in names for chunk in table.columns[name].cast(pa.string()).chunks]
    columns += [pa.array(np.repeat(_spell(part, names), count)), pa.chunked_array(cells)]
    if not any(kinds[name] == "date" or calendar_part(name) for name in labels):
        labels[0] = "month" if part == "year" else "year"
    long = Table.of([*labels, part, "y"], columns, 0)
    long = replace(table, columns=long.columns, labels=long.labels, rows=table.rows[rows])
    request.note(f"The columns {names[0]!r} to {names[-1]!r} give each value's {part}.")
    return long.keep(long.filled(list(long.columns)[-1:]))


def _spell(part: str, names: list[str]) -> list[str]:
    """Headings as cells of a time column."""
    if part == "hour":
        return [_HOUR.sub(r"\1", name) for name in names]
    if part == "time" and re.fullmatch("0?0:00(:00)?", names[-1]):  # The midnight that ends a day.
        return [*names[:-1], "24:00"]
    return names


def _check_calendar_year(months: list[str]) -> None:
    first, second = _month(months[0]) or 1, _month(months[1])
    if first != 1 and second == first % 12 + 1:
        raise DataError(
            f"The months start with {months[0]!r}, so each year label spans two calendar years. "
            "Save the table with one row for each date."
        )


def _is_label(name: str) -> bool:
    return is_id_name(name) or calendar_part(name) is not None


def _across(table: Table, kinds: dict[str, Kind]) -> tuple[str, list[str]] | None:
    """The part of the time that runs along the header, and its columns."""
    first = next((name for name in kinds if kinds[name] != "empty"), None)
    edge = [str(cell).strip() for cell in peek(table.columns[first])] if first else []
    if "date" in kinds.values():
        clocks = [name for name in kinds if is_clock(name)]
        hours = [name for name in kinds if _HOUR.fullmatch(name)]
        if len(hours) == 24:
            return "hour", hours
        return ("time", clocks) if len(clocks) >= 12 else None
    if len({_month(cell) for cell in edge} - {None}) == 12:
        years = [name for name in dated_columns(table, kinds) if len(name) == 4]
        if years:
            _check_calendar_year([cell for cell in edge if _month(cell)])
            return "year", years
    yearly = 2 * sum(bool(re.fullmatch(r"[12]\d{3}", cell)) for cell in edge) > len(edge)
    yearly = yearly and not re.match("(?i)jan|q", str(first))  # Not values that look like years.
    if not yearly and "year" not in map(calendar_part, kinds):
        return None
    if len(months := [name for name in kinds if _month(name)]) == 12:
        _check_calendar_year(months)
        return "month", months
    quarters = [name for name in kinds if re.fullmatch("(?i)q(tr)? ?[1-4]", name)]
    return ("quarter", quarters) if len(quarters) == 4 else None


def _month(text: str) -> int | None:
    return month_number(fold(text).rstrip("."))


def numbered_columns(table: Table, kinds: dict[str, Kind]) -> list[str]:
    """Columns that are steps: d_1, d_2 and so on after the series' names, or one bare row."""
    if len(table) == 1 and {*kinds.values()} == {"number"} and not any(table.labels.values()):
        return list(kinds)
    last = re.fullmatch(r"(?i)((?:[dtvwm]|day|week|month|period)?[ _]?)(\d+)", list(kinds)[-1])
    if not last or "text" not in kinds.values():
        return []
    names = [name for name in kinds if kinds[name] != "text" and name.startswith(last[1])]
    run = [f"{last[1]}{int(last[2]) - back}" for back in reversed(range(len(names)))]
    return names if len(names) >= 8 and names == run else []


def fill_labels_down(table: Table, kinds: dict[str, Kind], request: Request) -> Table:
    """Repeat a leading column's labels where most are blank, as under merged cells."""
    for name, column in list(table.columns.items())[:-1]:
        label = kinds[name] in ("text", "date") or calendar_part(name)
        if not (table.from_text and label and 2 * column.null_count >= len(table)):
            break
        used = table.filled(table.columns)
        if column[0].is_valid and 2 * table.filled([name]).sum() <= used.sum():
            filled = pc.if_else(pa.array(used), pc.fill_null_forward(column), column)
            table = replace(table, columns=table.columns | {name: filled})
            request.note(f"Blank cells of {name!r} repeat the one above.")
    return table
