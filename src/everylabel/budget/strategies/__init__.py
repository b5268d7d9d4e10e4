"""Ways to spend a budget. Each is a function from a `Pool` to `Labels`. Listing them imports none."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from everylabel.common.errors import InputError, suggest
from everylabel.common.own_code import OWN_NAME

CEILING = "all_votes"  # no strategy: the harness delivers the true soft labels
ALWAYS_RUN = ("smoothing", CEILING)


@dataclass(frozen=True)
class StrategyEntry:
    """A shipped strategy is the function `label` in the module of its name."""

    title: str
    options: Mapping[str, tuple[type, float]] = field(default_factory=dict)  # each with its type and upper bound
    peer: str = ""  # the optional package that it runs


_COUNT, _STRENGTH, _SHARE = (int, 1000), (float, 1000), (float, 0.9)
STRATEGIES = {
    "many_roughly": StrategyEntry("Many images roughly"),
    "few_in_detail": StrategyEntry("Few images in detail", {"votes": _COUNT}),
    "until_consensus": StrategyEntry("Until a consensus", {"lead": _COUNT}),
    "smoothing": StrategyEntry("Smoothing", {"strength": _STRENGTH}),
    "pseudo_labels": StrategyEntry("Pseudo-labels", {"strength": _STRENGTH}),
    "cluster_proposals": StrategyEntry("Cluster proposals", {"naming_share": _SHARE, "assumed_acceptance": _SHARE}),
    "activelab": StrategyEntry("ActiveLab + CROWDLAB", {"rounds": _COUNT, "opening_share": _SHARE}, peer="cleanlab"),
    "active": StrategyEntry("Active (ours)", {"rounds": _COUNT, "opening_share": _SHARE}),
}


def strategy_title(name: str) -> str:
    return "All votes (ceiling)" if name == CEILING else STRATEGIES[name].title if name in STRATEGIES else name


def check_strategy(name: str, use: str, options: Mapping[str, Any]) -> None:
    if name != use and name in (*STRATEGIES, CEILING):
        raise InputError(f'"{name}" is the name of a shipped strategy. Give {use} another, as in `mine: {use}`.')
    if OWN_NAME.fullmatch(use):
        return
    if use not in STRATEGIES and name != CEILING:
        raise InputError(f'unknown strategy "{use}".{suggest(use, STRATEGIES)} Name your own as module:function.')
    allowed = STRATEGIES[use].options if use in STRATEGIES else {}
    for option, value in options.items():
        if option not in allowed:
            raise InputError(f'{use} has no option "{option}".{suggest(option, allowed)}')
        kind, most = allowed[option]
        if type(value) not in (int, kind) or not 0 < value <= most:
            number = "a whole number" if kind is int else "a number"
            raise InputError(f"{option} of {use} must be {number} above 0 and up to {most:g}, not {value!r}.")
