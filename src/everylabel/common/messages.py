"""How the library speaks to its user: the error without a traceback, the log, progress bars, and help in wording."""

import logging
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from heapq import nlargest
from typing import Any

from tqdm import tqdm

ERROR_PREFIX = "error: "
log = logging.getLogger("everylabel")

_MOST_LISTED = 14  # options to choose from
_MOST_NAMED = 6  # examples
_LONGEST_NAME = 300  # characters
_LONGEST_LINE = 1000
_MOST_LINES = 30
_MOST_COMPARED = 5000  # names, which difflib compares in a tenth of a second
_LONG_QUOTE = re.compile(rf'"([^"\n]{{80}})[^"\n]{{{_LONGEST_NAME},}}"')


class InputError(ValueError):
    """Something that the user can mend. The message names the place, the cause and the remedy."""

    def __init__(self, message: object = ""):
        super().__init__(shortened(str(message)))


def shortened(message: str) -> str:
    """A message may quote an input of any size. Its start has the place and its end the remedy, so the middle goes."""
    lines = [_LONG_QUOTE.sub(r'"\1..."', line) if len(line) > _LONGEST_LINE else line for line in message.split("\n")]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES // 2 : -_MOST_LINES // 2] = ["..."]
    half = _LONGEST_LINE // 2
    return "\n".join(line if len(line) <= _LONGEST_LINE else f"{line[:half]} ... {line[-half:]}" for line in lines)


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest valid name, or all of them if they are few."""
    by_folded = {option.casefold(): option for option in valid}
    folded, compared = name.casefold(), list(by_folded)
    if len(compared) > _MOST_COMPARED:  # a misspelling leaves the start or the end of a name whole
        parts = folded[:2], folded[:5], folded[-2:], folded[-5:]
        compared = nlargest(_MOST_COMPARED, compared, key=lambda option: sum(part in option for part in parts))
    if len(name) <= _LONGEST_NAME and (nearest := get_close_matches(folded, compared, n=1)):
        return f' Did you mean "{by_folded[nearest[0]]}"?'
    if 0 < len(by_folded) <= _MOST_LISTED:
        return f" Choose from: {', '.join(by_folded.values())}."
    return ""


def require_known(name: str, valid: Collection[str], what: str) -> str:
    """Gives `name` back if it is among `valid`, so that it also serves as a validator."""
    if name not in valid:
        raise InputError(f'unknown {what} "{name}".{suggest(name, valid)}')
    return name


def and_more(total: int, what: str) -> str:
    """The tail of a message that names only the first of `total` faults."""
    return f" ({total - 1} more {what}{'s' if total > 2 else ''})" if total > 1 else ""


def listed(names: Iterable[str], most: int = _MOST_NAMED) -> str:
    """The first few names, as in "A, B, C and 7 more"."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def counted(count: int, one: str, many: str = "") -> str:
    """A number with its noun, as in "1 burst" and "1,200 bursts"."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def flowing(text: str) -> str:
    """The text without the line breaks and indentation of its template. Escaped text stays marked as such."""
    return type(text)(" ").join(text.split())


def command_line(arguments: Sequence[str]) -> str:
    """A command for the user to run, quoted for this system's shell: that of Windows has no single quotation marks."""
    return subprocess.list2cmdline(arguments) if os.name == "nt" else shlex.join(arguments)


def progress(items: Iterable[Any] | None, title: str, **options: Any) -> tqdm:
    """A bar that stays away from short work. Where nobody watches, it is a line every half minute."""
    if sys.stderr.isatty():
        return tqdm(items, desc=title, delay=1, mininterval=0.2, **options)
    options = {"delay": 10, "mininterval": 30, "maxinterval": 600, "file": _Lines(), "ascii": True} | options
    return tqdm(items, desc=title, **options)


class _Lines:
    """Turns the redrawing of a bar into new lines."""

    def write(self, text: str) -> None:
        if line := text.replace("\x1b[A", "").strip():
            print(line, file=sys.stderr, flush=True)
