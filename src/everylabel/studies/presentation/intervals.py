"""Means with 95% intervals, and what those say about a claim."""

from math import inf, nan
from typing import NamedTuple

import pandas as pd
from scipy.special import stdtrit

from everylabel.studies.presentation.verdicts import FAILS, HOLDS, OPEN, ROUNDING, worst_of
from everylabel.studies.presentation.wording import signed


def t_factor(freedom: float) -> float:
    """By how many standard errors the interval reaches to each side, by Student's t."""
    return float(stdtrit(freedom, 0.975))


def half_interval(values: pd.Series) -> float:
    """Half the interval of the mean, ignoring NaN. It is NaN for fewer than two."""
    return t_factor(values.count() - 1) * values.sem() if values.count() > 1 else nan


class Estimate(NamedTuple):
    mean: float
    margin: float | None  # half of a 95% interval; None from a single run

    def outcome(self, bounds: tuple[float, float] = (0, inf)) -> str:
        """Whether the interval lies between the bounds, wholly outside them, or across one."""
        low, high = self.mean - (self.margin or 0), self.mean + (self.margin or 0)
        if bounds[0] + ROUNDING < low and high <= bounds[1] + ROUNDING:
            return HOLDS
        return FAILS if high <= bounds[0] + ROUNDING or low > bounds[1] + ROUNDING else OPEN

    def text(self, decimals: int) -> str:
        if self.margin is None:
            return f"{signed(self.mean, decimals)} (no interval)"
        mean, low, high = (signed(self.mean + shift, decimals) for shift in (0, -self.margin, self.margin))
        return f"{mean} [{low}, {high}]"


class Comparison(NamedTuple):
    outcome: str  # whether it clearly beats every rival
    best_rival: str
    lead: Estimate  # over that rival


def compare(scores: pd.DataFrame, contender: str) -> Comparison | None:
    """`scores` has a row per repeat and a column per strategy, and more is better. None without a pair to compare."""
    leads = {}
    for rival in scores.columns.drop(contender):
        pairs = scores[[contender, rival]].dropna()
        if not pairs.empty:
            distinct = pairs.drop_duplicates()  # seeds that gave the very same result are one repeat
            gaps = distinct[contender] - distinct[rival]
            margin = half_interval(gaps) if len(gaps) > 1 else None
            leads[rival] = Estimate((pairs[contender] - pairs[rival]).mean(), margin)
    if not leads:
        return None
    best_rival = min(leads, key=lambda rival: leads[rival].mean)
    outcome = worst_of(OPEN if lead.margin is None else lead.outcome() for lead in leads.values())
    return Comparison(outcome, best_rival, leads[best_rival])
