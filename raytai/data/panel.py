"""Ragged series on one regular grid, stored as one array of values plus offsets."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from raytai.data.frequencies import Frequency, parse_frequency, season_length, shift


@dataclass(frozen=True, eq=False, repr=False)
class Panel:
    """Series that share a frequency. They may start and end at different times; gaps are NaN.

    Attributes:
        ids: One id per series.
        values: Every series end to end, float64. Never infinite.
        offsets: Series `i` is `values[offsets[i]:offsets[i + 1]]`.
        origins: The stamp that each series counts its steps from; integers if `freq` is None.
        skipped: Steps from each origin to the first value, so that slicing needs no calendar.
        freq: The step, or None for series without dates.
        real_stamps: False where the dates are placeholders, which models must ignore.
        description: What the data is, in words, for models that read text.
        id_name: The id column's name in forecasts.
        time_name: The time column's name in forecasts.
        notes: What was guessed or repaired while reading.
    """

    ids: pd.Index
    values: np.ndarray
    offsets: np.ndarray
    origins: pd.Index
    skipped: np.ndarray
    freq: Frequency
    real_stamps: bool = True
    description: str | None = None
    id_name: str = "unique_id"
    time_name: str = "ds"
    notes: tuple[str, ...] = ()

    @classmethod
    def from_arrays(
        cls, series: Sequence[Any], *, freq: Any = None, start: Any = None, ids: Any = None
    ) -> "Panel":
        """Build a panel from one array per series. Without `start`, dates are placeholders."""
        arrays = [np.asarray(values, dtype=float) for values in series]
        values = np.concatenate(arrays)
        values[np.isinf(values)] = np.nan
        offset = parse_frequency(freq)
        origins = pd.Index(np.zeros(len(arrays), dtype=np.int64))
        if offset is not None:
            origin = offset.rollforward(pd.Timestamp(start or "2000-01-03"))
            origins = pd.DatetimeIndex([origin]).as_unit("us").repeat(len(arrays))
        return cls(
            ids=pd.RangeIndex(len(arrays)) if ids is None else pd.Index(ids),
            values=values,
            offsets=_offsets([len(array) for array in arrays]),
            origins=origins,
            skipped=np.zeros(len(arrays), dtype=np.int64),
            freq=offset,
            real_stamps=offset is not None and start is not None,
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        step = "none" if self.freq is None else self.freq.freqstr
        return f"Panel({len(self):,} series, {len(self.values):,} points, frequency {step})"

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def season(self) -> int:
        return season_length(self.freq)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the values, their lengths and the season; ids and names do not count."""
        digest = hashlib.sha256(str(self.season).encode())
        digest.update(self.offsets.astype(np.int64).tobytes())
        for start in range(0, len(self.values), 1 << 20):
            part = self.values[start : start + (1 << 20)]
            digest.update(np.where(np.isnan(part), np.inf, part).tobytes())  # NaN has many codes.
        return digest.hexdigest()[:16]

    def series(self, row: int) -> np.ndarray:
        """A view of one series' values."""
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    def take(self, rows: Any = None, *, back: Any = 0, last: Any = None) -> "Panel":
        """Cut out histories.

        Args:
            rows: Positions of the series to keep, in any order and with repeats; None for all.
            back: Steps to drop from the end, one number or one per row. A series may end up empty.
            last: The most steps to keep before that cutoff, one number or one per row.
        """
        rows = np.arange(len(self)) if rows is None else np.asarray(rows, dtype=np.int64)
        first = self.offsets[rows]
        stops = np.maximum(self.offsets[rows + 1] - back, first)
        starts = first if last is None else np.maximum(stops - last, first)
        parts = [self.values[a:b] for a, b in zip(starts.tolist(), stops.tolist(), strict=True)]
        return replace(
            self,
            ids=self.ids.take(rows),
            values=np.concatenate([np.empty(0), *parts]),
            offsets=_offsets(stops - starts),
            origins=self.origins.take(rows),
            skipped=self.skipped[rows] + starts - first,
        )

    def sample(self, size: int, *, seed: int = 0) -> "Panel":
        """At most `size` series, drawn with a seed and kept in order."""
        if size >= len(self):
            return self
        return self.take(np.sort(np.random.default_rng(seed).permutation(len(self))[:size]))

    def matrix(self, width: int | None = None) -> np.ndarray:
        """The last `width` steps of each series, (series, width), padded on the left with NaN."""
        width = int(self.lengths.max(initial=0)) if width is None else width
        matrix = np.full((len(self), width), np.nan)
        if len(self) > 1 and (self.lengths == self.lengths[0]).all():
            length = int(self.lengths[0])
            count = min(length, width)
            matrix[:, width - count :] = self.values.reshape(len(self), length)[:, length - count :]
            return matrix
        kept = np.minimum(self.lengths, width).tolist()
        for row, (stop, count) in enumerate(zip(self.offsets[1:].tolist(), kept, strict=True)):
            matrix[row, width - count :] = self.values[stop - count : stop]
        return matrix

    def stamps(self, steps: np.ndarray) -> pd.Index:
        """Stamps at `steps` from each series' end, series by series.

        Step 0 is the first future step and -1 the last of the history.
        """
        ahead = (self.skipped + self.lengths)[:, None] + steps
        return shift(self.origins.repeat(len(steps)), ahead.ravel(), self.freq)

    def to_frame(self) -> pd.DataFrame:
        """A long frame of `unique_id`, `ds` and `y`, with a NaN row for each gap."""
        first = np.repeat(self.offsets[:-1] - self.skipped, self.lengths)
        steps = np.arange(len(self.values)) - first
        stamps = shift(self.origins.repeat(self.lengths), steps, self.freq)
        ids = self.ids.repeat(self.lengths)
        return pd.DataFrame({"unique_id": ids, "ds": stamps, "y": self.values})


def _offsets(lengths: Any) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
