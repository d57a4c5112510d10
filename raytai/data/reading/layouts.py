"""Giving a table's columns their roles: long, wide, or with the dates as columns."""

import re
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raytai.data.panel import Panel
from raytai.data.reading.dates import parse_dates
from raytai.data.reading.grid import Grid, place
from raytai.data.reading.header import Kind, cell_kind, column_kind
from raytai.data.reading.ids import as_ids, find_ids, is_id_name, read_ids
from raytai.data.reading.numbers import Numbers, check_stand_ins, clear_missing
from raytai.data.reading.pivots import fill_labels_down, numbered_columns, unfold
from raytai.data.reading.request import MAX_POINTS, Request, check_size, listing, option
from raytai.data.reading.table import Table
from raytai.data.reading.timing import dated_columns, find_time, part_held, read_time
from raytai.errors import DataError

_COUNTER = re.compile(r"(?i)column_1|index|idx|id|no\.?|nr\.?|#|n|row(names|_?id)?")
_TOTAL = re.compile(r"(?i)total|\bsum|gesamt|ergebnis|итого|合計|合计")


def arrange(table: Table, request: Request) -> Panel:
    check_size(len(table), MAX_POINTS, "points")
    if not len(table):
        raise DataError("There is no data: the table has no rows.")
    kinds = _kinds(table)
    if not (request.time or request.target):
        if unfolded := unfold(table, kinds, request):
            table, kinds = unfolded, _kinds(unfolded)
        elif dated := dated_columns(table, kinds):
            return _rows_as_series(table, kinds, dated, _parse_names(dated, request), request)
    table = fill_labels_down(table, kinds, request)
    timing = find_time(table, kinds, request)
    if timing and request.date_format == "steps" and kinds[timing[0]] != "number":
        kinds, timing = {name: kinds[name] for name in kinds if name not in timing}, []
    elif not (timing or request.target) and (numbered := numbered_columns(table, kinds)):
        return _rows_as_series(table, kinds, numbered, pd.RangeIndex(len(numbered)), request)
    if timing:
        times = read_time(table, timing, request)
        if times.hasnans:
            table, times = _drop_undated(table, times, timing, request)
            kinds = _kinds(table)
    else:
        table = _drop_blank(table, inner=len(kinds) > 1)
    named = table.find(request.id, "id")
    targets = table.find(request.target, "target")
    free = {name: kinds[name] for name in kinds if name not in (*timing, *named, *targets)}
    free = _without_bookkeeping(table, free, bool(timing), bool(targets))
    if timing:
        times = times if isinstance(times, pd.DatetimeIndex) else times.astype(np.int64)
        moments = times.asi8 if isinstance(times, pd.DatetimeIndex) else times.to_numpy()
        named = named or find_ids(table, _spare_a_target(free, bool(targets)), moments)
    else:
        moments, named = None, named or _ids_without_time(table, free)
    codes, ids = np.zeros(len(table), dtype=np.int32), pd.Index([0])
    if named:
        codes, ids = read_ids(table, named, moments, request)
    if not timing:
        request.note("There is no time column, so rows count as steps, in their order.")
        times = pd.Index(pd.Series(codes).groupby(codes).cumcount())

    free = {name: kind for name, kind in free.items() if name not in named}
    values = _read_targets(table, targets, free, codes, [*timing, *named], request)
    if not named and len(values) == 1 and (named := _constant_id(table, free, *values)):
        ids = read_ids(table, named, None, request)[1]
    _note_roles(table, timing, named if len(values) == 1 else [], list(values), request)
    grid = place(times, codes, table.rows, request, len(values))
    if named and len(values) == 1:
        panel = _panel(grid, ids, _finish(values, grid, request)[0])
        panel = replace(panel, id_name=_heading(table, named, "unique_id"))
    else:
        labels = [name if table.labels[name] is None else table.labels[name] for name in values]
        panel = _wide_panel(grid, as_ids(labels, table.from_text), _finish(values, grid, request))
    return replace(panel, time_name=_heading(table, timing[:1] if len(timing) < 3 else [], "ds"))


def _kinds(table: Table) -> dict[str, Kind]:
    kinds = {name: column_kind(column) for name, column in table.columns.items()}
    return kinds | {name: "text" for name in kinds if kinds[name] == "clock" and is_id_name(name)}


def _heading(table: Table, names: list[str], default: str) -> str:
    return "/".join(names) if names and table.labels[names[0]] is not None else default


def _drop_blank(table: Table, *, inner: bool) -> Table:
    """Drop a file's blank rows. In a lone column those between values are gaps, and stay."""
    filled = table.filled(table.columns)
    if not filled.any():
        raise DataError("There is no data: every row is empty.")
    if not inner and (filled[1:] & filled[:-1]).any():  # Unless every other line is blank.
        filled = np.maximum.accumulate(filled[::-1])[::-1]
    return table.keep(filled) if table.from_text else table


def _drop_undated(
    table: Table, times: pd.Index, timing: list[str], request: Request
) -> tuple[Table, pd.Index]:
    """Drop blank rows, units, footnotes and totals. Any other row must have a time."""
    dated = np.asarray(times.notna())
    rest = table.keep(~dated)
    filled = rest.filled(rest.columns)
    positions = np.flatnonzero(~dated)
    last = np.flatnonzero(dated).max(initial=-1)
    for at in np.flatnonzero(filled):
        cells = {name: str(column[at].as_py()) for name, column in rest.columns.items()}
        numbers = any(cell_kind(cells[name]) == "number" for name in cells if name not in timing)
        # A row typed with another separator has its date and its value in one cell.
        joined = re.fullmatch(r"(.+?)[ ,;|\t]+[-\d.,]+", cells[timing[0]])
        numbers = numbers or bool(joined and cell_kind(joined[1]) == "date")
        closing = positions[at] > last and not re.search(r"\d", cells[timing[0]])
        total = _TOTAL.search(cells[timing[0]]) or (
            closing and filled[positions > last].sum() <= 20
        )
        if last < 0 or (numbers and not total):
            raise DataError(
                f"{table.cell(timing[0], positions[at])}, which gives no time. Correct the row, or "
                f"give {option('time')} or {option('date_format')}. If the times are only labels, "
                f"such as Week 1, pass {option('date_format', 'steps')}."
            )
    if last < 0:
        raise DataError("There is no data: every row is empty.")
    if filled.any():
        request.note(
            f"Skipped row(s) {listing(rest.rows[filled])}: no time, as in a note or a total."
        )
    return table.keep(dated), times[dated]


def _without_bookkeeping(
    table: Table, free: dict[str, Kind], timed: bool, has_target: bool
) -> dict[str, Kind]:
    """Leave out a row counter, and columns that restate the date."""
    spare = {name for name in free if timed and part_held(table, name)}
    first = next(iter(table.columns))
    if free.get(first) == "number" and _COUNTER.fullmatch(first):
        counts = pd.to_numeric(table.columns[first].to_pandas(), errors="coerce")
        steps = counts.diff().abs()
        if (counts % 1 == 0).all() and counts.is_unique and (steps == 1).mean() >= 0.5:
            spare.add(first)
    kept = {name: kind for name, kind in free.items() if name not in spare}
    return kept if has_target or "number" in kept.values() else free


def _spare_a_target(free: dict[str, Kind], has_target: bool) -> dict[str, Kind]:
    numeric = [name for name in free if free[name] == "number"]
    only = numeric if len(numeric) == 1 and not has_target else []
    return {name: free[name] for name in free if name not in only and name.lower() != "y"}


def _ids_without_time(table: Table, free: dict[str, Kind]) -> list[str]:
    if "unique_id" in free:
        return ["unique_id"]
    counts = {name: pc.count_distinct(table.columns[name]).as_py() for name in free}
    named = [name for name in free if is_id_name(name) and counts[name] <= len(table) / 2]
    unclear = [n for n in free if free[n] != "number" and counts[n] > 1 and n not in named]
    if unclear:
        raise DataError(
            f"No column reads as time. {table.cell(unclear[0], 0)}: if that is the time, give "
            f"{option('time')} and {option('date_format')}; if an id, {option('id')}; if a whole "
            f"row, {option('separator')}."
        )
    return named


def _constant_id(table: Table, free: dict[str, Kind], target: str) -> list[str]:
    """The one text column that names a lone series. A headed one after the values is a remark."""
    before = list(takewhile(target.__ne__, table.columns))
    text = [n for n in free if free[n] == "text" and (n in before or table.labels[n] is None)]
    constant = len(text) == 1 and pc.count_distinct(table.columns[text[0]], "all").as_py() == 1
    return text if constant else []


def _read_targets(
    table: Table,
    targets: list[str],
    free: dict[str, Kind],
    codes: np.ndarray,
    roles: list[str],
    request: Request,
) -> dict[str, np.ndarray]:
    numbers, many = Numbers(table, request), bool(codes.any())
    names = targets or [name for name in free if free[name] == "number"]
    if not targets and (many or {"ds", "unique_id"} & {name.lower() for name in roles}):
        names = [name for name in names if name.lower() in ("y", "target")] or names
    if not targets and len(names) > 1:
        # Unnamed and empty; or, beside ids, fixed for each series, as a latitude is.
        blank = [n for n in names if table.labels[n] is None and not table.filled([n]).any()]
        fixed = [name for name in names if many and _is_fixed(table.columns[name], codes)]
        names = [name for name in names if name not in (*blank, *fixed)] or names
    if not names:
        raise DataError(
            f"No column of numbers is left to forecast among {listing(table.columns, 20)}. Name it "
            f"with {option('target')}, or give {option('separator')} if the columns ran together."
        )
    if many and len(names) > 1:
        raise DataError(
            f"There are ids and several value columns ({listing(names, 20)}); choose one with "
            f"{option('target')}."
        )
    return {name: numbers.values(name) for name in names}


def _is_fixed(column: pa.ChunkedArray, codes: np.ndarray) -> bool:
    pairs = pa.table({"series": codes, "cell": column}).group_by(["series", "cell"]).aggregate([])
    return len(pairs) == codes.max() + 1


def _note_roles(
    table: Table, timing: list[str], ids: list[str], values: list[str], request: Request
) -> None:
    roles = {"time": timing, "id": ids, "values" if len(values) == 1 else "series": values}
    found = "; ".join(f"{role} {listing(names)}" for role, names in roles.items() if names)
    request.notes.insert(0, f"Columns: {found}.")
    used = {*timing, *ids, *values}
    ignored = [
        name for name in table.columns if name not in used and table.labels[name] is not None
    ]
    if ignored:
        request.notes.insert(1, f"Ignored column(s) {listing(ignored, 12)}.")


def _finish(values: dict[str, np.ndarray], grid: Grid, request: Request) -> np.ndarray:
    columns = list(values.values())
    matrix = clear_missing(np.stack(columns) if len(columns) > 1 else columns[0][None], request)
    for name, column in zip(values, matrix, strict=True):
        check_stand_ins(column, name, request)
    return grid.fill(matrix)


def _panel(grid: Grid, ids: pd.Index, values: np.ndarray) -> Panel:
    dated = grid.freq is not None
    return Panel(ids, values, grid.offsets, grid.origins, grid.skipped, grid.freq, dated)


def _wide_panel(grid: Grid, ids: pd.Index, matrix: np.ndarray) -> Panel:
    """One series per row of `matrix`. Where there are several, blank ends are only padding."""
    count, width = matrix.shape
    first = np.zeros(count, dtype=np.int64)
    layout = {"origins": grid.origins[first], "skipped": grid.skipped[first]}
    panel = _panel(
        replace(grid, offsets=width * np.arange(count + 1), **layout), ids, matrix.ravel()
    )
    seen = ~np.isnan(matrix)
    before, after = seen.argmax(1), seen[:, ::-1].argmax(1)
    if count == 1 or not (before.any() or after.any()):
        return panel
    return panel.take(back=after, last=width - before - after)


def _parse_names(dated: list[str], request: Request) -> pd.DatetimeIndex:
    times = parse_dates(pa.chunked_array([dated]), request)
    if times.hasnans:
        name = dated[times.isna().argmax()]
        raise DataError(
            f"Column {name!r} is no date like the others; give {option('date_format')}."
        )
    return times


def _rows_as_series(
    table: Table, kinds: dict[str, Kind], dated: list[str], times: pd.Index, request: Request
) -> Panel:
    labelling = kinds.keys() - dated
    others = {name: kinds[name] for name in kinds if name in labelling}
    # A row with no value and fewer labels than the series have is a footnote.
    labels = sum((table.filled([name]) for name in others), np.zeros(len(table), dtype=int))
    valued = table.filled(dated)
    series = valued | (labels >= max(1, labels[valued].min(initial=len(others))))
    if not series.any():
        raise DataError("There is no data: every row is empty.")
    table = table if series.all() else table.keep(series)
    named = table.find(request.id, "id") or find_ids(table, others, None)
    named = named or [name for name in others if others[name] == "text"][:1]
    codes, ids = np.arange(len(table)), pd.RangeIndex(len(table))
    if named:
        codes, ids = read_ids(table, named, None, request)
    if len(ids) < len(table):
        twins = table.rows[codes == np.bincount(codes).argmax()]
        raise DataError(
            f"Rows {listing(twins)} have one id; name the id columns with {option('id')}."
        )
    _note_roles(table, [], named, dated, request)
    request.notes[0] = f"Each row is a series{f', named by {listing(named)}' * bool(named)}."
    places = pd.Index([f"of column {name!r}" for name in dated])
    grid = place(times, np.zeros(len(dated), dtype=np.int32), places, request, len(table))
    numbers = Numbers(table, request)
    matrix = clear_missing(np.stack([numbers.values(name) for name in dated], axis=1), request)
    check_stand_ins(matrix.ravel(), "The table", request)
    panel = _wide_panel(grid, ids, grid.fill(matrix))
    return replace(panel, id_name=_heading(table, named, "unique_id"))
