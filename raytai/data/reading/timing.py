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
from raytai.data.reading.table import Table, is_text, peek
from raytai.errors import DataError

_PARTS = {
    fold(word): part
    for part, words in {
        "year": "year yr yyyy jahr annee an ano anno jaar ar rok год 年 년",
        "quarter": "quarter qtr quartal trimestre kwartaal",
        "month": "month mo mm monat mois mes mese maand manad miesiac месяц 月 월",
        "week": "week wk woche kw semaine semana settimana",
        "day": "day da dy dd tag jour dia giorno dag dzien день 日 일",
        "doy": "doy yday dayofyear day_of_year",
        "hour": "hour hr hh he hour_ending stunde heure hora ora uur час 時",
        "minute": "minute minuto minuut",
        "second": "second sekunde seconde segundo",
    }.items()
    for word in words.split()
}
_SECONDS = {"hour": 3600, "minute": 60, "second": 1}
_OF_DAY = re.compile(r"time|hhmm|uhrzeit|(.*[ _])?(period|interval)")  # Beside a date.
_DOTTED_MONTH = re.compile(r"(0?\d|1[012])\.(19|20)\d\d|(19|20)\d\d\.(0\d|1[012])")
_WEEK_NAME = re.compile(r"(iso|year)?[ _-]?(week|wk|kw|woche)")
_TIME_NAME = re.compile(
    r"ds|dt|t|step|(iso|year)[ _-]?week|period[eo]?|data|fecha|zeit|uhrzeit|tijd|"
    r"дата|время|日付|日期|时间|時間|"
    r"(.*[ _])?(date|datum|time|datetime|timestamp|epoch)([ _].*)?"
)


def calendar_part(name: str) -> str | None:
    """Which part of a date a column's name says that it holds."""
    return _PARTS.get(fold(name).replace(" ", "_"))


def part_held(table: Table, name: str) -> str | None:
    """As `calendar_part`, but a short name must be borne out: kW, HR and MO are often series."""
    part, column = calendar_part(name), table.columns[name]
    if part and len(name) == 2 and name.isascii() and column_kind(column) == "number":
        pattern = r"((19|20)?\d)?\d" if part == "year" else r"[0-5]?\d"
        return part if all(re.fullmatch(pattern, str(c).strip()) for c in peek(column)) else None
    return part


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
    parts = {part_held(table, name): name for name in reversed(names) if kinds[name] != "date"}
    clocks = [name for name in names if kinds[name] == "clock"][:1]
    hours = clocks or [parts[part] for part in _SECONDS if part in parts and "hour" in parts]
    numeric = [name for name in names if kinds[name] == "number"]
    if exact := [name for name in names if name.lower() == "ds"]:
        return _with_clock(table, exact[0], clocks, [])
    if dates := [name for name in names if kinds[name] == "date"]:
        return _with_clock(table, _choose_date(table, dates, kinds), hours, numeric)
    if "year" in parts:
        for finer in (("month", "day"), ("doy",), ("week",), ("month",), ("quarter",), ()):
            if all(part in parts for part in finer):
                found = [parts[part] for part in ("year", *finer)]
                return found + hours if {"day", "doy"} & set(finer) else found
    named = [n for n in names if (_is_time_name(n) or part_held(table, n)) and n not in clocks]
    if len(numeric) + len(table.find(request.target, "target")) > 1:
        for name in sorted(numeric, key=lambda name: name not in named):
            if _holds_dates(table, name, request):
                return _with_clock(table, name, hours, numeric)
    return named[:1] if len(kinds) > 1 else []


def read_time(table: Table, names: list[str], request: Request) -> pd.Index:
    """Each row's stamp, or its step as a float; missing where the cells give none."""
    day, rest = names[0], names[1:]
    column = table.columns[day]
    if rest and (calendar_part(day) == "year" or not _is_clock(table, rest[0])):
        usual = zip(rest, ("month", "day", *_SECONDS), strict=False)
        parts = {name: calendar_part(name) or part for name, part in usual}
        text = column.cast(pa.string())
        rest = [name for name in parts if parts[name] in _SECONDS]
        for name in (name for name in parts if parts[name] not in (*_SECONDS, "doy")):
            joint = {"quarter": " q ", "week": " w "}.get(parts[name], "-")
            text = pc.binary_join_element_wise(text, table.columns[name].cast(pa.string()), joint)
        stamps = parse_dates(text, request)
        for name in (name for name in parts if parts[name] == "doy"):
            stamps += _elapsed(Numbers(table, request).parse(name)[0] - 1, 86_400)
    else:
        stamps = _read_column(table, day, request)
    if rest and not isinstance(stamps, pd.DatetimeIndex):
        raise DataError(f"Column {day!r} holds no dates; name the date first in {option('time')}.")
    for name, part in zip(rest, _SECONDS, strict=False):
        if column_kind(table.columns[name]) == "number":
            counts, _ = Numbers(table, request).parse(name)
            stamps += _elapsed(_in_hours(counts) if part == "hour" else counts, _SECONDS[part])
        else:
            stamps += parse_clocks(table.columns[name])
    return stamps


def _elapsed(counts: np.ndarray, seconds: int) -> pd.TimedeltaIndex:
    return pd.to_timedelta(np.round(counts * seconds), unit="s").as_unit("us")


def _in_hours(counts: np.ndarray) -> np.ndarray:
    """Times of day given as hours, as numbered half or quarter hours, or as 1330 or 133000."""
    most, least = np.fmax.reduce(counts), np.fmin.reduce(counts)
    if most <= 25:
        return counts
    if most <= 100:
        return (counts - min(least, 1)) / (2 if most <= 50 else 4)
    hours, rest = np.divmod(counts * (100 if most <= 2400 else 1), 10_000)
    return hours + rest // 100 / 60 + rest % 100 / 3600


def _read_column(table: Table, name: str, request: Request) -> pd.Index:
    column = table.columns[name]
    if pa.types.is_timestamp(column.type):
        zone = column[:0].to_pandas().dt.tz
        return from_instants(column.to_numpy().view(np.int64), zone)
    steps = request.date_format == "steps"
    if not request.date_format and _WEEK_NAME.fullmatch(fold(name)):
        weeks = (column.cast(pa.string()), r"^((?:19|20)\d\d)[./-]?(\d\d?)$", r"\1w\2")
        column = pc.replace_substring_regex(*weeks)
    if not steps and (
        request.date_format or _dotted_months(column) or column_kind(column) != "number"
    ):
        return parse_dates(column.cast(pa.string()), request)
    numbers, _ = Numbers(table, replace(request, notes=[])).parse(name)
    if not steps and (found := dates_from_numbers(numbers)):
        request.note(
            f"The numbers in {name!r} are {found[1]}; {option('date_format', 'steps')} would "
            "count them as steps."
        )
        return found[0]
    # Counted as steps, such numbers would leave a false gap at the end of each month.
    if not steps and np.fmin.reduce(numbers) > 10_000 and fold(name) not in ("t", "step"):
        raise DataError(
            f"{table.cell(name, 0)}. If that is a date, give its {option('date_format')}, such as "
            f"%d%m%Y; if a count, pass {option('date_format', 'steps')}."
        )
    return pd.Index(
        np.where((numbers == np.round(numbers)) & (abs(numbers) < 2**53), numbers, np.nan)
    )


def _is_time_name(name: str) -> bool:
    return name != "T" and bool(_TIME_NAME.fullmatch(fold(name)))  # T is a temperature.


def _dotted_months(column: pa.ChunkedArray) -> bool:
    """Whether cells such as 11.2023 are months, though each could be a number."""
    return is_text(column) and all(map(_DOTTED_MONTH.fullmatch, peek(column) or [""]))


def _is_clock(table: Table, name: str) -> bool:
    named = calendar_part(name) == "hour" or _OF_DAY.fullmatch(fold(name))
    return bool(named) or column_kind(table.columns[name]) == "clock"


def _holds_dates(table: Table, name: str, request: Request) -> bool:
    """Whether numbers spell dates, and either their name or their even steps say that they are."""
    if _dotted_months(table.columns[name]):
        return True
    head = replace(table, columns={name: table.columns[name][:2000]})
    numbers, _ = Numbers(head, replace(request, decimal=request.decimal or ".", notes=[])).parse(
        name
    )
    numbers = numbers[np.isfinite(numbers)]
    found = dates_from_numbers(numbers)
    if found is None or _is_time_name(name) or part_held(table, name):
        return found is not None
    steps = np.diff(found[0].dropna().asi8)
    steps = steps[steps != 0]
    return len(steps) > 1 and np.isclose(steps, np.median(steps), rtol=0.11).mean() > 0.7


def _choose_date(table: Table, names: list[str], kinds: dict[str, Kind]) -> str:
    """The finest of several date columns, if the others only restate or group it."""
    if len(names) == 1:
        return names[0]
    counts = {name: pc.count_distinct(table.columns[name]).as_py() for name in names}
    order = "".join(kind[0] for kind in kinds.values() if kind in ("date", "number"))
    same = all(table.columns[name].equals(table.columns[names[0]]) for name in names)
    if re.fullmatch("(dn+){2,}", order) and not same and 3 * min(counts.values()) > len(table):
        raise DataError(
            f"Tables stand side by side, each with its own dates ({listing(names)}). Choose one "
            f"with {option('time')} and {option('target')}."
        )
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


def _divides_days(table: Table, day: str, name: str) -> bool:
    """Whether a column of numbers runs through the same values on each day, as a clock does."""
    pairs = pa.table([table.columns[day], table.columns[name]], ["day", "time"])
    days, times = (pc.count_distinct(column).as_py() for column in pairs.columns)
    return times >= 12 and 2 * len(pairs.group_by(["day", "time"]).aggregate([])) > days * times


def _with_clock(table: Table, day: str, clock: list[str], numeric: list[str]) -> list[str]:
    """Join a time of day to dates that have none and need one."""
    column = table.columns[day]
    coded = [name for name in numeric if _OF_DAY.fullmatch(fold(name))]
    clock = clock or [name for name in coded if _divides_days(table, day, name)][:1]
    if not clock or pc.count_distinct(column).as_py() > 0.9 * len(column):
        return [day]
    cells = pc.unique(column)
    text = cells if is_text(column) else cells.cast(pa.string())
    timed = pc.match_substring_regex(text, r"[ T](0?[1-9]|[12]\d):\d\d")
    return [day] if pc.any(timed).as_py() else [day, *clock]
