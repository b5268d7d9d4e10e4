"""Ways to learn leaves from labels of any precision, all behind `Method`. Listing them needs no torch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal

from everylabel.common.messages import InputError, require_known, suggest

if TYPE_CHECKING:
    from everylabel.hierarchy import Hierarchy
    from everylabel.methods.base import Method


@dataclass(frozen=True)
class Range:
    """The values that a numeric option may take."""

    least: float
    most: float
    includes_least: bool = True
    is_whole: bool = False

    def __contains__(self, value: Any) -> bool:
        is_number = isinstance(value, Integral if self.is_whole else Real) and not isinstance(value, bool)
        return is_number and (self.least < value <= self.most or (self.includes_least and value == self.least))

    def __str__(self) -> str:
        start = f"from {self.least:g}" if self.includes_least else f"above {self.least:g} and up"
        return f"a {'whole number' if self.is_whole else 'number'} {start} to {self.most:g}"


Options = Mapping[str, tuple[str, ...] | Range]  # each with its allowed values


@dataclass(frozen=True)
class MethodEntry:
    """A method's class lies in the module of its name."""

    class_name: str
    title: str
    in_paper: bool = True
    needs_features: bool = False
    options: Options = field(default_factory=dict)
    needs_finetuning: bool = False
    names_of: Literal["train", "test"] | None = None  # the images that it needs compared with the class names


NAMES_MARK = "¶"  # leads from a title to the note on class names

METHODS = {
    "leaves_only": MethodEntry("LeavesOnly", "Leaves only"),
    "random_leaf": MethodEntry("RandomLeaf", "Random leaf"),
    "hex": MethodEntry("Hex", "HEX"),
    "chillax": MethodEntry("Chillax", "CHILLAX", options={"mask": ("chillax", "original")}),
    "marginal": MethodEntry("Marginal", "Marginal", in_paper=False),
    "refine": MethodEntry("Refine", "Refine", in_paper=False, needs_features=True),
    "hxe": MethodEntry("Hxe", "HXE", in_paper=False, options={"alpha": Range(0, 10)}),
    "soft_labels": MethodEntry("SoftLabels", "Soft labels", in_paper=False, options={"beta": Range(0, 1000)}),
    "proden": MethodEntry("Proden", "PRODEN", in_paper=False),
    "fixmatch": MethodEntry(
        "FixMatch", "Hierarchical FixMatch", in_paper=False, options={"threshold": Range(0, 1)}, needs_finetuning=True
    ),
    "zero_shot": MethodEntry("ZeroShot", f"Zero-shot {NAMES_MARK}", in_paper=False, names_of="test"),
    "refine_names": MethodEntry(
        "RefineNames", f"Refine with names {NAMES_MARK}", in_paper=False, needs_features=True, names_of="train"
    ),
}
LABEL_METHODS = [name for name, entry in METHODS.items() if not entry.names_of]  # they need no class names
FROZEN_METHODS = [name for name in LABEL_METHODS if not METHODS[name].needs_finetuning]


def check_method(name: str, options: Mapping[str, Any]) -> None:
    require_known(name, METHODS, "method")
    for option, value in options.items():
        if isinstance(METHODS[name].options.get(option), Range):
            refuse_several_values(name, option, value)
    check_options(name, options, METHODS[name].options)


def check_options(name: str, options: Mapping[str, Any], known: Options) -> None:
    """Checks the options that are given to a shipped method or strategy."""
    for option, value in options.items():
        if option not in known:
            raise InputError(f'{name} has no option "{option}".{suggest(option, known)}')
        if value not in (allowed := known[option]):
            if isinstance(allowed, Range):
                raise InputError(f"{option} of {name} must be {allowed}, not {value!r}.")
            raise InputError(f'{name} has no {option} "{value}".{suggest(str(value), allowed)}')


def check_frozen_method(name: str) -> None:
    """Refuses a method that a head alone cannot train, before a command spends time on features."""
    if name not in METHODS:
        raise InputError(f'unknown method "{name}".{suggest(name, FROZEN_METHODS)}')
    if METHODS[name].names_of:
        raise InputError(f"{name} runs only in a study. To use the class names, give `everylabel fit` --names.")
    if METHODS[name].needs_finetuning:
        raise InputError(
            f"{name} trains the whole network, which only a study with `regime: finetune` does. "
            f"Choose from: {', '.join(FROZEN_METHODS)}."
        )


def refuse_several_values(name: str, option: str, value: Any) -> None:
    if isinstance(value, list):
        remedy = f"To choose among several values, list them under `sweep`, as in sweep: {{{option}: {value}}}."
        raise InputError(f"{name}'s {option} is one number, not {value!r}. {remedy}")


def create_method(name: str, tree: Hierarchy, **options: Any) -> Method:
    """A shipped method, for any training loop. It is an `nn.Module` without parameters.

    `name` is a key of `METHODS`, `tree` holds the classes, and `options` are the method's own, such as hxe's `alpha`.
    """
    check_method(name, options)
    return getattr(import_module(f"{__name__}.{name}"), METHODS[name].class_name)(tree, **options)
