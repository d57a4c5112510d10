"""Files and objects of every kind, opened as a table or straight as a panel."""

import contextlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from raytai.data.frequencies import parse_frequency
from raytai.data.panel import Panel
from raytai.data.reading.delimited import decode, read_delimited
from raytai.data.reading.records import read_arrays, read_gluonts, read_tsf
from raytai.data.reading.request import MAX_BYTES, MAX_POINTS, Request, check_size
from raytai.data.reading.table import Table
from raytai.data.reading.workbook import read_workbook
from raytai.errors import DataError

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


def open_source(source: Any, request: Request) -> Table | Panel:
    if isinstance(source, str | os.PathLike):
        return _open_file(os.fspath(source), request)
    if isinstance(source, pd.Series):
        index = source.index
        if not (pd.api.types.is_numeric_dtype(index) and index.name is None):
            name = "y" if source.name is None or source.name in index.names else source.name
            return _from_pandas(source.to_frame(name), request)
        panel = read_arrays(source.to_numpy(), request)
        return (
            panel
            if source.name is None
            else replace(panel, ids=pd.Index([source.name], tupleize_cols=False))
        )
    if isinstance(source, pd.DataFrame):
        return _from_pandas(source, request)
    if isinstance(source, np.ndarray) and source.dtype.names is None:
        return read_arrays(source, request)
    if isinstance(source, list | tuple) and source and isinstance(source[0], Mapping):
        if np.ndim(source[0].get("target", 0)) > 0:
            return read_gluonts(source, request)
        return _from_pandas(_frame(source), request)
    if isinstance(source, Mapping | np.ndarray):
        return _from_pandas(_frame(source), request)
    if type(source).__module__.startswith("polars"):
        source = (source.collect() if hasattr(source, "collect") else source).to_arrow()
    if isinstance(source, pa.Table | pa.RecordBatch):
        return _from_arrow(source, request)
    if hasattr(source, "read"):
        content = source.read(MAX_BYTES + 1)
        content = content.encode() if isinstance(content, str) else content
        return _open_bytes(pa.py_buffer(content), request)
    return read_arrays(source, request)


def _frame(source: Any) -> pd.DataFrame:
    try:
        return pd.DataFrame(source)
    except (ValueError, TypeError, AttributeError) as error:
        raise DataError(f"The records or columns do not form a table: {error}.") from error


def _from_pandas(frame: pd.DataFrame, request: Request) -> Table:
    index, labels, columns = frame.index, [], []
    if isinstance(index, pd.DatetimeIndex) and index.freq and index.freq.n > 0 and not request.time:
        request.freq = request.freq or index.freq
    for level, name in enumerate(index.names):
        values = index.get_level_values(level)
        if name not in frame.columns.to_flat_index() and (
            name is not None or values.dtype.kind not in "iuf"
        ):
            labels.append(name)
            columns.append(values)
    for label, column in frame.items():
        labels.append(
            "/".join(filter(None, map(str, label))) if isinstance(label, tuple) else label
        )
        columns.append(column)
    return Table.of(labels, [_to_arrow(column) for column in columns], 0)


def _to_arrow(column: pd.Series | pd.Index) -> Any:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = pd.PeriodIndex(column).to_timestamp()
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):  # Objects of mixed types.
        missing = np.asarray(pd.isna(column))
        return pa.array([str(cell) for cell in column], pa.string(), mask=missing)


def _from_arrow(table: pa.Table | pa.RecordBatch, request: Request) -> Table | Panel:
    names = table.schema.names
    if "target" in names and pa.types.is_nested(table.schema.field("target").type):
        return read_gluonts(table.to_pandas().to_dict("records"), request)
    if any(isinstance(kind, pa.ExtensionType) for kind in table.schema.types):
        return _from_pandas(table.to_pandas(), request)  # Periods.
    labels = [None if name.startswith("__index_level_") else name for name in names]
    kept = [
        at for at, label in enumerate(labels) if label or not pa.types.is_integer(table[at].type)
    ]
    return Table.of([labels[at] for at in kept], [table[at] for at in kept], 0)


def _open_file(location: str, request: Request) -> Table | Panel:
    try:
        if "://" in location:
            system, path = fs.FileSystem.from_uri(location)
        else:
            system, path = (
                fs.LocalFileSystem(use_mmap=True),
                Path(location).expanduser().absolute().as_posix(),
            )
        found = system.get_file_info(path)
        if found.type == fs.FileType.NotFound:
            raise DataError(f"There is no file {location[:200]!r}; check the path.")
        if found.type == fs.FileType.Directory:
            parts = pq.ParquetDataset(path, filesystem=system)
            check_size(sum(part.count_rows() for part in parts.fragments), MAX_POINTS, "points")
            return _from_arrow(parts.read(), request)
        check_size(found.size or 0, MAX_BYTES, "bytes")
        if request.freq is None and re.search(r"(?i)\.jsonl?(\.gz)?$", path):
            _read_gluonts_metadata(system, Path(path), request)
        return _open_bytes(_read_bytes(system, path), request)
    except (OSError, pa.ArrowException) as error:
        raise DataError(
            f"Cannot read {location}: {str(error)[:300]}. It must be a whole, readable file, or a "
            "folder of Parquet files."
        ) from error


def _read_bytes(system: fs.FileSystem, path: str) -> pa.Buffer:
    compression = _COMPRESSIONS.get(Path(path).suffix.lower())
    if compression is None:
        with system.open_input_file(path) as file:
            return file.read_buffer()  # A local file is mapped, not copied.
    content = bytearray()
    with system.open_input_stream(path, compression) as stream:
        while len(content) <= MAX_BYTES and (part := stream.read(2**24)):
            content += part
    return pa.py_buffer(content)


def _read_gluonts_metadata(system: fs.FileSystem, path: Path, request: Request) -> None:
    """GluonTS keeps the frequency in `metadata.json`, above the `train` and `test` folders."""
    folder = path.parent.parent if path.parent.name in ("train", "test") else path.parent
    with contextlib.suppress(OSError, ValueError, AttributeError):
        metadata = json.loads(bytes(_read_bytes(system, (folder / "metadata.json").as_posix())))
        request.freq = parse_frequency(metadata.get("freq") or metadata.get("time_granularity"))
        if request.freq is not None:
            request.note("Took the frequency from metadata.json.")


def _open_bytes(content: pa.Buffer, request: Request) -> Table | Panel:
    """Tell a file's kind by its content, since names are often wrong."""
    check_size(len(content), MAX_BYTES, "bytes")
    if not len(content):
        raise DataError("There is no data: the file is empty.")
    magic = bytes(content[:4])
    if magic == b"PAR1":
        file = pq.ParquetFile(pa.BufferReader(content))
        check_size(file.metadata.num_rows, MAX_POINTS, "points")
        return _from_arrow(file.read(), request)
    if magic == b"PK\x03\x04":
        return read_workbook(bytes(content), request)
    if magic == b"\xd0\xcf\x11\xe0":
        raise DataError("This is an old or a locked Excel file; save it as plain xlsx or CSV.")
    content = decode(content, request)
    if re.search(rb"(?m)^@data\s*$", bytes(content[: 2**16])):
        return read_tsf(str(content, "utf-8"), request)
    if re.match(rb"\s*(\{\s*\"|\[\s*[\[{\d-])", bytes(content[:1000])):
        return open_source(_parse_json(str(content, "utf-8")), request)
    return read_delimited(content, request)


def _parse_json(text: str) -> Any:
    """One document, or a list of the documents that follow each other."""
    documents, position, decoder, space = [], 0, json.JSONDecoder(), re.compile(r"\S")
    try:
        while start := space.search(text, position):
            document, position = decoder.raw_decode(text, start.start())
            documents.append(document)
    except (ValueError, RecursionError) as error:
        raise DataError(f"The file is not valid JSON ({error}); correct it.") from error
    lone = len(documents) == 1 and not (isinstance(documents[0], dict) and "start" in documents[0])
    return documents[0] if lone else documents
