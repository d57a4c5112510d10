"""Where a table keeps its time: in one column, spread over several, or in its header."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raytai.data.frequencies import from_instants
from raytai.data.reading.dates import dates_from_numbers, fold, is_date, parse_clocks, parse_dates
from raytai.data.reading.header import Kind, cell_kind, column_kind
from raytai.data.reading.numbers import Numbers
from raytai.data.reading.request import Request, listing, option
from raytai.data.reading.table import Table, is_text
from raytai.errors import DataError

_PARTS = {
    fold(word): part
    for part, words in {
        "year": "year yr yyyy jahr annee an ano anno jaar ar rok год 年 년",
        "quarter": "quarter qtr quartal trimestre kwartaal",
        "month": "month mo mm monat mois mes mese maand manad miesiac месяц 月 월",
        "week": "week wk woche kw semaine semana settimana",
        "day": "day dy dd tag jour dia giorno dag dzien день 日 일",
        "hour": "hour hr hh stunde heure hora ora uur час 時",
        "minute": "minute minuto minuut",
        "second": "second sekunde seconde segundo",
    }.items()
    for word in words.split()
}
_SECONDS = {"hour": 3600, "minute": 60, "second": 1}
_TIME_NAME = re.compile(
    r"ds|dt|t|step|period[eo]?|data|fecha|zeit|uhrzeit|tijd|дата|время|日付|日期|时间|時間|"
    r"(.*[ _])?(date|datum|time|datetime|timestamp|epoch)([ _].*)?"
)


def calendar_part(name: str) -> str | None:
    """Which part of a date a column's name says that it holds."""
    return _PARTS.get(fold(name))


def has_dates(table: Table, request: Request) -> bool:
    kinds = {name: column_kind(column) for name, column in table.columns.items()}
    if "date" in kinds.values() or dated_columns(table, kinds):
        return True
    return any(_holds_dates(table, name, request) for name in kinds if kinds[name] == "number")


def dated_columns(table: Table, kinds: dict[str, Kind]) -> list[str]:
    """The columns whose names are dates, if that is how the table is laid out."""
    names = [name for name in table.columns if kinds[name] != "date" and is_date(name)]
    numbered = all(cell_kind(name) == "number" for name in names)
    if numbered and ("date" in kinds.values() or any(map(_is_time_name, kinds))):
        return []  # Series named 2001, 2002 and so on.
    if numbered and not all(re.match("1[6-9]|2[01]", name) for name in names):
        return []
    return names if len(names) > 1 else []


def find_time(table: Table, kinds: dict[str, Kind], request: Request) -> list[str]:
    """The columns that together give each row's time; none if the table has no time."""
    if request.time:
        return table.find(request.time, "time")
    taken = {*table.find(request.id, "id"), *table.find(request.target, "target")}
    names = [name for name in kinds if name not in taken and kinds[name] != "empty"]
    if exact := [name for name in names if name.lower() == "ds"]:
        return exact[:1]
    parts = {calendar_part(name): name for name in reversed(names) if kinds[name] != "date"}
    clocks = [name for name in names if kinds[name] == "clock"][:1]
    hours = clocks or [parts[part] for part in _SECONDS if part in parts and "hour" in parts]
    if dates := [name for name in names if kinds[name] == "date"]:
        return _with_clock(table, _choose_date(table, dates), hours)
    if "year" in parts:
        for finer in (("month", "day"), ("week",), ("month",), ("quarter",), ()):
            if all(part in parts for part in finer):
                found = [parts[part] for part in ("year", *finer)]
                return found + hours if "day" in finer else found
    numeric = [name for name in names if kinds[name] == "number"]
    named = [n for n in names if (_is_time_name(n) or calendar_part(n)) and n not in clocks]
    if len(numeric) + len(table.find(request.target, "target")) > 1:
        for name in sorted(numeric, key=lambda name: name not in named):
            if _holds_dates(table, name, request):
                return _with_clock(table, name, hours)
    return named[:1] if len(kinds) > 1 else []


def read_time(table: Table, names: list[str], request: Request) -> pd.Index:
    """Each row's stamp, or its step as a float; missing where the cells give none."""
    day, rest = names[0], names[1:]
    column = table.columns[day]
    if rest and (calendar_part(day) == "year" or not _is_clock(table, rest[0])):
        usual = zip(rest, ("month", "day", *_SECONDS), strict=False)
        parts = {name: calendar_part(name) or part for name, part in usual}
        text = column.cast(pa.string())
        for name in (name for name in parts if parts[name] not in _SECONDS):
            joint = {"quarter": " q ", "week": " w "}.get(parts[name], "-")
            text = pc.binary_join_element_wise(text, table.columns[name].cast(pa.string()), joint)
        stamps = parse_dates(text, request)
        rest = [name for name in parts if parts[name] in _SECONDS]
    else:
        stamps = _read_column(table, day, request)
    if rest and not isinstance(stamps, pd.DatetimeIndex):
        raise DataError(f"Column {day!r} holds no dates; name the date first in {option('time')}.")
    for name, part in zip(rest, _SECONDS, strict=False):
        if column_kind(table.columns[name]) == "number":
            counts, _ = Numbers(table, request).parse(name)
            stamps += pd.to_timedelta(counts * _SECONDS[part], unit="s").as_unit("us")
        else:
            stamps += parse_clocks(table.columns[name])
    return stamps


def _read_column(table: Table, name: str, request: Request) -> pd.Index:
    column = table.columns[name]
    if pa.types.is_timestamp(column.type):
        zone = column[:0].to_pandas().dt.tz
        return from_instants(column.to_numpy().view(np.int64), zone)
    steps = request.date_format == "steps"
    if not steps and (request.date_format or column_kind(column) != "number"):
        return parse_dates(column.cast(pa.string()), request)
    numbers, _ = Numbers(table, replace(request, notes=[])).parse(name)
    if not steps and (found := dates_from_numbers(numbers)):
        request.note(
            f"The numbers in {name!r} are {found[1]}; {option('date_format', 'steps')} would "
            "count them as steps."
        )
        return found[0]
    return pd.Index(
        np.where((numbers == np.round(numbers)) & (abs(numbers) < 2**53), numbers, np.nan)
    )


def _is_time_name(name: str) -> bool:
    return name != "T" and bool(_TIME_NAME.fullmatch(fold(name)))  # T is a temperature.


def _is_clock(table: Table, name: str) -> bool:
    return calendar_part(name) == "hour" or column_kind(table.columns[name]) == "clock"


def _holds_dates(table: Table, name: str, request: Request) -> bool:
    """Whether numbers spell dates, and either their name or their even steps say that they are."""
    head = replace(table, columns={name: table.columns[name][:2000]})
    numbers, _ = Numbers(head, replace(request, decimal=request.decimal or ".", notes=[])).parse(
        name
    )
    numbers = numbers[np.isfinite(numbers)]
    found = dates_from_numbers(numbers)
    if found is None or _is_time_name(name) or calendar_part(name):
        return found is not None
    steps = np.diff(found[0].dropna().asi8)
    steps = steps[steps != 0]
    return len(steps) > 1 and np.isclose(steps, np.median(steps), rtol=0.11).mean() > 0.7


def _choose_date(table: Table, names: list[str]) -> str:
    """The finest of several date columns, if the others only restate or group it."""
    if len(names) == 1:
        return names[0]
    counts = {name: pc.count_distinct(table.columns[name]).as_py() for name in names}
    finest = max(names, key=counts.__getitem__)
    combined = pa.table({name: table.columns[name] for name in names}).group_by(names).aggregate([])
    if len(combined) <= 1.01 * counts[finest] + 1:
        return next(name for name in names if counts[name] >= 0.99 * counts[finest])
    plain = [name for name in names if name.lower() in ("date", "time", "timestamp", "datetime")]
    if len(plain) != 1:
        raise DataError(
            f"Several columns hold dates ({listing(names)}); choose with {option('time')}."
        )
    return plain[0]


def _with_clock(table: Table, day: str, clock: list[str]) -> list[str]:
    """Join a time of day to dates that have none and need one."""
    column = table.columns[day]
    if not clock or pc.count_distinct(column).as_py() > 0.9 * len(column):
        return [day]
    cells = pc.unique(column)
    text = cells if is_text(column) else cells.cast(pa.string())
    timed = pc.match_substring_regex(text, r"[ T](0?[1-9]|[12]\d):\d\d")
    return [day] if pc.any(timed).as_py() else [day, *clock]
