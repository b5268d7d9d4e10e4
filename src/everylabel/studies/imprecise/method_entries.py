"""A study's `methods` may list one method several times, with different settings, each a row of its tables.

Each such entry becomes a name in `methods` and an entry in `method_settings`, which is all that later steps see.
"""

import re
from math import inf, prod
from typing import Annotated, Any, Self

from pydantic import AfterValidator, StringConstraints, TypeAdapter, model_validator

from everylabel.common.messages import require_known
from everylabel.common.own_code import OWN_NAME
from everylabel.common.settings import LONGEST_NAME, as_name, merge
from everylabel.methods import METHODS, check_method
from everylabel.methods.own import check_own_options
from everylabel.training.settings import MethodSettings

VARIANT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.]*")  # it becomes a folder, in which a hyphen stands for a colon
_MOST_CANDIDATES = 100


def require_method(name: str) -> str:
    return name if OWN_NAME.fullmatch(name) else require_known(name, METHODS, "method")


def check_settings(use: str, settings: MethodSettings) -> None:
    if (count := prod(map(len, settings.sweep.values()))) > _MOST_CANDIDATES:
        raise ValueError(f"the sweep has {count:,} combinations, and the limit is {_MOST_CANDIDATES}.")
    if settings.sweep and use == "zero_shot":
        raise ValueError("zero_shot is not trained, so it has nothing to sweep.")
    for penalty in settings.sweep.get("penalty", ()):
        if isinstance(penalty, bool) or not (isinstance(penalty, int | float) and 0 < penalty < inf):
            raise ValueError(f"a penalty is a number above 0, not {penalty!r}.")
    for candidate in settings.candidates():
        (check_method if use in METHODS else check_own_options)(use, settings.options_with(candidate))


class MethodVariant(MethodSettings):
    """A method with settings of its own."""

    use: Annotated[str, AfterValidator(require_method)]
    """A shipped method, or `module:Class` for your own."""
    name: Annotated[str, StringConstraints(pattern=f"^{VARIANT_NAME.pattern}$", max_length=LONGEST_NAME)] | None = None
    """Its name in runs.csv and in folders. By default, made from its title or else from its settings."""

    @model_validator(mode="after")
    def _valid_options(self) -> Self:
        check_settings(self.use, self)
        return self

    def name_and_title(self) -> tuple[str, str | None]:
        changes = self.options | ({"penalty": self.penalty} if self.penalty else {})
        words = [f"{key} = {value}" for key, value in changes.items()]
        if self.decision == "crm":
            words.append("CRM")
        if not words:  # a sweep alone keeps the method's name
            return self.name or self.use, self.title
        method = self.use.rpartition(":")[2]
        title = ", ".join([METHODS[method].title if self.use in METHODS else method, *words])
        name = self.name or as_name(self.title or "")
        if not name or (not self.name and name.lower() in METHODS):  # a shipped name means its default settings
            name = as_name(" ".join([method, *words]).replace("-", " minus "))
        return name, self.title or self.name or title


_VARIANTS = TypeAdapter(dict[str, list[MethodVariant | None]])


def with_named_variants(grid: Any) -> Any:
    """The keys of a study or a dataset, as they were read, with only names left under `methods`."""
    if not (isinstance(grid, dict) and isinstance(settings := grid.get("method_settings", {}), dict)):
        return grid
    listed = _as_list(grid.get("methods", []))
    if not any(isinstance(entry, dict) for entry in listed):
        return grid
    # Under the key `methods`, so that an error finds its line.
    variants = _VARIANTS.validate_python({"methods": [own if isinstance(own, dict) else None for own in listed]})
    names, added = [], {}
    for entry, variant in zip(listed, variants["methods"], strict=True):
        name = entry
        if variant:
            name, title = variant.name_and_title()
            own = variant.model_dump(exclude={"name"}, exclude_unset=True) | ({"title": title} if title else {})
            added[name] = merge(settings.get(variant.use, {}), own)
        if isinstance(name, str) and name in added and name in names:
            raise ValueError(f'two entries of `methods` are both called "{name}". Give each a `name` of its own.')
        names.append(name)
    return grid | {"methods": names, "method_settings": settings | added}


def _as_list(methods: Any) -> list[Any]:
    """`methods` may also be a single entry, or a map from names to entries, as a budget's `strategies` are."""
    if isinstance(methods, dict) and "use" not in methods:
        return [_named(str(name), entry) for name, entry in methods.items()]
    return list(methods) if isinstance(methods, list | tuple) else [methods]


def _named(name: str, entry: Any) -> dict[str, Any]:
    entry = entry if isinstance(entry, dict) else {"use": entry or name}
    return {"use": name} | entry | ({} if ":" in name else {"name": name})
