"""Keeps the imports of earlier releases working. The library itself never uses them."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from everylabel.compatibility.moved import MOVED


class _OldModules(MetaPathFinder, Loader):
    """An old module is a new one, filled with the names of its successors."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        return ModuleSpec(name, self, is_package=True) if package == "everylabel" and old in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        found: dict[str, Any] = {}
        for entry in MOVED[module.__name__.partition(".")[2]].split():
            old, renamed, new = entry.partition("=")
            found = ({old: found[new]} if renamed else vars(import_module(f"everylabel.{entry}"))) | found
        vars(module).update({name: value for name, value in found.items() if not name.startswith("__")})


def keep_old_imports() -> None:
    sys.meta_path.append(_OldModules())
