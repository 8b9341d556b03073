"""Reading columns of text and numbers from a CSV file, as programs and spreadsheets save one.

The separator is the one that splits some line into the required headers. `csv.Sniffer` fails on a
title line or a short row, and can take decimal commas for separators. Libraries that parse local
number formats, such as Babel, need the locale, which a CSV file does not give.
"""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from pathlib import Path
from typing import NamedTuple

from yahtzee_agents.support.csv_writing import as_cell
from yahtzee_env import InputError
from yahtzee_env.support.documents import read_text
from yahtzee_env.support.errors import quoted
from yahtzee_env.support.strings import plain

MAX_BYTES = 32 * 2**20
_SEPARATORS = ",;\t|"
_MISSING = ("", "-", "–", "—", "na", "n/a", "#n/a", "nan", "none", "null")
_TOTALS = ("total", "sum", "average", "mean")
# A pattern for each decimal mark. The other mark may separate thousands.
_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"[-+]?(\d+|[1-9]\d?\d?([{other} _'\u2019]\d\d\d)+|(?=[{mark}]\d))"
        rf"([{mark}]\d*)?(e[-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


class Row(NamedTuple):
    where: str
    texts: dict[str, str]  # by column; empty cells are left out
    numbers: dict[str, float]


def _text(path: Path) -> str:
    with path.open("rb") as file:
        if file.read(4) in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
            raise InputError(f"{path} is a workbook or an archive. Save the sheet as CSV.")
    # Names that look the same must be the same, or one run would be read as two.
    return unicodedata.normalize("NFC", read_text(path, MAX_BYTES)).replace("\xa0", " ")


def _lines(path: Path, text: str, separator: str) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells) and not cells[0].startswith("# "):
                yield f"{path}, line {reader.line_num}", cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: not valid CSV ({error}).") from None


def _normalised(cell: str) -> str:
    return plain(cell).replace("−", "-").removeprefix("'")


def _decimal_marks(cells: Iterable[str], separator: str) -> str:
    """The possible decimal marks. The first number that fits only one of them decides."""
    for cell in map(_normalised, cells):
        marks = [mark for mark, pattern in _NUMBER_PATTERNS.items() if pattern.fullmatch(cell)]
        if len(marks) == 1:
            return marks[0]
    return "." if separator == "," else ".,"


def _number(where: str, column: str, cell: str, marks: str) -> float:
    text = _normalised(cell)
    values = {
        float(re.sub(rf"[^-+\de{mark}]", "", text).replace(",", "."))
        for mark in marks
        if _NUMBER_PATTERNS[mark].fullmatch(text)
    }
    if len(values) > 1:
        raise InputError(
            f"{where}: {column} {quoted(cell)} may be {min(values):g} or {max(values):g}. "
            "Save the file with commas between cells, and points for decimals."
        )
    if not values or not math.isfinite(value := values.pop()):
        example = f"1250{marks[0]}5"
        raise InputError(f"{where}: {column} must be a number like {example}, not {quoted(cell)}.")
    return value


def _unescaped(cell: str) -> str:
    """`cell` without the apostrophe that `as_cell` puts before a name such as `=x` or `007`."""
    return cell[1:] if as_cell(cell[1:]) == cell else cell


class Sheet(NamedTuple):
    where: str  # of the headers
    headers: list[str]
    lines: list[tuple[str, list[str]]]
    separator: str

    def rows(self, texts: Mapping[str, int], numbers: Mapping[str, int]) -> list[Row]:
        """The columns at these indices, by name. Raises InputError for an invalid row."""

        def named(cells: list[str], columns: Mapping[str, int]) -> dict[str, str]:
            return {name: cells[i] for name, i in columns.items() if i < len(cells) and cells[i]}

        every_number = (cell for _, cells in self.lines for cell in named(cells, numbers).values())
        marks, rows = _decimal_marks(every_number, self.separator), []
        for where, cells in self.lines:
            if any(cells[len(self.headers) :]):
                raise InputError(
                    f"{where} has more cells than there are columns. Quote any with a comma."
                )
            words = {name: _unescaped(cell) for name, cell in named(cells, texts).items()}
            figures = {
                name: _number(where, name, cell, marks)
                for name, cell in named(cells, numbers).items()
                if plain(cell) not in _MISSING
            }
            rows.append(Row(where, words, figures))
        return rows


def _without_total(lines: list[tuple[str, list[str]]]) -> list[tuple[str, list[str]]]:
    """A spreadsheet's last row may sum up the others, under a label where they have a number."""
    if len(lines) > 1 and plain(lines[-1][1][0]) in _TOTALS:
        is_labelled = any(cells[0][:1].isalpha() for _, cells in lines[:-1])
        return lines if is_labelled else lines[:-1]
    return lines


def read_sheet(path: Path, missing: Callable[[list[str]], Sized]) -> Sheet:
    """A CSV file from the first line that has no column `missing`. A title or notes may precede it.

    If every line lacks some, the sheet has no rows, and its headers are the closest line.
    """
    text, closest = _text(path), Sheet(str(path), [], [], ",")
    best = len(missing([])), 1
    for separator in _SEPARATORS:
        lines = _lines(path, text, separator)
        for where, headers in lines:
            if not (lacks := len(missing(headers))):
                rows = [line for line in lines if line[1] != headers]
                return Sheet(where, headers, _without_total(rows), separator)
            if (rank := (lacks, -sum(cell[:1].isalpha() for cell in headers))) < best:
                closest, best = Sheet(where, headers, [], separator), rank
    return closest
