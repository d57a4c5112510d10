"""Grouping series of similar length, so that little of a batch is padding."""

from collections.abc import Iterator

import numpy as np


def length_batches(lengths: np.ndarray, points: int) -> Iterator[np.ndarray]:
    """Rows in batches of about `points` at most, longest first, none much padded."""
    order = np.argsort(-lengths, kind="stable")
    descending = -lengths[order]
    start = 0
    while start < len(order):
        longest = int(lengths[order[start]])
        alike = int(np.searchsorted(descending, -(0.8 * longest - 32), side="right"))
        stop = min(alike, start + max(1, points // max(longest, 1)))
        yield order[start:stop]
        start = stop
