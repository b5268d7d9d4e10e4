"""Ways to learn leaves from labels of any precision, all behind `Method`. Listing them needs no torch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

from everylabel.common.errors import InputError, suggest

if TYPE_CHECKING:
    from everylabel.hierarchy import Hierarchy
    from everylabel.methods.base import Method


@dataclass(frozen=True)
class MethodEntry:
    """A method's class lies in the module of its name."""

    class_name: str
    title: str
    in_paper: bool = True
    needs_features: bool = False
    options: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)  # each with its allowed values


METHODS = {
    "leaves_only": MethodEntry("LeavesOnly", "Leaves only"),
    "random_leaf": MethodEntry("RandomLeaf", "Random leaf"),
    "hex": MethodEntry("Hex", "HEX"),
    "chillax": MethodEntry("Chillax", "CHILLAX", options={"mask": ("chillax", "original")}),
    "marginal": MethodEntry("Marginal", "Marginal", in_paper=False),
    "refine": MethodEntry("Refine", "Refine", in_paper=False, needs_features=True),
}


def check_method(name: str, options: Mapping[str, Any]) -> None:
    if name not in METHODS:
        raise InputError(f'unknown method "{name}".{suggest(name, METHODS)}')
    allowed = METHODS[name].options
    for option, value in options.items():
        if option not in allowed:
            raise InputError(f'{name} has no option "{option}".{suggest(option, allowed)}')
        if value not in allowed[option]:
            raise InputError(f'{name} has no {option} "{value}".{suggest(str(value), map(str, allowed[option]))}')


def create_method(name: str, tree: Hierarchy, **options: Any) -> Method:
    """An `nn.Module` without parameters, for any training loop."""
    check_method(name, options)
    return getattr(import_module(f"{__name__}.{name}"), METHODS[name].class_name)(tree, **options)
