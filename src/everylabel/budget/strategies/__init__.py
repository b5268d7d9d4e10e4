"""The strategies of both benchmarks, shipped or a user's own. Only `load_strategy` imports any."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from everylabel.common.messages import InputError, suggest
from everylabel.common.own_code import OWN_NAME, load_own, require_signature, why_not_found
from everylabel.methods import Options, Range, check_options

CEILING = "all_votes"  # no strategy: the harness delivers the true soft labels
ALWAYS_RUN = ("smoothing", CEILING)


@dataclass(frozen=True)
class StrategyEntry:
    """A shipped strategy is the function of its name in `module`."""

    title: str
    module: str
    options: Options = field(default_factory=dict)
    peer: str = ""  # the optional package that it runs
    asks_coarsely: bool = True  # if not, one run of priced questions serves all prices


_COUNT = Range(1, 1000, is_whole=True)
_STRENGTH, _SHARE, _UP_TO_ALL = (Range(0, most, includes_least=False) for most in (1000, 0.9, 1))
_IN_ROUNDS = {"rounds": _COUNT, "opening_share": _SHARE}
STRATEGIES = {
    "many_roughly": StrategyEntry("Many images roughly", "baselines"),
    "few_in_detail": StrategyEntry("Few images in detail", "baselines", {"votes": _COUNT}),
    "until_consensus": StrategyEntry("Until a consensus", "baselines", {"lead": _COUNT}),
    "smoothing": StrategyEntry("Smoothing", "baselines", {"strength": _STRENGTH}),
    "pseudo_labels": StrategyEntry("Pseudo-labels", "baselines", {"strength": _STRENGTH}),
    "cluster_proposals": StrategyEntry(
        "Cluster proposals", "baselines", {"naming_share": _SHARE, "assumed_acceptance": _SHARE}
    ),
    "activelab": StrategyEntry("ActiveLab + CROWDLAB", "activelab", _IN_ROUNDS, peer="cleanlab"),
    "active": StrategyEntry("Active (ours)", "active", _IN_ROUNDS),
}
PRICED_STRATEGIES = {
    "precise_random": StrategyEntry("All precise, at random", "priced", asks_coarsely=False),
    "all_coarse": StrategyEntry("All coarse", "priced"),
    "coarse_then_precise": StrategyEntry("Coarse, then precise at random", "priced", {"coarse_share": _UP_TO_ALL}),
    "uncertainty": StrategyEntry(
        "Uncertainty sampling", "priced", {"measure": ("confidence", "margin", "entropy")}, asks_coarsely=False
    ),
    "coverage": StrategyEntry("Coverage (ours)", "priced", {"least_gain": _STRENGTH}),
}
_SHIPPED = STRATEGIES | PRICED_STRATEGIES


def strategy_title(name: str) -> str:
    """What tables call a strategy for repeated votes."""
    return "All votes (ceiling)" if name == CEILING else STRATEGIES[name].title if name in STRATEGIES else name


def check_strategy(use: str, options: Mapping[str, Any], shipped: Mapping[str, StrategyEntry]) -> None:
    """The options of a user's function are checked once it is loaded."""
    if OWN_NAME.fullmatch(use):
        return
    if use not in shipped:
        raise InputError(f'unknown strategy "{use}".{suggest(use, shipped)} Name your own as module:function.')
    check_options(use, options, shipped[use].options)


def strategy_modules(use: str) -> list[str]:
    """The strategy's module, for a digest of the code. The ceiling has none."""
    if use == CEILING:
        return []
    return [f"budget.strategies.{_SHIPPED[use].module}" if use in _SHIPPED else use]


def why_unavailable(name: str, use: str) -> str:
    """Why the strategy cannot be loaded; empty if it can."""
    peer = _SHIPPED[use].peer if use in _SHIPPED else ""
    if peer and not find_spec(peer):
        return (
            f'The strategy "{name}" needs {peer}, which is not installed. Install it with `pip install ".[peers]"`, '
            "or take the strategy out of the study."
        )
    return why_not_found(use, f'The strategy "{name}"')


def load_strategy(name: str, use: str, options: Mapping[str, Any]) -> Callable[..., Any]:
    """The strategy's function, with the options bound."""
    if reason := why_unavailable(name, use):
        raise InputError(reason)
    if use in _SHIPPED:
        return partial(getattr(import_module(f"{__name__}.{_SHIPPED[use].module}"), use), **options)
    function = load_own(use, "function", callable)
    require_signature(function, f'The strategy "{name}" must take a pool and then its options', "pool", **options)
    return partial(function, **options)
