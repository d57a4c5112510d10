"""What the caller of `read` asked for, the notes taken on the way, and the limits on size."""

import codecs
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from raytai.data.frequencies import Frequency
from raytai.errors import ConfigError, DataError

MAX_BYTES = 4 * 2**30
MAX_POINTS = 500_000_000
_NAMED_SEPARATORS: dict[str | None, str] = {"tab": "\t", r"\t": "\t", "space": " "}


@dataclass
class Request:
    """The options of `read`, which documents them."""

    time: tuple[str, ...] = ()
    id: tuple[str, ...] = ()
    target: tuple[str, ...] = ()
    freq: Frequency = None
    missing: tuple[str, ...] = ()
    duplicates: str | None = None
    zero_gaps: bool = False
    dayfirst: bool | None = None
    date_format: str | None = None
    timezone: str | None = None
    decimal: str | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.duplicates not in (None, "sum", "mean", "last"):
            raise ConfigError(f"{option('duplicates')} takes sum, mean or last.")
        if self.decimal not in (None, ".", ","):
            raise ConfigError(f"{option('decimal')} takes '.' or ','.")
        self.separator = _NAMED_SEPARATORS.get(self.separator, self.separator)
        if self.separator is not None and len(self.separator.encode()) != 1:
            raise ConfigError(f"{option('separator')} takes one character, tab or space.")
        try:
            if self.encoding is not None:
                codecs.lookup(self.encoding)
            if self.timezone is not None:
                pd.Timestamp(0, tz=self.timezone)
        except (LookupError, ValueError) as error:
            raise ConfigError(
                f"{error}. {option('timezone')} takes a name such as Europe/Berlin, and "
                f"{option('encoding')} one such as cp1252."
            ) from error

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def option(name: str, value: str | None = None) -> str:
    """An option as it is spelled in Python and on the command line."""
    flag = "--" + name.replace("_", "-")
    return f"{name}= ({flag})" if value is None else f"{name}={value!r} ({flag} {value})"


def listing(items: Iterable[Any], most: int = 6) -> str:
    """The first few items, quoted so that control characters in users' text stay inert."""
    shown = [repr(item[:80]) if isinstance(item, str) else str(item) for item in items]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def check_size(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise DataError(f"The data is past the limit of {limit:,} {what}; read it in parts.")
