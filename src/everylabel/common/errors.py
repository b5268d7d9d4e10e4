"""The error that users see without a traceback, and help in wording it."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 14


class InputError(ValueError):
    """Something that the user can mend. The message names the place, the cause and the remedy."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest valid name, or all of them if they are few."""
    by_folded = {option.casefold(): option for option in valid}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return f' Did you mean "{by_folded[nearest[0]]}"?'
    if 0 < len(by_folded) <= _MOST_LISTED:
        return f" Choose from: {', '.join(by_folded.values())}."
    return ""


def and_more(total: int, what: str) -> str:
    """The tail of a message that names only the first of `total` faults."""
    return f" ({total - 1} more {what}{'s' if total > 2 else ''})" if total > 1 else ""
