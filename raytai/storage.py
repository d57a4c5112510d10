"""Folders on any file system that pyarrow opens, with atomic writes and format versions."""

import contextlib
import json
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from raytai.errors import StorageError

Location = str | os.PathLike[str]


class Folder:
    """A local folder or a URI. A reader sees a file whole or not at all."""

    def __init__(self, location: Location) -> None:
        self.location = os.fspath(location)
        with self._failing("open", ""):
            if "://" in self.location:
                self.filesystem, self.path = fs.FileSystem.from_uri(self.location)
            else:
                self.filesystem = fs.LocalFileSystem()
                self.path = Path(location).expanduser().resolve().as_posix()

    def names(self, suffix: str = "") -> list[str]:
        """The finished files that end in `suffix`, sorted. A missing folder has none."""
        with self._failing("list", ""):
            files = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        names = (file.base_name for file in files if file.is_file)
        return sorted(name for name in names if name.endswith(suffix) and name[0] != ".")

    def read(self, name: str) -> bytes:
        with self._failing("read", name), self.filesystem.open_input_file(self._at(name)) as file:
            return file.read()

    def write(self, name: str, content: bytes) -> None:
        draft = self._at(f".{uuid.uuid4().hex}.tmp")
        with self._failing("write", name):
            try:
                self.filesystem.create_dir(self.path)
                with self.filesystem.open_output_stream(draft) as file:
                    file.write(content)
                self.filesystem.move(draft, self._at(name))
            except OSError:
                with contextlib.suppress(OSError):
                    self.filesystem.delete_file(draft)
                raise

    def delete(self, name: str) -> None:
        with self._failing("delete", name), contextlib.suppress(FileNotFoundError):
            self.filesystem.delete_file(self._at(name))

    def read_table(self, name: str) -> pa.Table:
        with self._failing("read", name):
            return pq.ParquetFile(pa.BufferReader(self.read(name))).read()

    def write_table(self, name: str, table: pa.Table) -> None:
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, compression="zstd")
        self.write(name, sink.getvalue().to_pybytes())

    def read_record(self, name: str, *, version: int) -> dict[str, Any]:
        """Read what `write_record` wrote, refusing a format newer than `version`."""
        with self._failing("read", name):
            record = json.loads(self.read(name))
            found = int(record.pop("format_version"))
        if found > version:
            raise StorageError(
                f"{self.location}/{name} has format version {found}, and this raytai reads up to "
                f"{version}; upgrade raytai."
            )
        return record

    def write_record(self, name: str, record: dict[str, Any], *, version: int) -> None:
        """Write a JSON object, stamped with its format version."""
        self.write(name, json.dumps({"format_version": version, **record}, indent=1).encode())

    def _at(self, name: str) -> str:
        return f"{self.path}/{name}"

    @contextlib.contextmanager
    def _failing(self, action: str, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, KeyError) as error:
            raise StorageError(
                f"Cannot {action} {self.location}/{name}: {error}. Check the location, its "
                "permissions and its free space; nothing already stored was changed."
            ) from error
