"""An Excel workbook's sheet of series, as a table of text."""

import io
import warnings
import zipfile
from dataclasses import replace
from itertools import islice, zip_longest
from typing import Any

import pyarrow as pa

from raytai.data.reading.header import HEAD, find_header
from raytai.data.reading.request import MAX_BYTES, Request, check_size, listing, option
from raytai.data.reading.table import Table
from raytai.data.reading.timing import has_dates
from raytai.errors import DataError


def read_workbook(content: bytes, request: Request) -> Table:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive, warnings.catch_warnings():
            check_size(sum(part.file_size for part in archive.infolist()), MAX_BYTES, "bytes")
            warnings.simplefilter("ignore")  # About styles and extensions that it skips.
            book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            return _tabulate(_choose_sheet(book.worksheets, request), request)
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError) as error:
        raise DataError(
            f"The file is no whole xlsx workbook ({error}). Unpack it if it is an archive, or "
            "save it again as xlsx or CSV."
        ) from error


def _choose_sheet(sheets: list[Any], request: Request) -> Any:
    titles = [sheet.title for sheet in sheets]
    if request.sheet is not None:
        for sheet in sheets:
            if sheet.title.casefold() == request.sheet.casefold():
                return sheet
        raise DataError(f"There is no sheet {request.sheet!r}; there are {listing(titles, 20)}.")
    if len(sheets) == 1:
        return sheets[0]
    filled, dated = [], []
    for sheet in (sheet for sheet in sheets if sheet.sheet_state == "visible"):
        trial = replace(request, notes=[])
        try:
            head = _tabulate(sheet, trial, HEAD)
        except DataError:
            continue
        filled.append(sheet)
        if len(head) and has_dates(head, trial):
            dated.append(sheet)
    found = dated or filled or sheets[:1]
    if len(found) > 1:
        choices = listing((sheet.title for sheet in found), 20)
        raise DataError(
            f"Several sheets may hold series ({choices}); choose with {option('sheet')}."
        )
    request.note(f"Read the sheet {found[0].title!r}, of {len(sheets)}.")
    return found[0]


def _tabulate(sheet: Any, request: Request, most: int | None = None) -> Table:
    sheet.reset_dimensions()  # Some programs store a wrong size.
    rows = [_cells(row) for row in islice(sheet.values, most)]
    names, start = find_header(rows[:HEAD], request)
    columns = list(zip_longest(names or [], *rows[start:]))
    cells = [pa.array([cell or None for cell in column[1:]], pa.string()) for column in columns]
    return Table.of([column[0] for column in columns], cells, start + 1, from_text=True)


def _cells(row: tuple[Any, ...]) -> list[str]:
    cells = ["" if value is None else str(value) for value in row]
    while cells and not cells[-1]:  # Formatting can reach to the sheet's last column.
        cells.pop()
    return cells
