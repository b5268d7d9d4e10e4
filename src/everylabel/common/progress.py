"""Progress bars that also suit log files."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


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
