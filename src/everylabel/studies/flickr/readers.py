"""Streams records from JSON lines, CSV and YFCC100M's files, compressed or not."""

import bz2
import csv
import gzip
import json
import lzma
import re
import sqlite3
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import unquote_plus

from everylabel.common.messages import InputError
from everylabel.studies.flickr.photos import Malformed, Record, Row, Video, find_columns, from_json

MAX_ROW = 2**24  # characters in a row, or in a JSON file that is not made of lines
_OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b\x08": gzip.open, b"BZh": bz2.open, b"\xfd7z": lzma.open}
_FORMATS = {".jsonl": "json", ".ndjson": "json", ".json": "json", ".csv": "csv", ".tsv": "csv"}
_OPEN_DOCUMENT = re.compile(r"\{|\[.*(?<!\])")  # a first line that is only the start of a value
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # lines
_BLANK = " \t\r\n\ufeff\x1a"
_YFCC100M_TITLE_COLUMN = {23: 6, 25: 8}  # by the number of columns

Lines = Iterator[tuple[int, str]]


def read_rows(path: Path, layout: str | None = None, encoding: str | None = None) -> Iterator[Row]:
    """`layout` is "json", "csv" or "yfcc100m"; by default, what the name's ending says.

    Text is UTF-8, unless `encoding` or a byte-order mark declares another.
    """
    layout = layout or _layout_by_name(path)
    with path.open("rb") as raw:
        start = raw.read(16)
    try:
        if layout == "yfcc100m" and start == b"SQLite format 3\0":
            yield from _sqlite_rows(path)
            return
        opener = _OPENERS.get(start[:3], open)
        with opener(path, "rb") as raw:
            encoding = encoding or json.detect_encoding(raw.read(4))
        errors = "replace" if layout == "yfcc100m" else "strict"  # its text is percent-encoded, and nobody can mend it
        with opener(path, "rt", encoding=encoding, errors=errors) as stream:
            reader = {"json": _json_rows, "csv": _csv_rows, "yfcc100m": _yfcc100m_rows}[layout]
            yield from reader(path, _numbered_lines(path, stream))
    except UnicodeError:
        raise InputError(
            f'{path.name} is not text in the encoding {encoding}. Save it as "CSV UTF-8", or name its encoding in the '
            "study, as in {path: ..., encoding: cp1252} for Excel on Windows."
        ) from None
    except (EOFError, OSError, zlib.error, lzma.LZMAError, sqlite3.Error) as error:
        raise InputError(f"{path.name} is cut off, damaged or not {layout} ({error}). Get a whole copy.") from None


def _layout_by_name(path: Path) -> str:
    if known := [_FORMATS[suffix.lower()] for suffix in path.suffixes if suffix.lower() in _FORMATS]:
        return known[-1]
    raise InputError(
        f"{path.name}: the name does not say what this is. Save it as .jsonl or .csv, or give its `format` in the "
        "study: json, csv or yfcc100m."
    )


def _numbered_lines(path: Path, stream: TextIO) -> Lines:
    for number, line in enumerate(iter(lambda: stream.readline(MAX_ROW), ""), start=1):
        if len(line) == MAX_ROW:
            raise InputError(
                f"{path.name}, line {number}: longer than the limit of {MAX_ROW:,} characters. Give each record a line."
            )
        yield number, line


def _json_rows(path: Path, lines: Lines) -> Iterator[Row]:
    filled = ((number, text) for number, line in lines if (text := line.strip(_BLANK)))
    first = list(islice(filled, 1))
    if first and _OPEN_DOCUMENT.fullmatch(first[0][1]):
        yield from _json_document(path, chain(first, filled))
        return
    for number, text in chain(first, filled):
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            yield Malformed(number, "not valid JSON")
        else:
            yield from _json_records(value, number)


def _json_document(path: Path, lines: Lines) -> Iterator[Row]:
    """An array of records, or an indented reply of the API. Neither can be read line by line."""
    parts: list[str] = []
    size = 0
    for number, text in lines:
        parts += [""] * (number - 1 - len(parts)) + [text]
        if (size := size + len(text)) > MAX_ROW:
            raise InputError(f"{path.name} is one JSON value of over {MAX_ROW:,} characters. Save it as JSON lines.")
    try:
        value = json.loads("\n".join(parts))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path.name}, line {error.lineno}: not valid JSON ({error.msg}). Mend it, or give each record one line."
        ) from None
    yield from _json_records(value, 1)


def _json_records(value: Any, line: int) -> list[Row]:
    match value:
        case {"photos": {"photo": list(photos)}}:
            return _json_items(photos, line)
        case [dict(), *_]:
            return _json_items(value, line)
    return [from_json(value, line)]


def _json_items(items: list[Any], line: int) -> list[Row]:
    rows = [from_json(item, line) for item in items]
    return [
        Malformed(line, f"item {position}: {row.problem}") if isinstance(row, Malformed) else row
        for position, row in enumerate(rows, start=1)
    ]


def _csv_rows(path: Path, lines: Lines) -> Iterator[Row]:
    csv.field_size_limit(MAX_ROW)
    start = list(islice(lines, _HEADER_WITHIN))
    header_line, separator, header, positions = _find_header(path, start)
    for line, cells in _csv_cells(chain(start[header_line:], lines), separator):
        if cells is None:
            yield Malformed(line, "a quotation mark left open or misplaced")
        elif any(cell.strip() for cell in cells[len(header) :]):
            yield Malformed(line, f"{len(cells)} cells under a header of {len(header)}")
        elif (
            "".join(cells).strip(_BLANK) and [cell.strip(_BLANK) for cell in cells] != header
        ):  # joined files repeat it
            cells += [""] * (len(header) - len(cells))
            yield Record(*[None if position is None else cells[position] for position in positions])


def _find_header(path: Path, start: list[tuple[int, str]]) -> tuple[int, str, list[str], tuple[int | None, ...]]:
    """The first line that names the most known columns: a heading above it may be just "Title"."""
    found = []
    for number, line in start:
        for separator in _SEPARATORS:
            names = [
                name.strip(_BLANK) for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            ]
            if positions := find_columns(tuple(names)):
                found.append((number, separator, names, positions))
    if not found:
        raise InputError(
            f"{path.name}: found no header row with a column title, description or tags. Add one above the data; "
            "for a file of YFCC100M, give `format: yfcc100m`."
        )
    return min(found, key=lambda header: header[3].count(None))


def _csv_cells(lines: Lines, separator: str) -> Iterator[tuple[int, list[str] | None]]:
    """Each row's cells, or None if it does not parse. The lines that an open quote swallowed are read again."""
    taken: list[tuple[int, str]] = []
    again: deque[tuple[int, str]] = deque()

    def feed() -> Iterable[str]:
        while numbered := again.popleft() if again else next(lines, None):
            taken.append(numbered)
            yield numbered[1].rstrip(" \n\x1a") + "\n"

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True):
                yield taken[0][0], cells
                taken.clear()
            return
        except csv.Error:
            yield taken[0][0], None
            again.extendleft(reversed(taken[1:]))
            taken.clear()


def _yfcc100m_rows(_: Path, lines: Lines) -> Iterator[Row]:
    for number, line in lines:
        cells = line.split("\t")
        if title := _YFCC100M_TITLE_COLUMN.get(len(cells)):
            yield _from_yfcc100m(number, *cells[title : title + 3], cells[title - 3], cells[-1])
        elif line.strip(_BLANK):
            yield Malformed(number, f"{len(cells)} tab-separated columns, not 23 or 25")


def _sqlite_rows(path: Path) -> Iterator[Row]:
    # Immutable: no lock and no journal, so the folder may be read-only.
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database:
        database.text_factory = lambda raw: raw.decode(errors="replace")
        columns = [name.lower() for _, name, *_ in database.execute("PRAGMA table_info(yfcc100m_dataset)")]
        wanted = ("title", "description", "usertags", "datetaken", "marker" if "marker" in columns else "0")
        texts = ", ".join(f"coalesce(CAST({column} AS TEXT), '')" for column in wanted)
        for number, cells in enumerate(database.execute(f"SELECT {texts} FROM yfcc100m_dataset"), start=1):
            yield _from_yfcc100m(number, *cells)


def _from_yfcc100m(line: int, *cells: str) -> Row:
    title, description, tags, taken, marker = cells
    if marker.strip(_BLANK) == "1":
        return Video(line)
    return Record(unquote_plus(title), unquote_plus(description), unquote_plus(tags.replace(",", "\n")), taken)
