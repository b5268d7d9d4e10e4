"""Compares one strategy of a benchmark with its rivals, over repeats that they share."""

from typing import NamedTuple

import pandas as pd
from scipy.special import stdtrit

from everylabel.studies.presentation.verdicts import OPEN, Estimate, worst_of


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
            margin = float(stdtrit(len(gaps) - 1, 0.975) * gaps.sem()) if len(gaps) > 1 else None
            leads[rival] = Estimate((pairs[contender] - pairs[rival]).mean(), margin)
    if not leads:
        return None
    best_rival = min(leads, key=lambda rival: leads[rival].mean)
    outcome = worst_of(OPEN if lead.margin is None else lead.outcome() for lead in leads.values())
    return Comparison(outcome, best_rival, leads[best_rival])
