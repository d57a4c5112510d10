"""The frequency of stamps, and the step at which each lies from its series' origin."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas import offsets
from pandas.tseries.frequencies import to_offset

from raytai.data.frequencies import (
    DAY,
    Frequency,
    MonthRule,
    business_calendar,
    from_instants,
    from_local_time,
    local_time,
    month_frequency,
    month_rule,
    step_seconds,
    whole_days,
)
from raytai.data.reading.request import MAX_POINTS, Request, check_size, option
from raytai.errors import DataError

_SLACK = 0.2  # How far, in steps, a stamp may lie from the grid and still be moved onto it.
_USUAL_STEPS = 10**6 * np.outer([1, 60], [1, 2, 5, 10, 15, 20, 30]).ravel()
_USUAL_STEPS = np.append(_USUAL_STEPS, DAY // 24 * np.array([1, 2, 3, 4, 6, 8, 12, 24, 168]))


class Steps(NamedTuple):
    freq: Frequency
    origins: pd.Index
    steps: np.ndarray


@dataclass(frozen=True)
class Stamps:
    """Stamps sorted by series and then by time; series `i` begins at `starts[i]`."""

    index: pd.Index
    starts: np.ndarray
    rows: Any  # What to call each stamp's row in a message.

    @cached_property
    def local(self) -> np.ndarray:
        return local_time(self.index)

    def spread(self, per_series: np.ndarray) -> np.ndarray:
        return np.repeat(per_series, np.diff(self.starts, append=len(self.index)))

    def since_start(self, counts: np.ndarray) -> np.ndarray:
        return counts - self.spread(counts[self.starts])

    def gaps(self, counts: np.ndarray) -> pd.Series:
        """How often each positive gap occurs within a series, shortest first."""
        gaps = np.diff(counts)
        gaps[self.starts[1:] - 1] = 0
        found = pd.Series(gaps, copy=False).value_counts(sort=False).sort_index()
        return found[found.index > 0]

    def describe(self, at: Any) -> str:
        return f"Row {self.rows[at]} ({self.index[at]})"


def count_steps(stamps: Stamps, request: Request) -> Steps:
    if not isinstance(stamps.index, pd.DatetimeIndex):
        return _integer_steps(stamps, request)
    freq = request.freq
    if freq is None:
        gaps = stamps.gaps(stamps.local)
        if gaps.empty:
            raise DataError(f"No series has two different times; give {option('freq')}.")
        if _median(gaps) >= 27 * DAY and (monthly := _month_steps(stamps, None, request)):
            return monthly
        freq = _weekday_frequency(stamps, gaps) or _half_month_frequency(stamps, gaps)
        if freq is None:
            freq, stamps = _fixed_frequency(stamps, gaps, request)
    if month_rule(freq) and (monthly := _month_steps(stamps, freq, request)):
        return monthly
    if whole_days(freq) or isinstance(freq, offsets.Tick):
        return _fixed_steps(stamps, freq, request)
    return _listed_steps(stamps, freq)


def even_steps(stamps: Stamps, request: Request) -> Steps | None:
    """Each series' first step, if all stamps are evenly spaced: then two of each tell it all."""
    index, starts = stamps.index, stamps.starts
    if not isinstance(index, pd.DatetimeIndex) or np.diff(starts, append=len(index)).min() < 2:
        return None
    step = index.asi8[1] - index.asi8[0]
    even = np.diff(index.asi8) == step
    even[starts[1:] - 1] = True
    if step not in _USUAL_STEPS or (index.tz and step >= DAY) or not even.all():
        return None
    if request.freq not in (None, to_offset(pd.Timedelta(step, "us"))):
        return None
    pairs = np.add.outer(starts, [0, 1]).ravel()
    heads = Stamps(index[pairs], np.arange(0, len(pairs), 2), stamps.rows[pairs])
    found = count_steps(heads, request)
    return found._replace(steps=found.steps[::2])


def _integer_steps(stamps: Stamps, request: Request) -> Steps:
    counts = stamps.index.to_numpy()
    stride = int(np.gcd.reduce(stamps.gaps(counts).index.to_numpy())) or 1
    if stride > 1:
        request.note(f"Time advances by {stride}, so it was divided by {stride}.")
    origins = pd.Index(counts[stamps.starts] // stride)
    return Steps(None, origins, stamps.since_start(counts) // stride)


def _median(gaps: pd.Series) -> int:
    return int(gaps.index[np.searchsorted(gaps.cumsum(), gaps.sum() / 2)])


def _exact_step(gaps: pd.Series) -> int:
    """The shortest gap, if it divides all others and is no stray among them; otherwise 0."""
    shares = gaps / gaps.sum()
    usual = shares.iloc[0] == shares.max() or (shares.iloc[0] >= 0.05 and shares.max() <= 0.6)
    return int(gaps.index[0]) if usual and not (gaps.index % gaps.index[0]).any() else 0


def _weekday_frequency(stamps: Stamps, gaps: pd.Series) -> Frequency:
    """Business days: days of the week that never occur, though there were enough chances."""
    if gaps.index[0] < 0.7 * DAY or _median(gaps) > 4 * DAY or len(gaps) == 1:
        return None
    days = np.sort(pd.unique(stamps.local // DAY))
    mask = np.bincount((days + 3) % 7, minlength=7) > 0  # 1970-01-01 was a Thursday.
    weeks, usual = (days[-1] - days[0] + 1) / 7, mask.tolist() == [True] * 5 + [False] * 2
    if mask.all() or mask.sum() < 2:
        return None
    if usual:
        return offsets.BusinessDay() if weeks >= 1 else None
    if weeks < 4 or len(days) < 0.7 * weeks * mask.sum():
        return None
    names = np.array(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"])
    return offsets.CustomBusinessDay(weekmask=" ".join(names[mask]))


def _half_month_frequency(stamps: Stamps, gaps: pd.Series) -> Frequency:
    if 13 * DAY <= _median(gaps) <= 17 * DAY and len(gaps) > 1:
        days = from_local_time(pd.unique(stamps.local))
        for middle in (15, 16):
            if np.isin(days.day, (1, middle)).all():
                return offsets.SemiMonthBegin(day_of_month=middle)
        if (days.is_month_end | (days.day == 15)).all():
            return offsets.SemiMonthEnd()
    return None


def _fixed_frequency(stamps: Stamps, gaps: pd.Series, request: Request) -> tuple[Any, Stamps]:
    step = _exact_step(gaps)
    if stamps.index.tz is not None and not (step and step % DAY == 0):
        elapsed = _exact_step(stamps.gaps(stamps.index.asi8))
        if elapsed % DAY == 0 and elapsed:
            return offsets.Hour(24 * elapsed // DAY), stamps
        if step and not elapsed:
            request.note(
                "The times keep to the wall clock when it changes, so the zone is dropped."
            )
            stamps = replace(stamps, index=stamps.index.tz_localize(None))
        step = elapsed or step
    # Even an exact step may be a little off: times filled down in a spreadsheet drift.
    near = _USUAL_STEPS[
        np.abs(_USUAL_STEPS / (step or _median(gaps)) - 1) < (1e-4 if step else 0.1)
    ]
    step = int(near[0] if len(near) else step or gaps.idxmax())
    if step % DAY:
        return to_offset(pd.Timedelta(step, "us")), stamps
    days = step // DAY
    return offsets.Day(days) if days % 7 else offsets.Week(days // 7), stamps


def _fixed_steps(stamps: Stamps, freq: Any, request: Request) -> Steps:
    step = round(step_seconds(freq) * 1e6)
    counts = stamps.local if whole_days(freq) else stamps.index.asi8
    origins = counts[stamps.starts]
    steps, rest = np.divmod(stamps.since_start(counts), step)
    if rest.any():
        unit = min(step, DAY)
        ahead = stamps.local[stamps.starts] - origins  # Grids are round in local time.
        series = stamps.spread(np.arange(len(origins)))
        error = pd.Series((rest + step // 2) % step - step // 2).groupby(series).median()
        origins = origins + error.to_numpy().astype(np.int64)
        error = (origins + ahead + unit // 2) % unit - unit // 2
        origins = np.where(np.abs(error) <= unit * _SLACK / 2, origins - error, origins)
        steps, rest = np.divmod(counts - stamps.spread(origins) + step // 2, step)
        rest -= step // 2
        if (astray := np.abs(rest) > _SLACK * step).any():
            if request.freq is None and astray.sum() > max(2, 0.1 * len(astray)):
                raise DataError(
                    f"The times keep to no regular step. Give one with {option('freq')}, and with "
                    f"{option('duplicates')} say how to combine the rows within it: sum for events "
                    "such as orders, mean or last for readings."
                )
            if request.freq is None:
                raise DataError(
                    f"{stamps.describe(astray.argmax())} is off the {freq.freqstr} grid that the "
                    f"other rows suggest. Correct it, or give the step with {option('freq')}."
                )
            first = counts.min() - (counts.min() + ahead[0]) % unit
            origins = np.full(len(origins), first)
            steps, rest = np.divmod(counts - first, step)
        request.note(f"Moved {np.count_nonzero(rest):,} time(s) onto the regular grid.")
    index = (from_local_time if whole_days(freq) else from_instants)(origins, stamps.index.tz)
    if isinstance(freq, offsets.Week):
        freq = offsets.Week(freq.n, weekday=index[0].weekday())
    return Steps(freq, index, steps)


def _month_steps(stamps: Stamps, freq: Frequency, request: Request) -> Steps | None:
    """Steps of whole months, on the day that the data keeps; None if it has other steps."""
    at, unique = pd.factorize(stamps.local // DAY)
    days = from_local_time(unique * DAY)
    months = ((days.year - 1970) * 12 + days.month - 1).to_numpy(dtype=np.int64)[at]
    day, given = days.day.to_numpy()[at], month_rule(freq)
    stride = given.months if given else int(np.gcd.reduce(stamps.gaps(months).index.to_numpy()))
    if not stride:
        return None
    latest = stamps.spread(np.maximum.reduceat(day, stamps.starts))
    weekdays = unique.view("M8[D]")
    rule = None
    if days.is_month_end.all():
        rule = MonthRule(stride, True, False)
    elif (day == np.minimum(latest, days.days_in_month.to_numpy()[at])).all():
        rule = MonthRule(stride, False, False)
    if rule is None or (given and given.business):
        for end in (True, False):
            beside = np.busday_offset(weekdays, 1 if end else -1, "backward" if end else "forward")
            if (np.is_busday(weekdays) & (pd.DatetimeIndex(beside).month != days.month)).all():
                rule = MonthRule(stride, end, True)
    if rule is not None and not (stamps.since_start(months) % stride).any():
        # The origin is a stamp on the series' latest day: the 30th is the 28th in February.
        rows = np.where(day == latest, np.arange(len(day)), len(day))
        rows = (
            stamps.starts if rule.end or rule.business else np.minimum.reduceat(rows, stamps.starts)
        )
        origins, first = stamps.index[rows], stamps.spread(months[rows])
        return Steps(month_frequency(rule, origins[0].month), origins, (months - first) // stride)

    if freq is None or given is None:
        gaps = stamps.gaps(unique[at])
        shared = stamps.gaps(months).sum() < gaps.sum()
        if shared or _exact_step(gaps) >= 28 or abs(_median(gaps) / stride - 30.4) > 3:
            return None
        rule, begins = MonthRule(stride, bool(np.median(day) >= 25), False), months[stamps.starts]
        last = 0
    else:
        rule, last = given._replace(business=False), (stride - 1) * given.end
        phase = freq.rollback(pd.Timestamp("1970-12-31")).month - 1 - last
        begins = months[stamps.starts] - (months[stamps.starts] - phase) % stride
    request.note(f"The day of the month varies; each is now the {'last' if rule.end else 'first'}.")
    anchors = (begins + last + rule.end).view("M8[M]").astype("M8[us]").view(np.int64)
    origins = from_local_time(anchors - rule.end * DAY, stamps.index.tz)
    steps = (months - stamps.spread(begins)) // stride
    return Steps(month_frequency(rule, origins[0].month), origins, steps)


def _listed_steps(stamps: Stamps, freq: Any) -> Steps:
    """For business days and rarer frequencies: look each stamp up among all possible ones."""
    calendar = business_calendar(freq)
    at, unique = pd.factorize(stamps.local if calendar is None else stamps.local // DAY)
    if calendar is None:
        check_size(int(np.ptp(unique) / 1e6 / step_seconds(freq)), MAX_POINTS // 1000, "such steps")
        times = from_local_time(unique)
        places = pd.date_range(times.min(), times.max(), freq=freq, unit="us").get_indexer(times)
        stride = 1
    else:
        days, stride = unique.view("M8[D]"), freq.n
        places = np.busday_count(days.min(), days, busdaycal=calendar)
        places[~np.is_busday(days, busdaycal=calendar)] = -1
    steps, rest = np.divmod(stamps.since_start(places[at]), stride)
    if (astray := (places[at] < 0) | (rest > 0)).any():
        raise DataError(
            f"{stamps.describe(astray.argmax())} is not on the {freq.freqstr} grid. Correct it, or "
            f"give another {option('freq')}."
        )
    return Steps(freq, stamps.index[stamps.starts], steps)
