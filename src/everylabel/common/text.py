"""Turns users' files into text. A byte-order mark declares the encoding, and so does the user for what is not UTF-8."""

import codecs
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from everylabel.common.messages import InputError

# Of a file that is parsed whole, which takes about six times its size in memory.
# MegaDetector writes about 700 bytes an image.
MAX_DOCUMENT_BYTES = 750 * 10**6

declared_encoding = ContextVar("encoding", default="utf-8")
_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


@contextmanager
def reading_as(encoding: str | None) -> Iterator[None]:
    """Within the block, tables that are not in UTF-8 have this encoding. None changes nothing."""
    try:
        "a".encode(encoding or "utf-8")
    except LookupError:
        raise InputError(f'"{encoding}" is no encoding. Give one such as cp1252, mac-roman or shift-jis.') from None
    token = declared_encoding.set(encoding or declared_encoding.get())
    try:
        yield
    finally:
        declared_encoding.reset(token)


def read_text(path: Path, first_bytes: int | None = None) -> str:
    """A file's text. With `first_bytes` it is only the start, in which a character may be cut in two."""
    with path.open("rb") as stream:
        content = stream.read(first_bytes)
    encoding = _encoding_of(content)
    try:
        text = content.decode(encoding, "replace" if first_bytes else "strict")
    except UnicodeDecodeError as error:
        raise _not_in(encoding, path, content.count(b"\n", 0, error.start) + 1) from None
    if "\0" in text:
        raise _not_in(encoding, path, text.count("\n", 0, text.index("\0")) + 1)
    return text.removeprefix("\ufeff")


def _encoding_of(content: bytes) -> str:
    """One folder holds both tables that Excel has saved and our own, so --encoding cannot be meant for them all."""
    if marked := next((name for mark, name in _MARKS.items() if content.startswith(mark)), None):
        return marked
    with suppress(UnicodeDecodeError):
        if declared_encoding.get() != "utf-8" and "\0" not in content.decode():
            return "utf-8"
    return declared_encoding.get()


def require_parsable(path: Path, size: int) -> None:
    if size > MAX_DOCUMENT_BYTES:
        raise InputError(
            f"{path.name} holds {size / 1e6:,.0f} MB, and the limit for a JSON, XML or Excel file is "
            f"{MAX_DOCUMENT_BYTES / 1e6:,.0f} MB. Split it, for example by camera."
        )


def read_users_json(path: Path) -> Any:
    require_parsable(path, path.stat().st_size)
    text = read_text(path)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path.name}, line {error.lineno}: this is not whole JSON ({error.msg}).") from None
    except ValueError:
        raise InputError(f"{path.name} holds a number that is too long to be read.") from None
    except RecursionError:
        raise InputError(f"{path.name} is nested too deeply to be read.") from None


def _not_in(encoding: str, path: Path, line: int) -> InputError:
    return InputError(
        f'{path.name}, line {line}: this is not text in the encoding {encoding.upper()}. Save the file as "CSV UTF-8", '
        "or name its encoding, as in --encoding cp1252 (Excel on Windows), mac-roman or utf-16-le."
    )
