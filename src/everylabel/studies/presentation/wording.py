"""The templates that hold what tables, figures and the report say, and how they write numbers and lists."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from everylabel.common.messages import counted, flowing
from everylabel.common.resources import bundled

_END = "\0"  # of one of a macro's texts; no title can hold it


class Sentences:
    """The macros of one template in workflow/resources/sentences/, which may use these `filters` beside the usual."""

    def __init__(self, template: Path, **filters: Callable[[Any], str]):
        self._template, self._filters = template, filters

    def __call__(self, macro: str, /, *values: Any, **named: Any) -> str:
        return " ".join(self.each(macro, *values, **named))

    def each(self, macro: str, /, *values: Any, **named: Any) -> list[str]:
        """The macro's texts, without those that are empty."""
        return list(filter(None, map(flowing, getattr(self._macros, macro)(*values, **named).split(_END))))

    @cached_property
    def _macros(self) -> Any:
        from jinja2 import DictLoader, Environment, StrictUndefined

        shared = DictLoader({"shared.jinja": bundled("sentences/shared.jinja").read_text(encoding="utf-8")})
        environment = Environment(loader=shared, undefined=StrictUndefined, finalize=lambda value: flowing(str(value)))
        environment.globals["end"] = _END
        environment.filters |= {"g": "{:g}".format, "count": "{:,}".format, "fixed": "{:.{}f}".format}
        environment.filters |= {"percent": lambda share: f"{100 * share:g}%", "uncapitalised": _uncapitalised}
        environment.filters |= {"counted": counted, "listed": _listed, **self._filters}
        return environment.from_string(self._template.read_text(encoding="utf-8")).module


def _listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def _uncapitalised(sentence: str) -> str:
    return sentence.lstrip()[:1].lower() + sentence.lstrip()[1:]


def signed(value: float, decimals: int) -> str:
    return f"{value:+z.{decimals}f}".replace("-", "−")
