"""CSV and its relatives, as a table of text."""

import codecs
import contextlib
import csv
import io
import re
from itertools import islice, tee
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from raytai.data.reading.header import HEAD, cell_kind, find_header
from raytai.data.reading.request import Request, option
from raytai.data.reading.table import Table
from raytai.errors import DataError

# What spreadsheets save text in. Leaving out the code pages that nothing writes helps the guess.
_ENCODINGS = (
    "ascii utf-8 utf-8-sig utf-16 utf-32 cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp932 "
    "gb18030 cp949 big5hkscs"
)
_SAMPLE = 2**23  # Bytes that the encoding is told from.
_WORDLESS = b"0123456789-\x1a"  # They would drown the few letters that tell code pages apart.
_SEPARATORS = ",;\t|"
_LONE_COLUMN = "\x1f"  # Arrow needs a separator even where there is none.
Dialect = dict[str, Any]


def decode(content: pa.Buffer, request: Request) -> pa.Buffer:
    """The text in UTF-8, without a byte-order mark."""
    import chardet

    # chardet excuses broken UTF-8 in a sample's last bytes, which is right only if it was cut.
    head = bytes(content[:_SAMPLE]) + b"\n" * 4 * (len(content) <= _SAMPLE)
    words = head[:4] + head[4:].translate(None, _WORDLESS)  # A byte-order mark stays whole.
    encoding = (
        request.encoding
        or chardet.detect(words, max_bytes=_SAMPLE, include_encodings=_ENCODINGS.split())[
            "encoding"
        ]
    )
    try:
        codec = codecs.lookup(encoding or "binary").name
        if codec not in ("ascii", "utf-8", "utf-8-sig"):
            content = pa.py_buffer(str(content, codec).encode())
        bounds = pa.py_buffer(np.array([0, len(content)], dtype=np.int64))
        pa.LargeStringArray.from_buffers(1, bounds, content).validate(full=True)
    except (UnicodeError, LookupError, pa.ArrowInvalid) as error:
        raise DataError(
            f"Cannot read the file as text. If it is text, give its {option('encoding')}; if not, "
            "save it as CSV, xlsx or Parquet."
        ) from error
    if not (request.encoding or codec.startswith(("ascii", "utf"))):
        request.note(f"Decoded as {codec}; if names look wrong, give {option('encoding')}.")
    return content[3:] if bytes(content[:3]) == codecs.BOM_UTF8 else content


def read_delimited(content: pa.Buffer, request: Request) -> Table:
    if request.separator == " ":  # Columns may be lined up with several.
        content = pa.py_buffer(re.sub(rb"(?m)^ +| +(?= )", b"", bytes(content)))
    dialect = _dialect(content, request)
    try:
        head, starts = _read_head(content, dialect)
        names, start = find_header(head, request)
        body = head[start:]
        if names and _has_row_names(names, body):
            names = ["", *names]
        _check_commas(names, body, dialect, request)
        # Rows may all end in separators that the header lacks.
        width = max(len(names or max(body, key=len)), int(np.median([*map(len, body)] or [0])))
        columns = _parse(content[starts[start] :], dialect, width, start + 1) if body else []
    except (csv.Error, pa.ArrowInvalid) as error:
        raise DataError(
            f"Cannot split the file into rows and columns ({str(error)[:200]}). Look for an "
            f"unclosed quote, or give {option('separator')}."
        ) from error
    labels = [*(names or []), *[None] * width][: len(columns)]
    return Table.of(labels, columns, start + 1, from_text=True, separator=dialect["delimiter"])


def _dialect(content: pa.Buffer, request: Request) -> Dialect:
    import clevercsv

    sample = "\n".join(str(content[: 2**15], "utf-8", "ignore").splitlines()[:100])
    found = (
        clevercsv.dialect.SimpleDialect(request.separator, "", "")
        if request.separator
        else clevercsv.Sniffer().sniff(sample, _SEPARATORS)
    )
    if found is None:
        raise DataError(f"Cannot tell what separates the cells; give the {option('separator')}.")
    return {"delimiter": found.delimiter or _LONE_COLUMN, "quotechar": found.quotechar or '"'}


def _read_head(content: pa.Buffer, dialect: Dialect) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the byte at which each starts; a row may span lines."""
    lines, copies = tee(io.TextIOWrapper(pa.BufferReader(content), encoding="utf-8", newline=""))
    reader = csv.reader(
        (line.replace("\0", "") for line in lines), skipinitialspace=True, **dialect
    )
    rows, counts = [], [0]
    for row in islice(reader, HEAD):
        rows.append(row)
        counts.append(reader.line_num)
    sizes = np.cumsum([0, *(len(line.encode()) for line in islice(copies, counts[-1]))])
    return rows, sizes[counts].tolist()


def _has_row_names(names: list[str], body: list[list[str]]) -> bool:
    """R numbers its rows in a first column that it leaves out of the header."""
    numbered = all(row[:1] == [str(number)] for number, row in enumerate(body, 1))
    return numbered and all(len(row) == len(names) + 1 for row in body)


def _check_commas(
    names: list[str] | None, body: list[list[str]], dialect: Dialect, request: Request
) -> None:
    """Refuse rows that a comma inside a number may have split."""
    if dialect["delimiter"] != "," or request.separator or not body:
        return
    row = sorted(body, key=len)[len(body) // 2]
    if len(names or []) < 2 and len(row) == 2 and all(c.lstrip("-").isdecimal() for c in row):
        raise DataError(
            f"{','.join(row)!r} may be one number or two. For one, pass separator=';' "
            f"(--separator ';'); for two, {option('separator', ',')}."
        )
    if names and "number" in map(cell_kind, row[len(names) :]):
        raise DataError(
            f"Rows such as {','.join(row)[:80]!r} have more cells than the header has names. Put "
            f"quotes around what holds a comma, or give the {option('separator')}."
        )


def _holds(text: pa.Buffer, character: str) -> bool:
    pieces = (bytes(text[at : at + 2**18]) for at in range(0, len(text), 2**18))
    return any(character.encode() in piece for piece in pieces)


def _parse(text: pa.Buffer, dialect: Dialect, width: int, first: int) -> list[pa.ChunkedArray]:
    """Every row as `width` cells of text. Arrow sets aside rows of another width for `csv`."""
    names = [str(column) for column in range(width)]
    odd: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd[row.number - 1] = row.text
        return "skip"

    parsing = pyarrow.csv.ParseOptions(
        delimiter=dialect["delimiter"],
        quote_char=dialect["quotechar"],
        newlines_in_values=_holds(text, dialect["quotechar"]),  # Allowing them costs time.
        ignore_empty_lines=False,
    )
    converting = pyarrow.csv.ConvertOptions(
        check_utf8=False,
        column_types=dict.fromkeys(names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
    )
    block = min(2**20 + 2**10 * width, 2**30)  # Small enough for the cache, and many rows long.
    reading = pyarrow.csv.ReadOptions(block_size=block, column_names=names)
    with contextlib.suppress(pa.ArrowInvalid):
        return pyarrow.csv.read_csv(text, reading, parsing, converting).columns
    reading.use_threads, parsing.invalid_row_handler = False, set_aside  # Threads lose row numbers.
    table = pyarrow.csv.read_csv(text, reading, parsing, converting)
    rows = [_fit(line, dialect, width, first + row) for row, line in odd.items()]
    extra = pa.table([pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)], names)
    is_odd = np.zeros(len(table) + len(odd), dtype=bool)
    is_odd[list(odd)] = True
    order = np.where(is_odd, len(table) + is_odd.cumsum(), (~is_odd).cumsum()) - 1
    return pa.concat_tables([table, extra]).take(order).columns


def _fit(line: str, dialect: Dialect, width: int, number: int) -> list[str | None]:
    if line.count('"') % 2 and len(line.splitlines()) > 1:
        raise csv.Error(f"row {number} runs on to the end")
    cells = next(csv.reader([line], skipinitialspace=True, **dialect), [])
    if any(cell.strip() for cell in cells[width:]):
        if sum(cell_kind(cell) in ("number", "date") for cell in cells) > 1:
            raise DataError(
                f"Row {number} has {len(cells)} cells where the table has {width}: {line[:80]!r}. "
                f"Put quotes around a cell that holds the separator, or give {option('separator')}."
            )
        cells = [line]  # A footnote with separators in it.
    return [cell or None for cell in [*cells, *[""] * width][:width]]
