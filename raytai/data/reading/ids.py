"""Which columns tell series apart, and the ids that they spell."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from raytai.data.reading.header import Kind
from raytai.data.reading.request import Request, listing, option
from raytai.data.reading.table import Table, is_text, peek
from raytai.errors import DataError

_ID_NAME = re.compile(
    r"(?i:(.*[ _.])?(id|sku|series|item|store|shop|product|station|site|sensor|meter|symbol|ticker)"
    r"([ _](name|code|no|nbr|number))?)|.*[a-z]I[Dd]"
)
_WRAPPED = re.compile(r'^(?: +|=)"(.*)" *$')  # Quoted after a space, or as ="007" for Excel.


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


def find_ids(table: Table, kinds: dict[str, Kind], times: np.ndarray | None) -> list[str]:
    """The fewest of the columns in `kinds` that leave one row for each series and time.

    Args:
        times: Each row's time; None where a row is a whole series.
    """
    if exact := [name for name in kinds if name.lower() == "unique_id" and kinds[name] != "empty"]:
        return exact[:1]
    names = sorted(kinds, key=lambda name: not is_id_name(name))
    text = [name for name in names if kinds[name] == "text"]
    numeric = [name for name in names if kinds[name] == "number"]
    whole = [name for name in numeric if is_id_name(name) or _is_whole(table.columns[name])]
    keys = _Keys(table, times)
    if text and keys.is_tidy(text[0]):
        return text[:1]
    if not keys.clashes(()):
        return _named_id(keys, [name for name in text + whole if is_id_name(name)], text)
    chosen = keys.choose(text)
    if left := keys.clashes(chosen):
        wider = keys.choose(text + whole)
        if keys.clashes(wider) <= left // 10:
            chosen = wider
    return [name for name in kinds if name in chosen]


def read_ids(
    table: Table, names: list[str], times: np.ndarray | None, request: Request
) -> tuple[np.ndarray, pd.Index]:
    """Each row's series, numbered in order of appearance, and the ids."""
    columns = [_labels(table, name) for name in names]
    if len(columns) == 1:
        codes, labels = columns[0]
    else:
        codes = _combine(own for own, _ in columns)
        firsts = np.unique(codes, return_index=True)[1]
        cells = [[labels[code] for code in own[firsts]] for own, labels in columns]
        parts = [["" if c is None else str(c) for c in row] for row in zip(*cells, strict=True)]
        labels = ["/".join(filter(None, row)) or None for row in parts]
        if len(set(labels)) < len(labels):
            labels = [repr(tuple(row)) for row in parts]
    if None in labels:
        row = np.argmax(codes == labels.index(None))
        raise DataError(
            f"{table.cell(names[0], row)} where an id belongs. Fill it in, or choose other "
            f"columns with {option('id')}."
        )
    if table.from_text and times is not None:
        codes, labels = _merge_spellings(codes, labels, times, request)
    return codes, as_ids(labels, table.from_text)


def as_ids(labels: Sequence[Any], from_text: bool) -> pd.Index:
    """Text that spells integers exactly becomes integers: 2 and 10 do, 007 does not."""
    if from_text and all(re.fullmatch("0|-?[1-9][0-9]{0,17}", str(label)) for label in labels):
        labels = [int(label) for label in labels]
    return pd.Index(labels, tupleize_cols=False)


class _Keys:
    """Counts the series, and the rows that clash, under a choice of id columns."""

    def __init__(self, table: Table, times: np.ndarray | None) -> None:
        self.rows, self.timed = len(table), times is not None
        self.moments = np.zeros(len(table), dtype=int) if times is None else times
        self.codes = cache(lambda name: table.distinct(name)[0])
        self.count = cache(self._count)

    @cached_property
    def times(self) -> np.ndarray:
        return pd.factorize(self.moments)[0]

    def is_tidy(self, name: str) -> bool:
        """The usual case, told quickly: rows in order, of long series that start together."""
        codes, times = self.codes(name), self.moments
        if not (self.timed and 0 < 10 * codes.max() < self.rows):
            return False
        first = np.count_nonzero(times == times[0])
        return 2 * first > codes.max() + 1 and (_in_order(codes, times) or _in_order(times, codes))

    def _count(self, names: tuple[str, ...]) -> tuple[int, int]:
        if not names and (self.moments[1:] > self.moments[:-1]).all():
            return 1, 0
        series = _combine(map(self.codes, names)) if names else np.zeros(1, dtype=int)
        keys = series * (self.times.max() + 1) + self.times
        dense = keys.max() < 4 * self.rows
        unique = np.count_nonzero(np.bincount(keys)) if dense else len(pd.unique(keys))
        return int(series.max()) + 1, self.rows - int(unique)

    def clashes(self, names: tuple[str, ...]) -> int:
        return self.count(names)[1]

    def choose(self, names: list[str]) -> tuple[str, ...]:
        chosen: tuple[str, ...] = ()
        for name in names:
            if not self.clashes((name,)) and self._splits((), name):
                return (name,)
        while self.clashes(chosen):
            useful = [name for name in names if name not in chosen and self._splits(chosen, name)]
            if not useful:
                break
            chosen += (max(useful, key=lambda name: np.divide(*self._effect(chosen, name))),)
        for name in chosen[:-1]:
            others = tuple(other for other in chosen if other != name)
            chosen = chosen if self._splits(others, name) else others
        return chosen

    def _effect(self, chosen: tuple[str, ...], name: str) -> tuple[int, int]:
        """The clashes that one more column resolves, and the series that it adds."""
        (series, clashes), (more, fewer) = self.count(chosen), self.count((*chosen, name))
        return clashes - fewer, more - series

    def _splits(self, chosen: tuple[str, ...], name: str) -> bool:
        """Whether a column parts whole series, unlike a remark that differs on a doubled row."""
        resolved, added = self._effect(chosen, name)
        if not self.timed:
            return resolved > 0
        many = resolved >= min(self.rows / 200, self.times.max() / 2)
        return resolved >= (added / 2 if is_id_name(name) else 2 * added) > 0 and (
            many or is_id_name(name)
        )


def _in_order(major: np.ndarray, minor: np.ndarray) -> bool:
    """Whether pairs rise strictly, so that none repeats."""
    within = (major[1:] == major[:-1]) & (minor[1:] > minor[:-1])
    return bool((within | (major[1:] > major[:-1])).all())


def _named_id(keys: _Keys, names: list[str], text: list[str]) -> list[str]:
    """An id among rows whose times all differ: only its name can say that it is one."""
    for name in names:
        codes = keys.codes(name)
        in_blocks = (np.diff(codes) >= 0).all()
        if codes.max() < max(1, keys.rows // 2) and (name in text or in_blocks):
            return [name]
    return []


def _is_whole(column: pa.ChunkedArray) -> bool:
    return all(re.fullmatch(r"[^.,]*(\.0)?", str(cell)) for cell in peek(column, 12))


def _combine(columns: Iterable[np.ndarray]) -> np.ndarray:
    first, *rest = columns
    codes = first.astype(np.int64)
    for column in rest:
        codes = pd.factorize(codes * (int(column.max()) + 1) + column)[0]
    return codes


def _labels(table: Table, name: str) -> tuple[np.ndarray, list[Any]]:
    codes, cells = table.distinct(name)
    labels = cells.to_pylist()
    if not (table.from_text and is_text(table.columns[name])):
        return codes, labels
    labels = [_WRAPPED.sub(r"\1", label or "").strip().strip("\0") for label in labels]
    labels = [unicodedata.normalize("NFC", label) for label in labels]
    return _renumber(codes, [label or None for label in labels], labels)


def _renumber(
    codes: np.ndarray, labels: list[Any], keys: list[Any]
) -> tuple[np.ndarray, list[Any]]:
    """Merge the labels that share a key, under the spelling that most rows have."""
    merged, unique = pd.factorize(np.array(keys, dtype=object))
    if len(unique) == len(keys):
        return codes, labels
    usual = {merged[at]: labels[at] for at in np.argsort(np.bincount(codes), kind="stable")}
    return merged[codes], [usual[code] for code in range(len(unique))]


def _merge_spellings(
    codes: np.ndarray, labels: list[Any], times: np.ndarray, request: Request
) -> tuple[np.ndarray, list[Any]]:
    """Ids typed in another letter case are one series, unless they have a time in common."""
    merged, kept = _renumber(codes, labels, [label.casefold() for label in labels])
    if len(kept) == len(labels):
        return codes, labels
    moments = pd.factorize(times)[0]
    if _combine([merged, moments]).max() < _combine([codes, moments]).max():
        return codes, labels
    others = sorted(set(labels) - set(kept))
    request.note(f"Merged ids that differ from another only in letter case: {listing(others)}.")
    return merged, kept
