"""Tables written for users: whole or not at all, and with their text kept as text."""

import io
import itertools
import os
from collections.abc import Callable
from functools import partial
from os.path import realpath
from pathlib import Path

import pandas as pd

from raytai.errors import ConfigError, StorageError
from raytai.storage import Folder, Location

_SHEET_ROWS = 1_048_575  # Excel's limit, less the header.


def check_output(path: Location, *, rows: int = 0) -> None:
    """Refuse, before any long work, a path that `write_table` could not write `rows` rows to."""
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise ConfigError(f"Cannot tell the format of {path}; end it in {', '.join(_WRITERS)}.")
    if suffix == ".xlsx" and rows > _SHEET_ROWS:
        raise ConfigError(f"{rows:,} rows do not fit an Excel sheet; write .csv or .parquet.")
    check_writable(path)


def check_apart(files: dict[str, str | None]) -> None:
    """Refuse two arguments that name one file, so that no output replaces the data or another."""
    named = [(name, os.path.expanduser(path)) for name, path in files.items() if path]
    for (first, one), (second, other) in itertools.combinations(named, 2):
        exist = os.path.exists(one) and os.path.exists(other)
        if os.path.samefile(one, other) if exist else realpath(one) == realpath(other):
            raise ConfigError(f"{first} and {second} both name {other}; give each its own file.")


def check_writable(path: Location) -> None:
    """Refuse a local path that is a folder, or whose folder cannot be written to."""
    if "://" in os.fspath(path):
        return
    file = Path(path).expanduser()
    if file.is_dir():
        raise StorageError(f"{path} is a folder; name a file.")
    if not (file.parent.is_dir() and os.access(file.parent, os.W_OK)):
        raise StorageError(f"Cannot write {path}: create {file.parent}, or make it writable.")


def write_table(frame: pd.DataFrame, path: Location) -> None:
    """Write a frame without its index as CSV, TSV, xlsx or Parquet, by the path's suffix."""
    check_output(path, rows=len(frame))
    folder, name = os.path.split(path)
    Folder(folder or ".").write(name, _WRITERS[Path(path).suffix.lower()](frame))


def _defuse(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell


def delimited(frame: pd.DataFrame, separator: str = ",") -> bytes:
    """The frame as CSV in UTF-8, with no cell that a spreadsheet would run."""
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OSU":
            safe.isetitem(position, frame.iloc[:, position].astype(object).map(_defuse))
    safe.columns = [_defuse(name) for name in frame.columns]
    # With this line ending a lone carriage return in a cell is quoted too, and starts no new row.
    return safe.to_csv(index=False, sep=separator, lineterminator="\r\n").encode()


def _workbook(frame: pd.DataFrame) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: object) -> object:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return None
        naive = isinstance(value, pd.Timestamp) and value.tz is None
        short = isinstance(value, int) and abs(value) < 10**15  # Excel keeps 15 digits.
        if naive or short or isinstance(value, float):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)))
        text.data_type, text.number_format = "s", "@"
        return text

    sheet.append([cell(str(name)) for name in frame.columns])
    for row in frame.itertuples(index=False, name=None):
        sheet.append([cell(value) for value in row])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


_WRITERS: dict[str, Callable[[pd.DataFrame], bytes]] = {
    ".csv": delimited,
    ".tsv": partial(delimited, separator="\t"),
    ".xlsx": _workbook,
    ".parquet": partial(pd.DataFrame.to_parquet, index=False),
}
