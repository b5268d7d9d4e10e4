"""Tables as people save them, and CSV files that are safe to open in a spreadsheet."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd
from charset_normalizer import from_bytes

from everylabel.common.errors import InputError
from everylabel.common.files import write_text
from everylabel.common.log import log

SUFFIXES = (".csv", ".tsv", ".xlsx")
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # rows
_FORMULA = re.compile(r"[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?[\d.]+(e[+-]?\d+)?")
_WHOLE_NUMBER = re.compile(r"0*(\d+)(?:[.,]0+)?")
_END = "\uffff"  # never in text, so a cell that holds it has run past the end of the file
_COUNTED = r"(rows?|records|entries|images|photos|photographs|files|labels|votes|species|taxa)"
# Only set phrases: any other lone cell may be an image without a label, or a top node.
_FOOTER = re.compile(
    rf"(grand )?totals?( {_COUNTED})?( ?[:=])?( [\d ,.]+)?( {_COUNTED})?"
    rf"|\(?\d[\d,.]* {_COUNTED}( in total| affected| selected)?[.)]?"
    r"|(total|sum|count|source|notes?|exported|generated):.*|(exported|generated) (on|by|from) .*|```"
)
# What R, pandas, databases and people put into a cell that has no value.
BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "<na>", "null", "-", "--", "–", "—", "?"})

Rows = Iterator[tuple[int, list[str]]]


def find_sheet(folder: Path, stem: str) -> Path | None:
    """The file `stem`.csv, .tsv or .xlsx in a folder, in any letter case."""
    wanted = {stem + suffix for suffix in SUFFIXES}
    found = sorted(path for path in folder.iterdir() if path.name.lower() in wanted)
    if len(found) > 1:
        raise InputError(f"{folder} holds both {found[0].name} and {found[1].name}. Keep the one that is current.")
    return found[0] if found else None


def read_sheet(
    path: Path,
    columns: Sequence[str],
    *,
    also_accept: Callable[[list[str]], bool] | None = None,
    alternative: str = "",
) -> pd.DataFrame:
    """The rows below the first header that has all `columns`, as trimmed text, indexed by their line in the file.

    Column names come back in lower case. `also_accept` may recognise a header of another kind, which
    `alternative` describes for the message.
    """
    fault = None
    for rows in _readings(path):
        headers = ([_clean(cell).lower() for cell in cells] for _, cells in islice(rows, _HEADER_WITHIN))
        try:
            header = next((h for h in headers if set(columns) <= set(h) or (also_accept and also_accept(h))), None)
        except InputError as error:  # quotation marks may pair up under another separator
            header, fault = None, fault or error
        if header:
            return _body(path, header, rows)
    raise fault or InputError(
        f"{path.name}: found no header row with the columns {', '.join(columns)}{alternative}. "
        "Rename the columns, or add such a row above the data."
    )


def _readings(path: Path) -> Iterator[Rows]:
    """The file's rows under each way of reading it: one per worksheet, or one per separator."""
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    if path.suffix.lower() == ".xlsx":
        yield from _worksheets(path)
        return
    text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
    if text is None:
        raise InputError(f'{path.name} is not text. Save it as "CSV UTF-8" or as .xlsx.')
    for separator in _SEPARATORS:
        yield _csv_rows(path, str(text), separator)


def _worksheets(path: Path) -> Iterator[Rows]:
    from openpyxl import load_workbook

    try:
        workbook = load_workbook(path, data_only=True, keep_links=False)
    except (BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"{path.name} is not a readable Excel workbook. Save it again, or as CSV.") from error
    for sheet in sorted(workbook.worksheets, key=lambda sheet: sheet.sheet_state != "visible"):
        rows = [["" if cell is None else str(cell) for cell in row] for row in sheet.iter_rows(values_only=True)]
        for merged in sheet.merged_cells.ranges:  # a cell that spans rows speaks for them all
            for row in rows[merged.min_row : merged.max_row]:
                row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
        yield enumerate(rows, start=1)


def _csv_rows(path: Path, text: str, separator: str) -> Rows:
    reader = csv.reader(chain(io.StringIO(text, newline=""), [_END]), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                raise csv.Error("a cell runs to the end of the file")
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path.name}, line {line}: {error}. Is a quotation mark left open?") from error


def _body(path: Path, header: list[str], rows: Rows) -> pd.DataFrame:
    named = [position for position, name in enumerate(header) if name]
    names = [header[position] for position in named]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f'{path.name}: two columns are named "{repeated[0]}". Rename or remove one.')
    lines, records = [], []
    for line, raw in rows:
        cells = [_clean(cell) for cell in raw] + [""] * (len(header) - len(raw))
        if any(cells[len(header) :]):
            raise InputError(
                f"{path.name}, line {line}: {len(raw)} cells under a header of {len(header)}. "
                "Put quotation marks around text that holds the separator."
            )
        record = [cells[position] for position in named]
        if any(record) and [cell.lower() for cell in record] != names:  # joined files repeat the header
            lines.append(line)
            records.append(record)
    while records and _FOOTER.fullmatch(fold(text := " ".join(filter(None, records[-1])))):
        log.warning('%s, line %d: "%s" is taken for a footer, and left out.', path.name, lines.pop(), text)
        records.pop()
    return pd.DataFrame(records, index=pd.Index(lines, name="line"), columns=names, dtype=object)


def _clean(cell: str) -> str:
    cell = cell.strip().strip("\ufeff\x1a")
    if cell.startswith("'") and _FORMULA.match(cell, 1):  # as written by `as_text`
        cell = cell[1:]
    return cell if cell.isascii() else unicodedata.normalize("NFC", cell)


def fold(text: str) -> str:
    """What remains of a name when letter case and spacing are ignored."""
    return " ".join(text.casefold().split())


def name_key(text: str) -> str:
    """Like `fold`, and also blind to underscores, to forms of one character, and to what becomes of ids: 012, 12.0."""
    text = fold(unicodedata.normalize("NFKC", text).replace("_", " ").replace("’", "'"))
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(text)) else text


def as_text(cell: Any) -> Any:
    """Keep a spreadsheet from running a cell as a formula."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([as_text(cell) for cell in row] for row in rows)
    return buffer.getvalue()


def frame_text(frame: pd.DataFrame) -> str:
    """Without the index; a missing value is an empty cell."""
    cells = frame.astype(object).where(frame.notna(), "")
    return csv_text([frame.columns, *cells.itertuples(index=False)])


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    write_text(path, frame_text(frame))
