"""What a frequency implies: its seasons, and the stamp that lies some steps from another."""

import functools
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas import offsets
from pandas.tseries.frequencies import to_offset

from raytai.errors import ConfigError

# Offset objects, since aliases differ between pandas versions. None means plain integer steps.
# A "start" frequency (MS, QS, YS) keeps its origin's day of the month, so it covers mid-month too.
type Frequency = pd.offsets.BaseOffset | None

_HOUR, _DAY, _WEEK, _YEAR = 3600, 86_400, 7 * 86_400, 365.2425 * 86_400
DAY = _DAY * 10**6  # Stamps are counted in microseconds, which reach past the year 2262.


class MonthRule(NamedTuple):
    months: int
    end: bool
    business: bool


_MONTH_RULES = {
    getattr(offsets, f"{'B' * business}{span}{'End' if end else 'Begin'}"): MonthRule(
        months, end, business
    )
    for span, months in (("Month", 1), ("Quarter", 3), ("Year", 12))
    for end in (False, True)
    for business in (False, True)
}
# Spellings that some version of pandas, or a person, would use.
_ALIASES = {
    old: new
    for new, olds in {
        "s": "S second seconds",
        "min": "T minute minutes minutely",
        "h": "H hour hours hourly",
        "D": "d day days daily",
        "B": "b business",
        "W": "w week weeks weekly",
        "ME": "M",
        "MS": "month months monthly",
        "QE": "Q",
        "QS": "quarter quarters quarterly",
        "YE": "Y A",
        "YS": "AS year years yearly annual",
        "BME": "BM",
        "BQE": "BQ",
    }.items()
    for old in olds.split()
}


def parse_frequency(freq: Any) -> Frequency:
    """The offset for a pandas alias, old or new, a word such as "weekly", or a Timedelta."""
    if freq is None:
        return None
    try:
        if isinstance(freq, str):
            offset = to_offset(re.sub("[A-Za-z]+", lambda m: _ALIASES.get(m[0], m[0]), freq))
        else:
            offset = to_offset(freq)
    except (ValueError, TypeError):
        offset = None
    if offset is None or offset.n < 1 or isinstance(offset, offsets.Nano):
        raise ConfigError(f"Unknown frequency {freq!r}; use one such as 15min, h, D, B, W or MS.")
    return offset


def month_rule(freq: Frequency) -> MonthRule | None:
    """How a monthly, quarterly or yearly frequency steps; None for any other."""
    rule = _MONTH_RULES.get(type(freq))
    return None if freq is None or rule is None else rule._replace(months=rule.months * freq.n)


def month_frequency(rule: MonthRule, month: int) -> pd.offsets.BaseOffset:
    """The frequency that follows `rule` and has stamps in `month` (1 to 12)."""
    unit = next(unit for unit in (12, 3, 1) if rule.months % unit == 0)
    kind = next(kind for kind, own in _MONTH_RULES.items() if own == rule._replace(months=unit))
    quarter = {"startingMonth": (month - 1) % 3 + (10 if rule.end else 1)}
    return kind(rule.months // unit, **{12: {"month": month}, 3: quarter, 1: {}}[unit])


def whole_days(freq: Frequency) -> int:
    """Calendar days in a daily or weekly step, which keeps the local time of day; otherwise 0."""
    if isinstance(freq, offsets.Week):
        return 7 * freq.n
    return freq.n if isinstance(freq, offsets.Day) else 0


def business_calendar(freq: Frequency) -> np.busdaycalendar | None:
    """The working days of a business-daily frequency; None for any other."""
    if isinstance(freq, offsets.CustomBusinessDay):
        return freq.calendar
    return np.busdaycalendar() if isinstance(freq, offsets.BusinessDay) else None


@functools.cache
def step_seconds(freq: Frequency) -> float:
    """The mean length of a step. Steps without a frequency count as years: they have no season."""
    if freq is None:
        return _YEAR
    if rule := month_rule(freq):
        return rule.months * _YEAR / 12
    if whole_days(freq):
        return float(whole_days(freq) * _DAY)
    if isinstance(freq, offsets.Tick):
        return freq.nanos / 1e9
    stamps = pd.date_range("1904-01-04", periods=121 if freq.n < 3 else 21, freq=freq)
    return (stamps[-1] - stamps[0]).total_seconds() / (len(stamps) - 1)


@functools.cache
def cycles(freq: Frequency) -> tuple[int, ...]:
    """Up to two natural cycles in steps, shortest first: (24, 168) for hourly data."""
    step = step_seconds(freq)
    spans = (_HOUR, _DAY) if step < 60 else (_DAY, _WEEK, 52 * _WEEK)
    lengths = (round(span / step) for span in spans)
    return tuple(length for length in lengths if length > 1)[:2]


def season_length(freq: Frequency) -> int:
    """The shortest cycle in steps, or 1 where there is none."""
    return next(iter(cycles(freq)), 1)


def local_time(stamps: pd.DatetimeIndex) -> np.ndarray:
    """What the wall clock shows, in microseconds since 1970."""
    return stamps.as_unit("us").tz_localize(None).asi8


def from_local_time(local: np.ndarray, zone: Any = None) -> pd.DatetimeIndex:
    """The inverse of `local_time`. A time that the clocks skip or repeat takes the first match."""
    stamps = pd.DatetimeIndex(local.view("M8[us]"), copy=False)
    if zone is None:
        return stamps
    summer = np.ones(len(stamps), dtype=bool)
    return stamps.tz_localize(zone, ambiguous=summer, nonexistent="shift_forward")


def from_instants(instants: np.ndarray, zone: Any) -> pd.DatetimeIndex:
    stamps = from_local_time(instants)
    return stamps if zone is None else stamps.tz_localize("UTC").tz_convert(zone)


def shift(origins: pd.Index, steps: np.ndarray, freq: Frequency) -> pd.Index:
    """Move each origin by its own number of steps.

    Steps under a day are elapsed time. Longer ones follow the calendar and keep the local time.
    """
    steps = np.asarray(steps, dtype=np.int64)
    if freq is None:
        return origins + steps
    if isinstance(freq, offsets.Tick) and not whole_days(freq):
        return from_instants(origins.as_unit("us").asi8 + steps * (freq.nanos // 1000), origins.tz)
    local = local_time(origins)
    if whole_days(freq):
        return from_local_time(local + steps * (whole_days(freq) * DAY), origins.tz)
    days, clock = np.divmod(local, DAY)
    if rule := month_rule(freq):
        days = _add_months(days, steps, rule)
    elif (calendar := business_calendar(freq)) is not None:
        days = np.busday_offset(days.view("M8[D]"), steps * freq.n, "forward", busdaycal=calendar)
    else:
        return from_local_time(_shift_by_pandas(local, steps, freq), origins.tz)
    return from_local_time(days.view(np.int64) * DAY + clock, origins.tz)


def _add_months(days: np.ndarray, steps: np.ndarray, rule: MonthRule) -> np.ndarray:
    # Calendar arithmetic is slow, so it is done once for each distinct origin and month.
    at, origins = pd.factorize(days)
    own = origins.view("M8[D]").astype("M8[M]")
    day = (origins - own.astype("M8[D]").view(np.int64))[at]
    at, months = pd.factorize(own.view(np.int64)[at] + steps * rule.months)
    first = months.view("M8[M]").astype("M8[D]")
    last = (months + 1).view("M8[M]").astype("M8[D]") - np.timedelta64(1, "D")
    if rule.business:
        first, last = np.busday_offset(first, 0, "forward"), np.busday_offset(last, 0, "backward")
    if rule.end or rule.business:
        return (last if rule.end else first)[at]
    return np.minimum(first.view(np.int64)[at] + day, last.view(np.int64)[at])


def _shift_by_pandas(local: np.ndarray, steps: np.ndarray, freq: Any) -> np.ndarray:
    """For rare frequencies, such as business hours: one addition per distinct origin and step."""
    at, pairs = pd.MultiIndex.from_arrays([from_local_time(local), steps]).factorize()
    # The last step goes forward, since going back lands on closing time and not on opening time.
    moved = [origin + (int(step) - 1) * freq + freq for origin, step in pairs]
    return local_time(pd.DatetimeIndex(moved))[at]
