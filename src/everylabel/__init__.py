"""Learn precise classes from coarse or disputed image labels."""

import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from everylabel.api import convert, export, fit, predict, votes
    from everylabel.common.messages import InputError
    from everylabel.hierarchy import Hierarchy
    from everylabel.methods.base import Method
    from everylabel.model.classifier import HierarchicalClassifier

__all__ = [
    "HierarchicalClassifier",
    "Hierarchy",
    "InputError",
    "Method",
    "convert",
    "export",
    "fit",
    "predict",
    "votes",
]

# Lazy, because the classifier brings torch, which takes seconds to import. The functions are in `api`.
_HOMES = {
    "HierarchicalClassifier": "model.classifier",
    "Hierarchy": "hierarchy",
    "InputError": "common.messages",
    "Method": "methods.base",
}

# The rules that an earlier `everylabel init` copied import this package first, and then modules that it no longer has.
_RULES = Path("workflow/rules/common.smk")
if "snakemake" in sys.modules and _RULES.is_file() and b"from everylabel.study." in _RULES.read_bytes():
    raise SystemExit("error: An earlier release wrote this project. Renew it with: everylabel init --upgrade .")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)
