"""What a cell or a column holds, and which of a sheet's first rows names its columns."""

import functools
import re
from collections.abc import Sequence
from itertools import accumulate, zip_longest
from typing import Literal

import numpy as np
import pyarrow as pa

from raytai.data.reading.dates import is_clock, is_date
from raytai.data.reading.numbers import is_missing, is_number
from raytai.data.reading.request import Request
from raytai.data.reading.table import commonest, is_text, peek
from raytai.errors import DataError

HEAD = 300  # The header is looked for in this many rows.
Kind = Literal["empty", "number", "date", "clock", "text"]


@functools.lru_cache(maxsize=4096)
def cell_kind(text: str) -> Kind:
    if is_missing(text):
        return "empty"
    if not any(map(str.isdigit, text)):
        return "number" if text.strip(" +-").lower() in ("inf", "infinity") else "text"
    if is_number(text) and not (re.search(r"(?i)\d [a-z(\[]", text) and _is_time(text)):
        return "number"
    if is_date(text):
        return "date"
    return "clock" if is_clock(text) else "text"


def _is_time(text: str) -> bool:
    return is_date(text) or is_clock(text)  # 2024 Jan and 1 pm are not numbers with a unit.


def column_kind(column: pa.ChunkedArray) -> Kind:
    """What most distinct cells are. A column of only `NA` and the like holds missing numbers."""
    if pa.types.is_timestamp(column.type):
        return "date"
    if not is_text(column):
        return "text" if pa.types.is_boolean(column.type) else "number"
    cells = [cell for cell in dict.fromkeys(peek(column, 12)) if cell.strip()]
    kinds = [kind for kind in map(cell_kind, cells) if kind != "empty"]
    if not cells:
        return "empty"
    return "number" if 2 * kinds.count("number") >= len(kinds) else commonest(kinds)


def find_header(rows: Sequence[Sequence[str]], request: Request) -> tuple[list[str] | None, int]:
    """The column names, if a row gives them, and the position of the row after them."""
    filled = [(at, row) for at, row in enumerate(rows) if any(cell.strip() for cell in row)]
    if not filled:
        raise DataError("There is no data: the file is empty.")
    width = min(max(len(row) for _, row in filled), 60)

    def kinds(row: Sequence[str]) -> list[Kind]:
        return [cell_kind(cell) for cell in [*row[:width], *[""] * (width - len(row))]]

    body = _body_kinds([kinds(row) for _, row in filled[len(filled) // 3 :][:60]])
    used = [column for column, kind in enumerate(body) if kind != "empty"]
    typed = [column for column in used if body[column] != "text"]
    dated = [column for column in used if body[column] == "date"]
    if not typed:
        return list(filled[0][1]), filled[0][0] + 1

    best, start, run = None, None, 0
    for at, row in filled:
        own = kinds(row)
        odd = sum(own[column] not in (body[column], "empty") for column in typed)
        has_date = any(own[column] == "date" for column in dated)
        if not dated and _lists_periods(row):
            odd = len(typed)
        if not odd and (has_date if dated else any(own[column] != "empty" for column in typed)):
            start, run = at if start is None else start, run + 1
            if run == 3:
                break
            continue
        run = 0
        names = [row[column].strip() for column in used if column < len(row)]
        named = sum(map(bool, names))
        if has_date:
            start = at if start is None else start
        elif 2 * named > len(used) or (named and named == len(used) - 1 and not names[0]):
            # Titles and group names fill fewer cells; units repeat, or are short or bracketed.
            words = sum(bool(re.fullmatch(r"[^\W\d][^/%]+", name)) for name in names)
            rank = (len(set(names) - {""}), odd, words, at)
            # After a row of data, only a fuller header counts: that row was an export's date.
            if start is None or (odd == len(typed) and rank[0] > (best or (0,))[0]):
                best = max(best or rank, rank)
    first = (start or 0) if best is None else best[-1]
    if first > filled[0][0]:
        request.note(f"Skipped {first} row(s) above the table.")
    if best is None:
        request.note("There is no header, so the columns are column_1, column_2 and so on.")
        return None, first
    return _with_groups(rows, first, start)


def _with_groups(
    rows: Sequence[Sequence[str]], at: int, start: int | None
) -> tuple[list[str], int]:
    """The header at row `at`. Where its names repeat, a row beside it tells them apart."""
    names = [cell.strip() for cell in rows[at]]
    if len({*names} - {""}) == sum(map(bool, names)):
        return names, at + 1
    for top in (at - 1, at):
        if top >= 0 and top + 1 < (start or 0):
            groups = accumulate([cell.strip() for cell in rows[top]], _latest)
            pairs = zip_longest(groups, rows[top + 1], fillvalue="")
            joined = ["/".join(filter(None, (group, name.strip()))) for group, name in pairs]
            if len(set(joined)) == len(joined):
                return joined, top + 2
    return names, at + 1


def _latest(old: str, new: str) -> str:
    return new or old


def _body_kinds(rows: list[list[Kind]]) -> list[Kind]:
    listing = [at for at, row in enumerate(rows) if row.count("date") > max(2, len(row) / 2)]
    if len(listing) == 1:  # The header of a short table, with dates as columns.
        rows = rows[listing[0] + 1 :] or rows
    # A column that few rows fill belongs to a title or a footnote.
    columns = ([kind for kind in column if kind != "empty"] for column in zip(*rows, strict=True))
    return [commonest(kinds[::-1]) if 5 * len(kinds) > len(rows) else "empty" for kinds in columns]


def _lists_periods(row: Sequence[str]) -> bool:
    """Whether the numbers in a row are a run of years or compact dates, as a header's are."""
    cells = [cell.strip() for cell in row[:60] if cell.strip().isdecimal()]
    if len(cells) < 3 or not all(re.match("1[89]|2[01]", cell) and is_date(cell) for cell in cells):
        return False
    steps = np.diff([int(cell) for cell in cells])
    return bool(
        ((steps > 0).all() or (steps < 0).all())
        and 2 * (steps == np.median(steps)).sum() > len(steps)
    )
