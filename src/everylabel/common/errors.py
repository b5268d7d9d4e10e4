"""The error that users see without a traceback, and help in wording messages."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from heapq import nlargest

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


def and_more(total: int, what: str) -> str:
    """The tail of a message that names only the first of `total` faults."""
    return f" ({total - 1} more {what}{'s' if total > 2 else ''})" if total > 1 else ""


def listed(names: Sequence[str]) -> str:
    """The first few names, and the number of the others."""
    return ", ".join(names[:_MOST_NAMED]) + and_more(len(names) - _MOST_NAMED + 1, "name")


def counted(count: int, one: str, many: str = "") -> str:
    """A number with its noun, as in "1 burst" and "1,200 bursts"."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"
