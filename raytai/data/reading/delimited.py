"""CSV and its relatives, as a table of text."""

import csv
import io
import re
from itertools import islice, tee

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.csv

from raytai.data.reading.header import HEAD, cell_kind, find_header
from raytai.data.reading.request import Request, option
from raytai.data.reading.table import Table
from raytai.errors import DataError

# What spreadsheets save text in. Leaving out the code pages that nothing writes helps the guess.
_ENCODINGS = "ascii utf_8 utf_16 utf_16_le utf_16_be utf_32 cp1252 cp1251 cp932 gb18030 cp949 cp950"
_SEPARATORS = "\t;|,"  # Where several fit, the earlier wins: commas also occur inside numbers.


def decode(content: bytes, request: Request) -> bytes:
    """The text in UTF-8, without a byte-order mark."""
    candidates = [request.encoding] if request.encoding else _ENCODINGS.split()
    match = charset_normalizer.from_bytes(
        content, cp_isolation=candidates, threshold=10, preemptive_behaviour=False
    ).best()
    if match is None:
        raise DataError(f"Cannot read the file as text; if it is, give its {option('encoding')}.")
    if match.encoding not in ("ascii", "utf_8") and not request.encoding:
        request.note(
            f"Decoded as {match.encoding}; if names look wrong, give {option('encoding')}."
        )
    return str(match).removeprefix("\ufeff").encode()


def read_delimited(content: bytes, request: Request) -> Table:
    separator = request.separator or _sniff(content)
    padded = re.compile(re.escape(separator.encode()) + rb' +"(?=[^"\r\n]+")')
    if padded.search(content[: 2**16]):  # To Arrow, a quote after a space is no quote.
        content = padded.sub(lambda _: f'{separator}"'.encode(), content)
    try:
        head, starts = _read_head(content, separator)
        names, start = find_header(head, request)
        if names is None and start and separator == "," and not request.separator:
            _check_lone_column(head[start])
        body = head[start:]
        width = len(names) if names else max(map(len, body))
        if names and body and all(len(row) == width + 1 and row[-1] for row in body):
            names, width = ["", *names], width + 1  # R leaves its row names without a header.
        stored = max(width, int(np.median([len(row) for row in body] or [0])))
        text = pa.py_buffer(content)[starts[start] :]
        columns = _parse(text, separator, stored, start + 1) if body else []
    except (csv.Error, pa.ArrowInvalid) as error:
        raise DataError(
            f"Cannot split the file into rows and columns ({str(error)[:200]}). Look for an "
            f"unclosed quote, or give {option('separator')}."
        ) from error
    labels = [*(names or []), *[None] * stored][: len(columns)]
    return Table.of(labels, columns, start + 1, from_text=True, separator=separator)


def _read_head(content: bytes, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the byte at which each starts; a row may span lines."""
    lines, copies = tee(io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline=""))
    reader = csv.reader(
        (line.replace("\0", "") for line in lines), delimiter=separator, skipinitialspace=True
    )
    rows, counts = [], [0]
    for row in islice(reader, HEAD):
        rows.append(row)
        counts.append(reader.line_num)
    sizes = np.cumsum([0, *(len(line.encode()) for line in islice(copies, counts[-1]))])
    return rows, sizes[counts].tolist()


def _sniff(content: bytes) -> str:
    """The separator, from rows in the middle of the head, clear of titles and footnotes."""
    text = re.sub('"[^"]*"|\'', "0", content[: 2**20].decode(errors="ignore"))
    lines = [line[:100_000] for line in text.splitlines()[:HEAD] if re.search(r"\d", line)]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        middle = lines[len(lines) // 2 :][: min(20, len(lines) // 4 + 1)]
        return sniffer.sniff("\n".join(middle), _SEPARATORS).delimiter
    except csv.Error:
        return ","  # One column.


def _check_lone_column(row: list[str]) -> None:
    if len(row) == 2 and all(cell.lstrip("-").isdecimal() for cell in row):
        raise DataError(
            f"{','.join(row)!r} may be one number or two, under one name. For one, pass "
            f"separator=';' (--separator ';'); for two, {option('separator', ',')}."
        )


def _parse(text: pa.Buffer, separator: str, width: int, first: int) -> list[pa.ChunkedArray]:
    """Every row as `width` cells of text. Arrow sets aside rows of another width for `csv`."""
    names = [str(column) for column in range(width)]
    odd: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd[row.number - 1] = row.text
        return "skip"

    table = pyarrow.csv.read_csv(
        text,
        pyarrow.csv.ReadOptions(use_threads=False, block_size=2**24, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    if not odd:
        return table.columns
    rows = [_fit(line, separator, width, first + at) for at, line in odd.items()]
    extra = pa.table([pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)], names)
    is_odd = np.zeros(len(table) + len(odd), dtype=bool)
    is_odd[list(odd)] = True
    order = np.where(is_odd, len(table) + is_odd.cumsum(), (~is_odd).cumsum()) - 1
    return pa.concat_tables([table, extra]).take(order).columns


def _fit(line: str, separator: str, width: int, number: int) -> list[str | None]:
    if line.count('"') % 2 and len(line.splitlines()) > 1:
        raise csv.Error(f"row {number} runs on to the end")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    if any(cell.strip() for cell in cells[width:]):
        if sum(cell_kind(cell) in ("number", "date") for cell in cells) > 1:
            raise DataError(
                f"Row {number} has {len(cells)} cells where the table has {width}: {line[:80]!r}. "
                f"Put quotes around text that holds {separator!r}, or give {option('separator')}."
            )
        cells = [line]  # A footnote with separators in it.
    return [cell or None for cell in [*cells, *[""] * width][:width]]
