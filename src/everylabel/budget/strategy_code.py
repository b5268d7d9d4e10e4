"""Finds a strategy's code: shipped, or in a participant's own module. Only `load_strategy` runs any of it."""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from everylabel.budget.settings import StrategySettings
from everylabel.budget.strategies import STRATEGIES
from everylabel.common.errors import InputError, suggest


def own_source(use: str) -> Path | None:
    """The file of a `module:function`, looked for in the working folder and then among the installed packages."""
    first, *inner = use.partition(":")[0].split(".")
    spec = PathFinder.find_spec(first, [str(Path.cwd())]) or find_spec(first)
    for name in inner:
        spec = spec and PathFinder.find_spec(name, list(spec.submodule_search_locations or ()))
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


def why_unavailable(name: str, use: str) -> str:
    """Empty if the strategy can be loaded."""
    peer = STRATEGIES[use].peer if use in STRATEGIES else ""
    if peer and not find_spec(peer):
        return (
            f'The strategy "{name}" needs {peer}, which is not installed. Install it with `pip install ".[peers]"`, '
            "or take the strategy out of the study."
        )
    if ":" in use and not own_source(use):
        return (
            f'The strategy "{name}" needs the module {use.partition(":")[0]}. Put it into {Path.cwd()}, or install it.'
        )
    return ""


def load_strategy(name: str, settings: StrategySettings) -> Callable[..., Any]:
    """With its options bound."""
    use = settings.use or name
    if reason := why_unavailable(name, use):
        raise InputError(reason)
    if use in STRATEGIES:
        return partial(import_module(f"everylabel.budget.strategies.{use}").label, **settings.options)
    sys.path.insert(0, str(Path.cwd()))
    module_name, function_name = use.split(":")
    module = import_module(module_name)
    functions = [key for key, value in vars(module).items() if inspect.isfunction(value)]
    if not callable(function := getattr(module, function_name, None)):
        raise InputError(f'{module_name} has no function "{function_name}".{suggest(function_name, functions)}')
    try:
        inspect.signature(function).bind("pool", **settings.options)
    except TypeError as error:
        raise InputError(f'The strategy "{name}" must take a pool and then its options: {error}.') from None
    return partial(function, **settings.options)
