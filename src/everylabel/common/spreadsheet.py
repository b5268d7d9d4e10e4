"""Tables as people save them, and CSV files that are safe to open in a spreadsheet."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import pandas as pd

from everylabel.common.files import write_text
from everylabel.common.messages import InputError, and_more, log
from everylabel.common.text import read_text, require_parsable

SUFFIXES = (".csv", ".tsv", ".xlsx")
SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # rows
_FIRST_BYTES = 2**20  # which show what kind of table a file is, however long
_FORMULA = re.compile(r"[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?[\d.]+(e[+-]?\d+)?")
_WHOLE_NUMBER = re.compile(r"0*(\d+)(?:[.,]0+)?")
_YEAR = re.compile(r"(1[789]|20)\d\d\)?")  # it follows a comma in "Larus fuscus Linnaeus, 1758"
_END = "\n"  # a line past the last, which only an open quotation mark joins to a row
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
    also_accept: Callable[[list[str]], object] | None = None,
    alternative: str = "",
    only: Collection[str] | None = None,
    max_rows: int | None = None,
) -> pd.DataFrame:
    """The rows below the first header that has all `columns`, as trimmed text, indexed by their line in the file.

    The index has the file's name, so that any selection of rows knows where it comes from. Column names come back in
    lower case, and `attrs["typed"]` maps them to their spelling. `also_accept` may recognise a header of another kind,
    which `alternative` describes for the message. `only` names further columns to keep, where not all are wanted; those
    that the file lacks are empty.
    """
    wanted = {column_key(name): name for name in (*columns, *(only or ()))}

    def as_header(cells: list[str]) -> list[str] | None:
        names = _lower(cells)
        names = [name if wanted.get(column_key(name), name) in names else wanted[column_key(name)] for name in names]
        return names if set(columns) <= set(names) or (also_accept and also_accept(names)) else None

    def find_header(rows: Rows) -> tuple[list[str], list[str]] | None:
        first_rows = (cells for _, cells in islice(rows, HEADER_WITHIN))
        return next(((names, list(map(_clean, cells))) for cells in first_rows if (names := as_header(cells))), None)

    may_have_header = not _is_long(path) or any(map(as_header, possible_headers(path, _FIRST_BYTES)))
    fault, readings = None, _readings(path, max_rows=max_rows) if may_have_header else iter(())
    for rows in readings:
        try:
            header = find_header(rows)
        except InputError as error:  # quotation marks may pair up under another separator
            header, fault = None, fault or error
        if header:
            if _is_workbook(path) and any(map(find_header, readings)):
                log.warning("%s: several worksheets have such a table. Only the first is read.", path.name)
            return _body(path, *header, rows, None if only is None else [*columns, *only])
    raise fault or InputError(
        f"{path.name}: found no header row with the columns {', '.join(columns)}{alternative}. "
        "Rename the columns, or add such a row above the data."
    )


def frame_as_sheet(frame: pd.DataFrame, name: Path, columns: Sequence[str] = ()) -> pd.DataFrame:
    """A caller's data frame as `read_sheet` would give it. Its first row is line 1."""
    typed = list(map(str, frame.columns))
    if not set(columns) <= set(header := _lower(typed)):
        raise InputError(f"{name} needs the columns {', '.join(columns)}, and has {', '.join(typed)}.")
    cells = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
    return _body(name, header, typed, enumerate(([*map(str, row)] for row in cells), start=1), None)


def read_column(path: Path, *, max_rows: int | None = None, first_bytes: int | None = None) -> list[str] | None:
    """The lines of a file that has a single column, empty ones included and without a footer. None if it has several.

    People put no quotation marks around "Gull, herring", so a comma in a few of the lines belongs to their text.
    """
    if not first_bytes and _is_long(path) and not read_column(path, first_bytes=_FIRST_BYTES):
        return None
    readings = islice(_readings(path, first_bytes=first_bytes, max_rows=max_rows), 1 if _is_workbook(path) else None)
    tables = [
        [[cell for cell in map(_clean, cells) if cell.strip(SEPARATORS)] for _, cells in rows] for rows in readings
    ]
    for table in tables:
        is_split = [len(cells) > 1 and not _YEAR.fullmatch(cells[-1]) for cells in table if cells]
        if not is_split or is_split[0] or 2 * sum(is_split) > len(is_split):
            return None
    lines = [", ".join(cells).strip(SEPARATORS) for cells in tables[0]]
    while lines and (not lines[-1] or _FOOTER.fullmatch(fold(lines[-1]))):
        lines.pop()
    return lines


def possible_headers(path: Path, first_bytes: int = 2**16) -> list[list[str]]:
    """The first rows under each way of reading the file, in lower case, to tell what kind of table it is."""
    headers = []
    for rows in _readings(path, first_bytes=first_bytes):
        with suppress(InputError):
            for _, cells in islice(rows, HEADER_WITHIN):
                headers.append(_lower(cells))
    return headers


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def _is_long(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > _FIRST_BYTES and not _is_workbook(path)


def _readings(path: Path, *, first_bytes: int | None = None, max_rows: int | None = None) -> Iterator[Rows]:
    """The file's rows under each way of reading it: one per worksheet, or one per separator."""
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    if _is_workbook(path):
        yield from _worksheets(path)
        return
    lines = io.StringIO(read_text(path, first_bytes), newline="").readlines()
    if first_bytes and path.stat().st_size > first_bytes:
        lines.pop()  # it is cut short
    if max_rows and len(lines) > max_rows and len(set(lines)) > max_rows:
        raise InputError(f"{path.name} has more than {max_rows:,} rows, which is the limit. Keep those that you need.")
    csv.field_size_limit(2**31 - 1)  # exports hold whole JSON documents in a cell
    for separator in SEPARATORS:
        yield _csv_rows(path, lines, separator, is_quiet=bool(first_bytes))


def _worksheets(path: Path) -> Iterator[Rows]:
    from openpyxl import load_workbook

    try:
        with ZipFile(path) as archive:
            require_parsable(path, sum(part.file_size for part in archive.infolist()))
        workbook = load_workbook(path, data_only=True, keep_links=False)
    except InputError:
        raise
    except (BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"{path.name} is not a readable Excel workbook. Save it again, or as CSV.") from error
    for sheet in sorted(workbook.worksheets, key=lambda sheet: sheet.sheet_state != "visible"):
        rows = [["" if cell is None else str(cell) for cell in row] for row in sheet.iter_rows(values_only=True)]
        for merged in sheet.merged_cells.ranges:  # a cell that spans rows speaks for them all
            for row in rows[merged.min_row : merged.max_row]:
                row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
        yield enumerate(rows, start=1)


def _csv_rows(path: Path, lines: list[str], separator: str, *, is_quiet: bool) -> Rows:
    # In published tab-separated files, such as GBIF's, a quotation mark is only a character.
    is_plain = separator == "\t" and '"' not in "".join(lines[:1]) and any(line.count('"') % 2 for line in lines)
    is_plain = is_plain and "\t" in lines[0] and len({line.count("\t") for line in lines if line.strip()}) == 1
    reader = csv.reader(
        chain(lines, [_END]),
        delimiter=separator,
        skipinitialspace=True,
        quoting=csv.QUOTE_NONE if is_plain else csv.QUOTE_MINIMAL,
    )
    line, width, long_rows = 1, 0, []
    for cells in reader:
        if (last := reader.line_num) > line:
            if last > len(lines) or _swallows_rows(lines[line - 1 : last], separator, width or len(cells)):
                raise InputError(
                    f"{path.name}, line {line}: a quotation mark is left open, so the rows below it would become part "
                    "of one cell. Close or remove it. If the cell does have several lines, join them."
                )
            long_rows.append(f"line {line}: a cell in quotation marks runs on to line {last}")
        elif last > len(lines):
            break
        yield line, cells
        line, width = last + 1, max(width, len(cells))
    if long_rows and not is_quiet:
        log.warning("%s, %s, and is read as one.%s", path.name, long_rows[0], and_more(len(long_rows), "such cell"))


def _swallows_rows(lines: list[str], separator: str, width: int) -> bool:
    """Whether a row of several lines comes of two stray quotation marks, rather than of line breaks in a cell."""
    try:
        next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    is_whole = [line.count(separator) + 1 >= width for line in lines]
    return is_whole[0] and any(is_whole[1:])


def _body(path: Path, header: list[str], typed: list[str], rows: Rows, only: list[str] | None) -> pd.DataFrame:
    width = len(header)
    named = [position for position, name in enumerate(header) if name and (only is None or name in only)]
    names = [header[position] for position in named]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f'{path.name}: two columns are named "{repeated[0]}". Rename or remove one.')
    lines, records, titles = [], [], _lower(typed[position] for position in named)
    for line, cells in rows:
        if len(cells) != width:
            if any(map(_clean, cells[width:])):
                raise InputError(
                    f"{path.name}, line {line}: {len(cells)} cells under a header of {width}. "
                    "Put quotation marks around text that holds the separator."
                )
            cells = cells + [""] * (width - len(cells))
        record = tuple([_clean(cells[position]) for position in named])
        is_empty = not any(record) and (only is None or not any(map(_clean, cells)))
        # Joined files repeat the header.
        if not is_empty and (record[0].lower() != titles[0] or _lower(record) != titles):
            lines.append(line)
            records.append(record)
    while records and _FOOTER.fullmatch(fold(text := " ".join(filter(None, records[-1])))):
        log.warning('%s, line %d: "%s" is taken for a footer, and left out.', path.name, lines.pop(), text)
        records.pop()
    sheet = pd.DataFrame(records, index=pd.Index(lines, name=path.name), columns=names, dtype=object)
    sheet = sheet.reindex(columns=list(dict.fromkeys([*names, *(only or ())])), fill_value="")
    sheet.attrs["typed"] = dict(zip(header, typed, strict=True))
    return sheet


def _lower(cells: Iterable[str]) -> list[str]:
    return [_clean(cell).lower() for cell in cells]


def _clean(cell: str) -> str:
    cell = cell.strip().strip("\ufeff\x1a")
    if cell.startswith("'") and _FORMULA.match(cell, 1):  # as written by `as_text`
        cell = cell[1:]
    return cell if cell.isascii() else unicodedata.normalize("NFC", cell)


def column_key(column: str) -> str:
    """What remains of a header in lower case, whether its words are joined or apart."""
    return re.sub(r"^(dwc|col):|[\W_]", "", column)


def is_unnamed(name: str) -> bool:
    """Whether a cell names nobody. Nan and Na are people; NaN and NA are what programs write."""
    return name.lower() in BLANKS and not (name.isalpha() and name.istitle())


def fold(text: str) -> str:
    """What remains of a name when letter case and spacing are ignored."""
    return " ".join(text.casefold().split())


@lru_cache(2**14)  # tables repeat their names
def name_key(text: str) -> str:
    """A name as `fold` gives it, and blind to underscores, to forms of one character, and to ids like 012 or 12.0."""
    text = fold(unicodedata.normalize("NFKC", text).replace("_", " ").replace("’", "'"))
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(text)) else text


def without_empty_columns(sheet: pd.DataFrame, required: int) -> pd.DataFrame:
    """The sheet's first `required` columns, and those of the others that hold anything."""
    return sheet.drop(columns=[column for column in sheet.columns[required:] if (sheet[column] == "").all()])


def as_text(cell: Any) -> Any:
    """Keep a spreadsheet from running a cell as a formula."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([as_text(cell) for cell in row] for row in rows)
    return buffer.getvalue()


def frame_text(frame: pd.DataFrame) -> str:
    """A data frame as CSV, without its index. A missing value is an empty cell."""
    cells = frame.astype(object).where(frame.notna(), "")
    return csv_text([frame.columns, *cells.itertuples(index=False)])


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    write_text(path, frame_text(frame))
