"""The form that every tabular source takes before its columns are given roles."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raytai.data.reading.request import listing, option
from raytai.errors import DataError

# Around a cell's content. A quote that follows a space is still there after parsing.
PADDING = ' \t\r\n\xa0"'


@dataclass(frozen=True)
class Table:
    """Named columns, either typed or still text.

    Attributes:
        columns: By unique name.
        rows: What to call each row in a message: its number in the file, or its position.
        labels: Each column's label as the user has it; None where it has none.
        from_text: Whether the source had no types, so that `2` may be an integer id.
        separator: The delimiter of a text file, which hints at its decimal mark.
    """

    columns: dict[str, pa.ChunkedArray]
    rows: pd.Index
    labels: dict[str, Any] = field(default_factory=dict)
    from_text: bool = False
    separator: str | None = None

    @classmethod
    def of(cls, labels: Sequence[Any], arrays: Sequence[Any], first: int, **rest: Any) -> "Table":
        """Name unnamed columns by their number, and tell equal names apart."""
        columns, originals = {}, {}
        for number, (label, array) in enumerate(zip(labels, arrays, strict=True), 1):
            name = "" if label is None else " ".join(str(label).split())
            if not name or name.startswith("Unnamed: "):
                name, label = f"column_{number}", None
            while name in columns:
                name = label = f"{name}_{number}"
            columns[name] = _plain(
                pa.chunked_array([array]) if isinstance(array, pa.Array) else array
            )
            originals[name] = name if isinstance(label, str) else label
        count = len(arrays[0]) if len(arrays) else 0
        return cls(columns, pd.RangeIndex(first, first + count), originals, **rest)

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, wanted: Sequence[str], role: str) -> list[str]:
        """The columns that the option `role` names, whatever their letter case."""
        if not wanted:
            return []
        folded = {name.casefold(): name for name in reversed(self.columns)}
        found = [n if n in self.columns else folded.get(n.strip().casefold()) for n in wanted]
        if None in found:
            raise DataError(
                f"There is no column {wanted[found.index(None)]!r}; set {option(role)} to one of "
                f"{listing(self.columns, 20)}."
            )
        return [name for name in found if name is not None]

    def keep(self, mask: np.ndarray) -> "Table":
        chosen = pa.array(mask)
        columns = {name: column.filter(chosen) for name, column in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[mask])

    @cached_property
    def distinct(self) -> Callable[[str], tuple[np.ndarray, pa.Array]]:
        """`distinct` of a column by name, worked out once."""
        columns = self.columns
        return cache(lambda name: distinct(columns[name]))

    def filled(self, names: Iterable[str]) -> np.ndarray:
        """Which rows have something in one of these columns."""
        filled = np.zeros(len(self), dtype=bool)
        for column in (self.columns[name] for name in names):
            text = is_text(column)
            filled |= mask(pc.not_equal(trim(column), "") if text else column.is_valid())
        return filled

    def cell(self, name: str, position: Any) -> str:
        """Where a cell is and what it holds, for a message."""
        value = self.columns[name][int(position)].as_py()
        shown = "nothing" if value is None else listing([value])
        return f"Row {self.rows[position]} of column {name!r} holds {shown}"


def is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type)


def trim(cells: Any) -> Any:
    return pc.utf8_trim(cells, PADDING)


def peek(column: pa.ChunkedArray, size: int = 40) -> list[Any]:
    """Some filled cells from the start, the middle and the end."""
    filled = column.drop_null() if column.null_count else column
    if len(filled) <= 3 * size:
        return filled.to_pylist()
    starts = (0, len(filled) // 2, len(filled) - size)
    return [cell for start in starts for cell in filled.slice(start, size).to_pylist()]


def distinct(column: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Each row's position among the distinct cells, and those cells in order of appearance."""
    encoded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary


def convert(column: pa.ChunkedArray, kind: pa.DataType, dtype: str) -> np.ndarray:
    """Cast chunk by chunk, on Arrow's number of threads, straight into one array."""
    values = np.empty(len(column), dtype)
    parts = np.split(values, np.cumsum([len(chunk) for chunk in column.chunks], dtype=int))

    def fill(chunk: pa.Array, part: np.ndarray) -> None:
        part[:] = chunk.cast(kind, safe=False).to_numpy(zero_copy_only=False)

    if column.num_chunks == 1:
        fill(column.chunk(0), values)
    else:
        with ThreadPoolExecutor(pa.cpu_count()) as threads:
            list(threads.map(fill, column.chunks, parts))
    return values


def mask(condition: Any) -> np.ndarray:
    return np.asarray(condition.fill_null(False), dtype=bool)


def commonest(items: Sequence[Any]) -> Any:
    return Counter(items).most_common(1)[0][0]


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Reduce Arrow's many types to text, integers, floats, booleans and stamps."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _plain(column.cast(kind.value_type))
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        return column.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return column.cast(pa.float64())
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return column
    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # Lists, structs and raw bytes can only be labels.
        return pa.chunked_array([[str(cell) for cell in column.to_pylist()]], pa.string())
