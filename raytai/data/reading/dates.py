"""Dates as people and programs spell them."""

import contextlib
import functools
import re
import unicodedata
from datetime import date, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raytai.data.frequencies import DAY, from_instants, from_local_time
from raytai.data.reading.request import Request, option
from raytai.data.reading.table import PADDING, convert, distinct, mask, trim
from raytai.errors import ConfigError, DataError

_CLOCK = (
    r"(?P<hour>[01]?\d|2[0-4])[:.h-](?P<minute>[0-5]\d)(?:[:.-](?P<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
)
_DAY = r"\d{1,4}[./-]\d\d?[./-]\d{2,4}"
# Rewrites, in order, into a day and then a clock. Python and RE2 read them alike.
_RESPELLINGS = (
    ("\u2013", "-"),
    (r" ?[(\[][^)\]]*[)\]]", ""),  # A weekday or a zone's name.
    (rf"^({_DAY}[ t\d:]*?)(?: ?[/\-~] ?| to ){_DAY}[ t\d:]*$", r"\1"),  # A span is its start.
    (r"^((?:.* )?\d\d?:\d\d) - \d\d?:\d\d$", r"\1"),
    (r"^(\d\d?:\d\d)-\d\d?:\d\d$", r"\1"),  # After a day, this would be an offset.
    (r"^(\d{8})[t :_]?(\d\d)(\d\d)(\d\d)(z|[+-].*)?$", r"\1 \2:\3:\4\5"),
    (r"^(\d{8})[t :_]?(\d\d)(\d\d)(z|[+-].*)?$", r"\1 \2:\3\4"),
    (r"^(\d{8})[t :_]?(\d\d)$", r"\1 \2:00"),
    (r"^(\w+ \w+ \d+) (\d\d:\d\d:\d\d(?: [a-z]+)?) (\d{4})$", r"\1 \3 \2"),  # C's ctime.
    (r"^(\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?),? (.*\d{4}.*)$", r"\2 \1"),
    (r"(\d{4}):(\d\d:)| at (\d)", r"\1 \2\3"),
    (r"(\d)[時时](\d\d)分$", r"\1:\2"),
    (r"(^| )(\d\d?)(?: ?([ap]m)|h)$", r"\1\2:00\3"),
    (r"(:\d\d),(\d)", r"\1.\2"),
)
_ZONE = r" ?(?P<zone>[a-z]{1,4})? ?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?"
_STAMP = rf"^(?P<day>.*?)(?:[ t_,]+{_CLOCK}{_ZONE})?$"
_MONTHS = (
    "january januar janner janvier enero gennaio janeiro januari январь января",
    "february februar fevrier febrero febbraio fevereiro februari февраль февраля",
    "march marz mrz mars marzo marco maart mrt марта",
    "april avril abril aprile апрель апреля",
    "may mai mayo maggio maio mei maj маи мая",
    "june juni juin junio giugno junho июнь июня",
    "july juli juillet julio luglio julho июль июля",
    "august aout agosto augustus augusti августа",
    "september septembre septiembre settembre setembro сентябрь сентября",
    "october oktober octobre octubre ottobre outubro октябрь октября",
    "november novembre noviembre novembro ноябрь ноября",
    "december dezember decembre diciembre dicembre dezembro декабрь декабря",
)
_EPOCH = date(1970, 1, 1).toordinal()
_NOT_A_TIME = np.iinfo(np.int64).min


def fold(text: str) -> str:
    """Lower case without accents."""
    letters = unicodedata.normalize("NFKD", text.strip().lower())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


_FILLERS = frozenset(fold("st nd rd th of de del er m fy \u0433 年 月 日 년 월 일").split())


def is_date(text: str) -> bool:
    """Whether some reading of the text is a date. A bare year is one."""
    match = len(text) < 80 and re.match(_STAMP, _respell(text))
    return bool(match and (any(_readings(match["day"])) or _fiscal_year(match["day"])))


def is_clock(text: str) -> bool:
    return len(text) < 80 and bool(re.fullmatch(_CLOCK, _respell(text)))


def parse_dates(column: pa.ChunkedArray, request: Request) -> pd.DatetimeIndex:
    """Stamps from text, NaT where a cell is no date."""
    if request.date_format is None and (stamps := _parse_iso(column)) is not None:
        return stamps
    at, cells = distinct(column)
    cells = trim(cells.fill_null(""))
    if request.date_format is not None:
        return _parse_format(cells, request.date_format)[at]
    parts = pc.extract_regex(_respell_all(cells), _STAMP)
    day_at, spellings = distinct(pa.chunked_array([parts.field("day")]))
    days = _unswap(_parse_days(spellings.to_pylist(), request), request)[day_at]
    known = days > 0
    local = np.where(known, (days - _EPOCH) * DAY + _clock(parts), _NOT_A_TIME)
    return _with_offsets(local, known, parts, request)[at]


def parse_clocks(column: pa.ChunkedArray) -> pd.TimedeltaIndex:
    """Times of day from text, NaT where a cell is none."""
    at, cells = distinct(column)
    parts = pc.extract_regex(_respell_all(trim(cells)), f"^{_CLOCK}$")
    clock = np.where(mask(parts.is_valid()), _clock(parts), _NOT_A_TIME)
    return pd.TimedeltaIndex(clock.view("m8[us]"))[at]


def dates_from_numbers(numbers: np.ndarray) -> tuple[pd.DatetimeIndex, str] | None:
    """The dates that numbers stand for and the name of their code; None if they are no dates."""
    at, values = pd.factorize(numbers)
    if not len(values):
        return None
    typical = np.median(values)
    if (local := _compact_dates(values, typical)) is not None:
        code = "calendar dates"
    elif values.min() > 15_000 and values.max() < 80_000:
        seconds = np.round((values - 25_569) * 86_400)  # Day 25,569 is 1970-01-01.
        local, code = seconds.astype(np.int64) * 10**6, "spreadsheet serial dates"
    else:
        scales = [scale for scale in (1, 1e3, 1e6, 1e9) if 1e8 < typical / scale < 1e10]
        if not scales or np.abs(values).max() / scales[0] > 1e11:
            return None
        local, code = np.round(values / scales[0] * 1e6).astype(np.int64), "Unix time"
    local = np.append(local, _NOT_A_TIME)[at]
    return from_instants(local, "UTC" if code == "Unix time" else None), code


def _compact_dates(values: np.ndarray, typical: float) -> np.ndarray | None:
    """Local times, if nearly all numbers spell 2024, 202401 and so on up to 20240131235900."""
    yearly = np.mean((values >= 1500) & (values <= 2200)) >= 0.9
    if not (yearly or any(18 < typical / 10**digits < 22 for digits in (4, 6, 8, 10, 12))):
        return None
    text = pa.array(values).cast(pa.int64(), safe=False).cast(pa.string())
    if np.mean([is_date(cell) for cell in text[:: len(text) // 50 + 1].to_pylist()]) < 0.6:
        return None  # Unix time has as many digits.
    local = parse_dates(pa.chunked_array([text]), Request()).asi8
    local = np.where(values % 1 == 0, local, _NOT_A_TIME)
    return local if np.mean(local == _NOT_A_TIME) <= 0.1 else None


def _respell(text: str) -> str:
    text = " ".join(text.strip(PADDING).lower().split())
    for pattern, replacement in _RESPELLINGS:
        text = re.sub(pattern, replacement, text)
    return text


def _respell_all(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_lower(pc.replace_substring_regex(cells, r"[\s\pZ]+", " "))
    # A column has few shapes, and most rewrites apply to none of them.
    shapes = pc.unique(pc.replace_substring_regex(cells, r"\d", "0"))
    for pattern, replacement in _RESPELLINGS:
        if pc.any(pc.match_substring_regex(shapes, pattern)).as_py():
            shapes = pc.replace_substring_regex(shapes, pattern, replacement)
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _parse_iso(column: pa.ChunkedArray) -> pd.DatetimeIndex | None:
    """The fast path: ISO 8601 throughout, with one offset or none."""
    first = column[0].as_py() or ""
    offset = re.search(r"(?<=:\d\d)(?:\.\d+)?(Z|[+-]\d\d:?\d\d)$", first)
    if offset and not pc.all(pc.ends_with(column, offset[1])).as_py():
        return None
    try:
        stamps = convert(column, pa.timestamp("us", "UTC" if offset else None), "M8[us]")
    except pa.ArrowInvalid:
        return None
    return from_instants(stamps.view(np.int64), offset and pd.Timestamp(first).tz)


def _parse_format(cells: pa.Array, pattern: str) -> pd.DatetimeIndex:
    try:
        text = cells.to_numpy(zero_copy_only=False)
        stamps = pd.to_datetime(text, format=pattern, errors="coerce", utc="%z" in pattern)
    except (ValueError, re.error) as error:
        raise ConfigError(f"{error}; {option('date_format')} takes one like %d/%m/%Y.") from error
    return stamps.as_unit("us")


def _number(parts: pa.StructArray, name: str) -> np.ndarray:
    digits = pc.utf8_lpad(parts.field(name).fill_null(""), 1, "0")
    return np.asarray(digits.cast(pa.float64()))


def _clock(parts: pa.StructArray) -> np.ndarray:
    hour, half = _number(parts, "hour"), parts.field("half")
    hour = np.where(mask(pc.equal(half, "")), hour, hour % 12 + 12 * mask(pc.equal(half, "p")))
    seconds = hour * 3600 + _number(parts, "minute") * 60 + _number(parts, "second")
    return np.round(seconds * 1e6).astype(np.int64)


def _with_offsets(
    local: np.ndarray, known: np.ndarray, parts: pa.StructArray, request: Request
) -> pd.DatetimeIndex:
    signed = mask(pc.not_equal(parts.field("sign"), ""))
    placed = known & (signed | mask(pc.is_in(parts.field("zone"), pa.array(["z", "utc", "gmt"]))))
    if not placed.any() or (not signed.any() and (placed != known).any()):
        return from_local_time(local)
    minutes = (_number(parts, "hours") * 60 + _number(parts, "minutes")).astype(np.int64)
    minutes[mask(pc.equal(parts.field("sign"), "-"))] *= -1
    placed &= np.abs(minutes) < 24 * 60
    instants = np.where(placed, local - minutes * 60_000_000, _NOT_A_TIME)
    zone = timezone(timedelta(minutes=int(minutes[instants.argmax()]) if placed.any() else 0))
    if len(np.unique(minutes[placed])) > 1 and request.timezone is None:
        daily = np.ptp(local[placed] % DAY) == 0
        request.note(
            f"The UTC offset changes, so times are kept {'as local' if daily else f'in {zone}'}; "
            f"name the zone with {option('timezone')}."
        )
        if daily:
            return from_local_time(local)
    return from_instants(instants, zone)


def _parse_days(spellings: list[str], request: Request) -> np.ndarray:
    """Ordinal days, or 0, with one order of day, month and year for the whole column."""
    years = [_fiscal_year(text) for text in spellings]
    if np.count_nonzero(years) > max(1, len(years) / 2):
        return np.array(years)
    orders = np.array([_readings(text) for text in spellings]).T
    differing = np.flatnonzero((orders != orders[0]).any(0))
    if not len(differing):
        _check_years(spellings, orders[0])
        return orders[0]
    example = spellings[differing[0]]
    if request.dayfirst is not None:
        return orders[0 if request.dayfirst else 1]
    counts = (orders > 0).sum(1)
    fitting = [order for order in range(3) if counts[order] == counts.max()]
    if "." in example and 0 in fitting:  # No country writes month.day.year.
        fitting = [order for order in fitting if order != 1]
    spans = [np.ptp(days[days > 0]) if days.any() else 0 for days in orders]
    if 2 in fitting[1:] and spans[2] > spans[fitting[0]]:  # 08.01.24 to 27.01.24 are not years.
        fitting.remove(2)
    fitting.sort(key=lambda order: _unevenness(orders[order]))
    best = orders[fitting[0]]
    rivals = [_unevenness(orders[o]) for o in fitting[1:] if (orders[o] != best).any()]
    if rivals and not (_unevenness(best) < 5 and min(rivals) > 20):
        raise DataError(
            f"Dates such as {example!r} can be read in more than one order. Pass dayfirst=True "
            f"(--dayfirst) or dayfirst=False (--monthfirst), or give {option('date_format')}."
        )
    request.note(f"Dates such as {example!r} are {('day', 'month', 'year')[fitting[0]]} first.")
    return best


def _fiscal_year(text: str) -> int:
    """The first day of the first year in 2001/02 or 2001-2002, or 0."""
    match = re.fullmatch(r"(?:fy ?)?(\d{4})[/-](?:\d\d)?(\d\d)", text)
    return _day(match[1], 1, 1) if match and (int(match[1]) + 1) % 100 == int(match[2]) else 0


def _unswap(days: np.ndarray, request: Request) -> np.ndarray:
    """A spreadsheet set to another country swaps day and month wherever the day is up to 12."""
    if _unevenness(days) < 12:
        return days
    dates = [date.fromordinal(day or 1) for day in days.tolist()]
    swapped = np.array([_day(str(d.year), d.day, d.month) for d in dates])
    mended = np.where(swapped > 0, swapped, days)
    if _unevenness(mended) >= 5 or (swapped > 0).sum() in (0, np.count_nonzero(days)):
        return days
    request.note("Swapped day and month back in dates up to the 12th, which lay far from the rest.")
    return mended


def _unevenness(days: np.ndarray) -> float:
    gaps = np.diff(np.unique(days[days > 0]))
    return float(gaps.max() / gaps.min()) if len(gaps) else 1.0


def _check_years(spellings: list[str], days: np.ndarray) -> None:
    """`Jan-05` is January 2005 only if the months, and not the numbers, change from row to row."""
    short = np.array(
        [re.findall(r"\d+", text) == re.findall(r"\b\d\d\b", text)[:1] for text in spellings]
    )
    short &= days > 0
    if short.sum() > 2 and np.median(np.abs(np.diff(days[short]))) > 360:
        raise DataError(
            f"Dates such as {spellings[short.argmax()]!r} seem to have no year. Add it, or give "
            f"{option('date_format')}."
        )


@functools.lru_cache(maxsize=256)
def month_number(word: str) -> int | None:
    found = [n for n, names in enumerate(_MONTHS, 1) if len(word) > 2 and f" {word}" in f" {names}"]
    return found[0] if len(found) == 1 else None


def _readings(text: str) -> tuple[int, int, int]:
    """The ordinal day, or 0, read day first, month first and year first."""
    tokens = re.findall(r"[0-9]+|[^\W0-9_]+", fold(text))
    numbers = [token for token in tokens if token[0] in "0123456789"]
    words = [token for token in tokens if token not in numbers and token not in _FILLERS]
    months = [month for month in map(month_number, words) if month]
    if len(numbers) + len(months) >= 3 and tokens[0] in words[:1] and len(words) > len(months[:1]):
        words = words[1:]  # The day of the week.
    month = month_number(words[0]) if len(words) == 1 else None
    if not words and len(numbers) == 1 and len(digits := numbers[0]) in (4, 6, 8):
        numbers = [digits[:4], digits[4:6] or "1", digits[6:] or "1"]
    if not words and len(numbers) == 3:
        a, b, c = numbers
        if len(a) != 4:
            return _day(c, b, a), _day(c, a, b), _day(a, b, c) if len(c) == 2 else 0
        day = _day(a, b, c)
    elif len(numbers) in (1, 2):
        year, other = sorted([*reversed(numbers), "1"], key=len, reverse=True)[:2]
        day = _day(year, month, other) if month else _period(year, other, words, len(numbers))
    else:
        day = 0
    return day, day, day


def _period(year: str, number: str, words: list[str], count: int) -> int:
    """The first day of a numbered month, quarter, half year or ISO week."""
    if count == 2 and len(number) <= 2:
        if words and set(words) <= {"q", "t", "qtr", "quarter"}:
            return _day(year, 3 * int(number) - 2, 1)
        if len(year) == 4 and words in (["h"], ["s"]):
            return _day(year, 6 * int(number) - 5, 1)
        if len(year) == 4 and not words:
            return _day(year, number, 1)
        if len(year) == 4 and set(words) <= {"w", "wk", "kw", "week"}:
            with contextlib.suppress(ValueError):
                return date.fromisocalendar(int(year), int(number), 1).toordinal()
    return 0


def _day(year: str, month: int | str, day: int | str) -> int:
    if len(year) not in (2, 4):
        return 0
    full = int(year)
    if len(year) == 2:  # The latest such year that is at most ten years ahead.
        full += (date.today().year + 10 - full) // 100 * 100
    try:
        return date(full, int(month), int(day)).toordinal()
    except (ValueError, OverflowError):
        return 0
