"""The templates that hold the report's sentences, and how they write numbers and lists."""

import math
from collections.abc import Iterable
from functools import cache
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from everylabel.common.messages import counted
from everylabel.inference.classifier import BURST, MEANS, RIDGE
from everylabel.report import classes

_MOST_NAMED = 4
_END = "\0"  # of a remark in plain text; no name can hold it


def some(names: Iterable[str]) -> str:
    """The first few names, as in "A, B, C, D and 7 more"."""
    listed = list(names)
    rest = len(listed) - _MOST_NAMED
    return ", ".join(listed[:_MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


def share(percent: float) -> str:
    """A measured percentage, which is never 100% unless it is exactly that."""
    return f"{min(percent, 99.9):.1f}%" if 99 < percent < 100 else f"{percent:.0f}%"


def probability(value: float) -> str:
    """An estimate, which is never shown as a certainty."""
    return "over 99%" if value > 0.99 else f"{value:.0%}"


def flowing(text: str) -> str:
    """The text without the line breaks and indentation of its template. Escaped text stays marked as such."""
    return type(text)(" ").join(text.split())


def remarks(text: str, indent: str = "") -> str:
    """A macro of sentences.jinja with a line for each of its remarks."""
    return f"\n{indent}".join(flowing(remark) for remark in text.split(_END) if remark.strip())


def sentence(macro: str, **values: Any) -> str:
    """A macro of sentences.jinja, as one line of plain text."""
    return flowing(getattr(templates(as_html=False).get_template("sentences.jinja").module, macro)(**values))


@cache
def templates(*, as_html: bool) -> Environment:
    pages = Environment(loader=PackageLoader(__package__), autoescape=as_html, undefined=StrictUndefined)
    pages.filters |= {"count": "{:,.0f}".format, "counted": counted, "some": some, "share": share}
    pages.filters |= {"probability": probability, "flowing": flowing, "remarks": remarks, "exp": math.exp}
    pages.filters["by_gain"] = lambda sources: sorted(sources, key=lambda source: -(source.gain or 0))
    pages.filters["with_count"] = lambda pair: "{} ({:,})".format(*pair)
    pages.tests["known"] = pd.notna
    pages.globals |= {"criteria": classes, "end": " " if as_html else _END}
    pages.globals |= {"MEANS": MEANS, "RIDGE": RIDGE, "BURST": BURST}
    return pages
