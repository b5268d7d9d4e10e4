"""What every source of text yields: a photo's text, or the reason why a row gave none."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

_COLUMNS = {
    "title": "title",
    "description": "description",
    "tags": "tags",
    "usertags": "tags",
    "datetaken": "taken",
    "taken": "taken",
    "date": "taken",
}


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


@lru_cache(maxsize=1024)
def find_columns(names: tuple[str, ...]) -> tuple[int | None, ...] | None:
    """The position of each part of a Record among these names, however they are spelled; None without any text."""
    meanings = [_COLUMNS.get(re.sub(r"[\W_]", "", name.lower())) for name in names]
    positions = tuple(meanings.index(part) if part in meanings else None for part in Record._fields)
    return None if positions[:3] == (None, None, None) else positions


def from_json(value: Any, line: int) -> Row:
    """The row of a user's JSON object, or of a photo as the API gives it."""
    if not isinstance(value, dict):
        return Malformed(line, "not a JSON object")
    if (positions := find_columns(tuple(value))) is None:
        return Malformed(line, "none of the keys title, description and tags")
    values = list(value.values())
    title, description, tags, taken = [None if position is None else values[position] for position in positions]
    if isinstance(description, dict) and isinstance(tags, str):  # only in the API's form does a space end a tag
        tags = tags.split()
    try:
        return Record(_text(title), _text(description), _text(tags), taken if isinstance(taken, str) else None)
    except (KeyError, TypeError):
        return Malformed(line, "a title, description or tag that is not text")


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list):
        return "\n".join([item if isinstance(item, str) else _text(item) or "" for item in value])
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value) if value == value else ""  # pandas writes an empty cell as NaN
    return _text(value["_content"])
