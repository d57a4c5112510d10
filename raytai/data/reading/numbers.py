"""Numbers as people and spreadsheets spell them, and what stands in for a missing one."""

import contextlib
import re
import unicodedata
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raytai.data.reading.request import Request, listing, option
from raytai.data.reading.table import PADDING, Table, convert, distinct, is_text, mask, peek, trim
from raytai.errors import DataError

_ABSENT = r"- -- --- . .. ... : ? na n/a n.a. n.a <na> nan nat nd n.d. null none nil missing \n"
_SHEET_ERRORS = "#n/a #na #nv #div/0! #value! #ref! #name? #num! #null! #wert! #bezug! #n/d"
MISSING = frozenset(["", *_ABSENT.split(), *_SHEET_ERRORS.split()])
_CURRENCY = r"(?:(?:us|r|a|c)?[$€£¥₹₩₽]|(?:chf|eur|usd|gbp|kr\.?|rs\.?) )"
# Rewrites, in order, that leave only a sign, digits and marks. Python and RE2 read them alike.
_TIDYING = (
    ("[\u2212\u2013\u2014]", "-"),
    (f"^{_CURRENCY} *-$|^- +{_CURRENCY}$", "0"),  # How the accounting format shows zero.
    (rf"^'|^\+|{_CURRENCY} ?| ?%$", ""),
    (r"(\d)[.,]--? ?$", r"\1"),
    (r"^\((.*\d) ?\)$|^(.*\d) ?-$", r"-\1\2"),
    *[("(\\d)[ '\u2019](\\d\\d\\d)\\b", r"\1\2")] * 2,
    (r"^(-?) +| +$", r"\1"),
)
# Without a space, only well-known units: 12b and 3rd are names.
_UNIT = r"(?P<digit>\d)(?P<unit> [^\d\s][^\s]{0,7}|°[cf]?|k[gm]|[km]?wh|[km]w|mm|lbs)$"
_MULTIPLIER = r"\d (k|m|b|bn|mn|mio\.?|mrd\.?|tsd\.?|million|billion)$"
_SPELLINGS = {
    mark: (
        rf"^-?(?:(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}]\d\d\d?)*[{other}]\d{{3}})(?:[{mark}]\d*)?"
        rf"|[{mark}]\d+)(?:e[+-]?\d+)?|inf|infinity|∞)$"
    )
    for mark, other in (".,", ",.")
}
_EITHER_WAY = re.compile(r"\s*-?\d{1,3}(\.\d{3})?\s*")
_NINES = re.compile(r"-?9{3,}(\.9+)?|-99(\.9+)?")


def is_missing(text: str) -> bool:
    return text.strip(PADDING).lower().replace("\u2013", "-").replace("\u2014", "-") in MISSING


def is_number(text: str) -> bool:
    if text.replace(".", "", 1).isdecimal():
        return True
    text = re.sub(_UNIT, r"\1", unicodedata.normalize("NFKC", text).strip(PADDING).lower())
    for pattern, replacement in _TIDYING:
        text = re.sub(pattern, replacement, text)
    return any(re.match(spelling, text) for spelling in _SPELLINGS.values())


class Numbers:
    """Turns a table's columns into floats. One column's decimal mark can settle another's."""

    def __init__(self, table: Table, request: Request) -> None:
        self.table, self.request = table, request

    def parse(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The values, NaN where there is none, and the positions of cells that are no number."""
        column = self.table.columns[name]
        if pa.types.is_timestamp(column.type):
            raise DataError(f"Column {name!r} holds dates; choose another with {option('target')}.")
        if not is_text(column) or self._seems_plain(column):
            with contextlib.suppress(pa.ArrowInvalid):
                return convert(column, pa.float64(), "f8"), np.empty(0, dtype=int)
        at, cells = distinct(column)
        cells = self._tidy(cells)
        mark = self.request.decimal or self._find_mark(cells, name)
        valid = pc.match_substring_regex(cells, _SPELLINGS[mark])
        bad = ~mask(valid) & mask(cells.is_valid())
        for old, new in ((",."[mark == ","], ""), (mark, "."), ("∞", "inf")):
            cells = pc.replace_substring(cells, old, new)
        values = pc.if_else(valid, cells, None).cast(pa.float64())
        return values.to_numpy(zero_copy_only=False)[at], np.flatnonzero(bad[at])

    def values(self, name: str) -> np.ndarray:
        """A column that must hold numbers only."""
        values, bad = self.parse(name)
        if len(bad):
            raise DataError(
                f"{self.table.cell(name, bad[0])}, which is not a number like the others. Correct "
                f"it, or pass it as {option('missing')} if it stands for a missing value."
            )
        return values

    def _seems_plain(self, column: pa.ChunkedArray) -> bool:
        if self.request.decimal is not None:
            return self.request.decimal == "."
        doubtful = all(_EITHER_WAY.fullmatch(cell) for cell in peek(column))
        return not (doubtful and pc.any(pc.match_substring(column, ".")).as_py())

    def _tidy(self, cells: pa.Array) -> pa.Array:
        """Bare numbers, with null for what is missing."""
        cells = pc.utf8_lower(trim(pc.utf8_normalize(cells, "NFKC")))
        absent = pa.array([*MISSING, *(text.strip().lower() for text in self.request.missing)])
        cells = pc.if_else(pc.is_in(cells, absent), None, cells)
        units = pc.extract_regex(cells, _UNIT).flatten()[1]
        scaled = pc.match_substring_regex(cells, _MULTIPLIER)
        # Mixed units, or 900 beside 1.2 k, are not numbers of one series.
        if pc.count_distinct(units).as_py() == pc.count_distinct(scaled).as_py() == 1:
            cells = pc.replace_substring_regex(cells, _UNIT, r"\1")
        for pattern, replacement in _TIDYING:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
        return pc.if_else(pc.is_in(cells, absent), None, cells)

    def _find_mark(self, cells: pa.Array, name: str) -> str:
        mark = _proven_mark(cells)
        if mark is None:
            marked = cells.filter(pc.match_substring_regex(cells, r"^-?\d+[.,]\d+$"))
            if not len(marked):
                return "."
            example = marked[0].as_py()
            mark = self._likely_mark(cells, example[-4])
            if mark is None:
                raise DataError(
                    f"In column {name!r}, the mark in {example!r} may set off decimals or "
                    f"thousands. Give the decimal mark with {option('decimal')}."
                )
            if "," in (mark, example[-4]):
                role = "decimals" if mark in example else "thousands"
                self.request.note(f"The {example[-4]!r} in numbers sets off {role}.")
        elif mark == ",":
            self.request.note("The ',' in numbers sets off decimals.")
        return mark

    def _likely_mark(self, cells: pa.Array, seen: str) -> str | None:
        """The decimal mark, where every number has exactly three digits after the mark `seen`."""
        # Whatever writes 480 without decimals would write 1.4, not 1.400: that is 1400.
        grouped = all(
            pc.any(pc.match_substring_regex(cells, pattern)).as_py()
            for pattern in (r"^-?\d{3}$", r"[.,]\d\d0$")
        )
        separator = self.table.separator
        if len(self._marks_elsewhere) == 1:
            return next(iter(self._marks_elsewhere))
        if seen == ",":
            if separator == ";":
                return None if grouped else ","
            return "." if grouped or separator == "," else None
        if separator == ";":
            return "," if grouped else None
        return None if grouped else "."

    @cached_property
    def _marks_elsewhere(self) -> set[str]:
        samples = (peek(column) for column in self.table.columns.values() if is_text(column))
        numeric = (cells for cells in samples if cells and all(map(is_number, cells[:5])))
        marks = (_proven_mark(self._tidy(pa.array(cells))) for cells in numeric)
        return {mark for mark in marks if mark}


def _proven_mark(cells: pa.Array) -> str | None:
    """The decimal mark under which more cells are numbers."""
    point, comma = (mask(pc.match_substring_regex(cells, _SPELLINGS[mark])) for mark in ".,")
    if (point == comma).all():
        return None
    return "." if point.sum() >= comma.sum() else ","


def clear_missing(values: np.ndarray, request: Request) -> np.ndarray:
    """NaN in place of infinities and of the numbers that the user called missing."""
    gone = np.isinf(values)
    if gone.any():
        request.note(f"{gone.sum():,} infinite value(s) count as missing.")
    for text in request.missing:
        with contextlib.suppress(ValueError):
            gone |= values == float(text)
    return np.where(gone, np.nan, values) if gone.any() else values


def check_stand_ins(values: np.ndarray, name: str, request: Request) -> None:
    """Refuse a round extreme, such as -200 or 9999, that lies far from all other values."""
    if "none" in request.missing or not len(values):
        return
    for sign, extreme in ((-1, np.fmin.reduce(values)), (1, np.fmax.reduce(values))):
        text = f"{extreme:.12g}"
        nines = bool(_NINES.fullmatch(text))
        if not sign * extreme > 0 or not (nines or (sign < 0 and extreme % 100 == 0)):
            continue
        count = int((values == extreme).sum())
        rest = sign * values[(values != extreme) & ~np.isnan(values)]
        if (count < 2 and not (nines and sign < 0)) or len(np.unique(rest[:10_000])) < 5:
            continue
        # Real returns or losses come in many sizes, and real peaks have neighbours.
        if rest.max() <= 0 or abs(extreme) - rest.max() > max(np.ptp(rest), 2 * rest.max()):
            raise DataError(
                f"{listing([name])} holds {text} {count:,} time(s), far from its other values. If "
                f"that stands for a missing value, pass {option('missing', text)}; if it is real, "
                f"{option('missing', 'none')}."
            )
