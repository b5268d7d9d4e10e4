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
from functools import lru_cache
from itertools import chain, islice, product
from pathlib import Path
from typing import Any, NamedTuple, TextIO
from urllib.parse import unquote_plus

from everylabel.common.messages import InputError
from everylabel.common.spreadsheet import HEADER_WITHIN, SEPARATORS, column_key

MAX_ROW = 2**24  # characters in a row, or in a JSON file that is not made of lines
_OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b\x08": gzip.open, b"BZh": bz2.open, b"\xfd7z": lzma.open}
_FORMATS = {".jsonl": "json", ".ndjson": "json", ".json": "json", ".csv": "csv", ".tsv": "csv"}
_SYNONYMS = {"usertags": "tags", "datetaken": "taken", "date": "taken"}
_OPEN_DOCUMENT = re.compile(r"\{|\[.*(?<!\])")  # a first line that is only the start of a value
_BLANK = " \t\r\n\ufeff\x1a"
_YFCC100M_TITLE_COLUMN = {23: 6, 25: 8}  # by the number of columns


class Record(NamedTuple):
    """A field is None where the source lacks it, and empty where the photographer left it so."""

    title: str | None = None
    description: str | None = None
    tags: str | None = None  # one to a line, where it is known where each ends
    taken: str | None = None


class Malformed(NamedTuple):
    line: int
    problem: str  # never quotes the text, since it goes into the results


class Video(NamedTuple):
    line: int


Row = Record | Malformed | Video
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
            yield from reader(path, stream)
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


@lru_cache(maxsize=1024)
def _find_columns(names: tuple[str, ...]) -> tuple[int | None, ...] | None:
    """The position of each part of a Record among these names, however they are spelled; None without any text."""
    keys = [column_key(name.lower()) for name in names]
    meanings = [_SYNONYMS.get(key, key) for key in keys]
    positions = tuple(meanings.index(part) if part in meanings else None for part in Record._fields)
    return None if positions[:3] == (None, None, None) else positions


def _json_rows(path: Path, stream: TextIO) -> Iterator[Row]:
    filled = ((number, text) for number, line in _numbered_lines(path, stream) if (text := line.strip(_BLANK)))
    for position, (number, text) in enumerate(filled):
        if position == 0 and _OPEN_DOCUMENT.fullmatch(text):
            yield from _json_document(path, "\n" * (number - 1) + text + "\n" + stream.read(MAX_ROW))
            return
        try:
            yield from _json_records(json.loads(text), number)
        except (ValueError, RecursionError):
            yield Malformed(number, "not valid JSON")


def _json_document(path: Path, text: str) -> list[Row]:
    """An array of records, or an indented reply of the API. Neither can be read line by line."""
    if len(text) > MAX_ROW:
        raise InputError(f"{path.name} is one JSON value of over {MAX_ROW:,} characters. Save it as JSON lines.")
    try:
        return _json_records(json.loads(text.rstrip(_BLANK)), 1)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path.name}, line {error.lineno}: not valid JSON ({error.msg}). Mend it, or give each record one line."
        ) from None
    except (ValueError, RecursionError):  # a number of thousands of digits, or lists nested a thousand deep
        return [Malformed(1, "not valid JSON")]


def _json_records(value: Any, line: int) -> list[Row]:
    match value:
        case {"photos": {"photo": list(items)}} | ([dict(), *_] as items):
            return [from_json(item, line, f"item {position}: ") for position, item in enumerate(items, start=1)]
    return [from_json(value, line)]


def from_json(value: Any, line: int, place: str = "") -> Row:
    """The row of a user's JSON object, or of a photo as the API gives it."""
    if not isinstance(value, dict):
        return Malformed(line, f"{place}not a JSON object")
    if (positions := _find_columns(tuple(value))) is None:
        return Malformed(line, f"{place}none of the keys title, description and tags")
    values = list(value.values())
    title, description, tags, taken = [None if position is None else values[position] for position in positions]
    if isinstance(description, dict) and isinstance(tags, str):  # only in the API's form does a space end a tag
        tags = tags.split()
    try:
        return Record(_text(title), _text(description), _text(tags), taken if isinstance(taken, str) else None)
    except (KeyError, TypeError):
        return Malformed(line, f"{place}a title, description or tag that is not text")


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list):
        return "\n".join([item if isinstance(item, str) else _text(item) or "" for item in value])
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value) if value == value else ""  # pandas writes an empty cell as NaN
    return _text(value["_content"])


def _csv_rows(path: Path, stream: TextIO) -> Iterator[Row]:
    csv.field_size_limit(MAX_ROW)
    lines = _numbered_lines(path, stream)
    start = list(islice(lines, HEADER_WITHIN))
    header_line, separator, header, positions = _find_header(path, start)
    for line, cells in _csv_cells(chain(start[header_line:], lines), separator):
        if cells is None:
            yield Malformed(line, "a quotation mark left open or misplaced")
        elif any(cell.strip() for cell in cells[len(header) :]):
            yield Malformed(line, f"{len(cells)} cells under a header of {len(header)}")
        elif any(_trimmed(cells)) and _trimmed(cells) != header:  # joined files repeat the header
            cells += [""] * (len(header) - len(cells))
            yield Record(*[None if position is None else cells[position] for position in positions])


def _trimmed(cells: list[str]) -> list[str]:
    return [cell.strip(_BLANK) for cell in cells]


def _find_header(path: Path, start: list[tuple[int, str]]) -> tuple[int, str, list[str], tuple[int | None, ...]]:
    """The first line that names the most known columns: a heading above it may be just "Title"."""
    found = []
    for (number, line), separator in product(start, SEPARATORS):
        names = _trimmed(next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        if positions := _find_columns(tuple(names)):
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


def _yfcc100m_rows(path: Path, stream: TextIO) -> Iterator[Row]:
    for number, line in _numbered_lines(path, stream):
        cells = line.split("\t")
        if title := _YFCC100M_TITLE_COLUMN.get(len(cells)):
            yield _from_yfcc100m(number, cells[title], cells[title + 1], cells[title + 2], cells[title - 3], cells[-1])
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


def _from_yfcc100m(line: int, title: str, description: str, tags: str, taken: str, marker: str) -> Row:
    if marker.strip(_BLANK) == "1":
        return Video(line)
    return Record(unquote_plus(title), unquote_plus(description), unquote_plus(tags.replace(",", "\n")), taken)
