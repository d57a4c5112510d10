"""Rows in any order become series on a regular grid, with NaN in the gaps."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from raytai.data.frequencies import DAY, Frequency, step_seconds
from raytai.data.reading.request import MAX_POINTS, Request, check_size, listing, option
from raytai.data.reading.spacing import Stamps, count_steps, even_steps
from raytai.errors import DataError

# One zone for each rule by which clocks go back.
_CLOCK_RULES = (
    "America/New_York Europe/Berlin Europe/London Europe/Helsinki Australia/Sydney "
    "Pacific/Auckland America/Santiago America/Sao_Paulo America/Mexico_City Asia/Jerusalem "
    "Africa/Cairo"
)


@dataclass(frozen=True)
class Grid:
    """Where each row goes. `freq` to `offsets` are as in `Panel`.

    Attributes:
        order: The rows by series and time; None if they came that way.
        slots: Each ordered row's position among the values; None if there is no gap or repeat.
        combine: What to make of rows that share a slot; None if none do.
    """

    freq: Frequency
    origins: pd.Index
    skipped: np.ndarray
    offsets: np.ndarray
    order: np.ndarray | None
    slots: np.ndarray | None
    combine: str | None

    def fill(self, values: np.ndarray) -> np.ndarray:
        """From (columns, rows) to (columns, slots)."""
        values = values if self.order is None else values[:, self.order]
        slots = self.slots
        if slots is None:
            return values
        if self.combine is not None:
            groups = pd.DataFrame(values.T).groupby(slots)
            merged = groups.sum(min_count=1) if self.combine == "sum" else groups.agg(self.combine)
            slots, values = merged.index.to_numpy(), merged.to_numpy().T
        filled = np.full((len(values), self.offsets[-1]), np.nan)
        filled[:, slots] = values
        return filled


def place(
    times: pd.Index, codes: np.ndarray, rows: pd.Index, request: Request, columns: int = 1
) -> Grid:
    """Lay out rows that have a time, a series numbered from 0 and `columns` values each."""
    times = _in_zone(times, codes, rows, request)
    counts = times.asi8 if isinstance(times, pd.DatetimeIndex) else times.to_numpy()
    order = _sort(counts, codes, request)
    if order is not None:
        times, codes, rows = times[order], codes[order], rows[order]
    starts = np.append(0, np.flatnonzero(codes[1:] != codes[:-1]) + 1)
    stamps = Stamps(times, starts, rows)
    if (even := even_steps(stamps, request)) is not None:
        check_size(len(times) * columns, MAX_POINTS, "points")
        return Grid(*even, np.append(starts, len(times)), order, None, None)
    freq, origins, steps = count_steps(stamps, request)
    skipped = steps[starts]
    lengths = steps[np.append(starts[1:], len(steps)) - 1] - skipped + 1
    total = int(lengths.sum(dtype=float))
    offsets = np.append(0, lengths.cumsum())
    slots = steps + stamps.spread(offsets[:-1] - skipped)
    repeats = np.flatnonzero(slots[1:] == slots[:-1])
    gaps = total - len(slots) + len(repeats)
    if gaps:
        _check_gaps(stamps, slots, total, freq, request)
        if not request.zero_gaps:
            hint = f"; {option('zero_gaps')} would count them as 0" * (request.duplicates == "sum")
            request.note(f"{gaps:,} step(s) have no row and count as missing{hint}.")
    check_size(total * columns, MAX_POINTS, "points")
    combine = _resolve(stamps, repeats, freq, request) if len(repeats) else None
    return Grid(freq, origins, skipped, offsets, order, slots if gaps or combine else None, combine)


def _sort(counts: np.ndarray, codes: np.ndarray, request: Request) -> np.ndarray | None:
    order = None
    if (codes[1:] < codes[:-1]).any():
        # NumPy sorts small integer types in linear time.
        order = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")
        if (counts[1:] >= counts[:-1]).all():
            return order
        counts, codes = counts[order], codes[order]
    if ((counts[1:] < counts[:-1]) & (codes[1:] == codes[:-1])).any():
        request.note("Sorted the rows by time.")
        moments = pd.factorize(counts, sort=True)[0]
        finer = np.argsort(codes * (moments.max() + np.int64(1)) + moments, kind="stable")
        order = finer if order is None else order[finer]
    return order


def _in_zone(times: pd.Index, codes: np.ndarray, rows: pd.Index, request: Request) -> pd.Index:
    if request.timezone is None or not isinstance(times, pd.DatetimeIndex):
        return times
    if times.tz is not None:
        return times.tz_convert(request.timezone)
    # Of two rows in a repeated hour, summer time is the first, or the last if the newest lead.
    newest_first = np.sign(np.diff(times.asi8)).sum() < 0
    pairs = pd.DataFrame({"series": codes, "time": times})
    summer = ~pairs.duplicated(keep="last" if newest_first else "first").to_numpy()
    placed = times.tz_localize(request.timezone, ambiguous=summer, nonexistent="NaT")
    if placed.hasnans:
        at = placed.isna().argmax()
        raise DataError(
            f"Row {rows[at]} ({times[at]}) is a time that {request.timezone} skips. Correct it, or "
            f"leave out {option('timezone')}."
        )
    return placed


def _resolve(stamps: Stamps, repeats: np.ndarray, freq: Frequency, request: Request) -> str:
    """How to combine rows that share a series and a time, or an error that names them."""
    if request.duplicates is not None:
        request.note(f"Took the {request.duplicates} where {len(repeats):,} row(s) repeat a time.")
        return request.duplicates
    times, first = stamps.index[repeats], repeats[0]
    if freq is not None and times.tz is None and step_seconds(freq) <= 3600:
        pairs = (np.diff(repeats) > 1).all() and (times == stamps.index[repeats + 1]).all()
        unique = times.unique()
        # Some publishers stamp an interval with its end.
        for begins in (unique, unique - freq) if pairs else ():
            for zone in _CLOCK_RULES.split():
                twice = begins.tz_localize(
                    zone, ambiguous="NaT", nonexistent="shift_forward"
                ).isna()
                if twice.all():
                    request.note(
                        f"Averaged the daylight-saving hour that repeats at {times[0]} "
                        f"({len(repeats):,} row(s)); {option('timezone')} would keep both."
                    )
                    return "mean"
                if twice[0] and not twice.all():
                    first = repeats[times.get_indexer_for([unique[twice.argmin()]])[0]]
    raise DataError(
        f"Rows {listing(sorted(stamps.rows[[first, first + 1]]))} give one series two values for "
        f"{stamps.index[first]}; {len(repeats):,} row(s) repeat a time. Remove them, name the "
        f"columns that tell series apart with {option('id')}, or set {option('duplicates')} to "
        "sum, mean or last."
    )


def _check_gaps(
    stamps: Stamps, slots: np.ndarray, total: int, freq: Frequency, request: Request
) -> None:
    """Refuse gaps that point to a mistake, before any memory is spent on them."""
    jumps = np.diff(slots, append=slots[-1])
    jumps[stamps.starts[1:] - 1] = 0
    if freq is not None and jumps.max() > 10:
        _check_strays(stamps)
    if total > max(10**7, 100 * len(slots)):
        at = int(jumps.argmax())
        raise DataError(
            f"{len(slots):,} rows would spread over {total:,} steps; the longest gap lies between "
            f"{stamps.describe(at)} and {stamps.describe(at + 1)}. Correct the time, or give a "
            f"coarser {option('freq')}."
        )
    longest = np.maximum.reduceat(jumps, stamps.starts)
    shortest = np.minimum.reduceat(np.where(jumps > 0, jumps, total), stamps.starts)
    sizes = np.diff(stamps.starts, append=len(slots))
    coarser = (sizes >= 8) & (shortest > 1) & (shortest <= longest) & (longest <= 1.15 * shortest)
    if freq is not None and request.freq is None and coarser.any():
        at = int(coarser.argmax())
        raise DataError(
            f"The series that starts at {stamps.describe(stamps.starts[at])} has a value every "
            f"{shortest[at]} steps of {freq.freqstr}, unlike others. Read each frequency on its "
            f"own, or pass {option('freq', freq.freqstr)} to take the rest as gaps."
        )


def _check_strays(stamps: Stamps) -> None:
    """A few times, further from all the others than those span, are mistyped."""
    times = np.sort(pd.unique(stamps.local))
    few = min(3, len(times) // 5)
    for count in range(1, few + 1):
        for stray, rest in ((times[count - 1], times[count:]), (times[-count], times[:-count])):
            distance = max(rest[0] - stray, stray - rest[-1])
            if distance > max(rest[-1] - rest[0], 300 * DAY):
                raise DataError(
                    f"{stamps.describe((stamps.local == stray).argmax())} lies "
                    f"{distance / DAY / 365.25:,.0f} year(s) from the rest of the data. Correct "
                    "the year, or remove the row."
                )
