"""One dataset's result with imprecise labels, in two sentences."""

from typing import Any

import pandas as pd

from everylabel.noise.setting import SIMULATED
from everylabel.studies.imprecise import say
from everylabel.studies.imprecise.runs import with_fewest_wrong_labels
from everylabel.studies.imprecise.titles import Titles
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.verdicts import Result


def imprecise_opening(runs: pd.DataFrame, about: About) -> Result:
    """The opening speaks of the runs with the fewest wrong labels, which are those of the first table."""
    runs = with_fewest_wrong_labels(runs).dropna(subset="top1")
    if runs.empty:
        return Result(f"On {about.title}, every run diverged.", about.caption)
    # Rounded as the tables are, so that "best" means here what bold means there.
    top1 = runs.pivot_table("top1", ["noise", "level"], "method").map(lambda mean: float(f"{mean:.1f}"))
    precise_share = runs.groupby(["noise", "level"]).precise_share.mean()

    def ease(setting: tuple[str, float]) -> tuple[bool, bool, float, float]:
        """The hardest has the fewest precise labels. Simulated annotators count only if no other noise ran."""
        return setting[0] == "none", setting[0] in SIMULATED, precise_share[setting], top1.loc[setting].max()

    hardest = min(precise_share.index, key=ease)
    first_two = top1.loc[hardest].dropna().sort_values(ascending=False, kind="stable")[:2]
    leader = _leader(top1) if min(top1.shape) > 1 else None
    return Result(*say.each("result", about, runs, Titles(runs), leader, hardest, precise_share[hardest], first_two))


def _leader(top1: pd.DataFrame) -> dict[str, Any]:
    """The method that is best most often. `top1` has a row per setting and a column per method."""
    is_best = top1.eq(top1.max(axis=1), axis=0)
    method = max(top1.columns, key=lambda method: (is_best[method].sum(), top1[method].mean()))
    ties = (is_best[method] & (is_best.sum(axis=1) > 1)).sum()
    return {"method": method, "won": is_best[method].sum(), "settings": len(top1), "ties": ties}
