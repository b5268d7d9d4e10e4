"""Finds a strategy's code: shipped, or in a participant's own module. Only `load_strategy` runs any of it."""

import inspect
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from everylabel.budget.settings import StrategySettings
from everylabel.budget.strategies import STRATEGIES
from everylabel.common.errors import InputError
from everylabel.common.own_code import load_own, own_source, why_not_found

__all__ = ["load_strategy", "own_source", "why_unavailable"]


def why_unavailable(name: str, use: str) -> str:
    """Empty if the strategy can be loaded."""
    peer = STRATEGIES[use].peer if use in STRATEGIES else ""
    if peer and not find_spec(peer):
        return (
            f'The strategy "{name}" needs {peer}, which is not installed. Install it with `pip install ".[peers]"`, '
            "or take the strategy out of the study."
        )
    return why_not_found(use, f'The strategy "{name}"')


def load_strategy(name: str, settings: StrategySettings) -> Callable[..., Any]:
    """With its options bound."""
    use = settings.use or name
    if reason := why_unavailable(name, use):
        raise InputError(reason)
    if use in STRATEGIES:
        return partial(import_module(f"everylabel.budget.strategies.{use}").label, **settings.options)
    function = load_own(use, "function", callable)
    try:
        inspect.signature(function).bind("pool", **settings.options)
    except TypeError as error:
        raise InputError(f'The strategy "{name}" must take a pool and then its options: {error}.') from None
    return partial(function, **settings.options)
