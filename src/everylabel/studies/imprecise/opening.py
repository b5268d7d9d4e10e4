"""One dataset's result with imprecise labels, in a paragraph."""

import pandas as pd

from everylabel.noise.setting import SIMULATED
from everylabel.studies.imprecise.titles import Titles
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.failures import without_diverged
from everylabel.studies.presentation.verdicts import listed, sentences

Setting = tuple[str, float]  # a noise model and its level


def imprecise_opening(runs: pd.DataFrame, about: About) -> str:
    """It speaks of the runs with the fewest wrong labels, which are those of the first table."""
    runs = without_diverged(runs[runs.inaccuracy == runs.inaccuracy.min()], ["top1"]).dropna(subset="top1")
    if runs.empty:
        return f"On {about.title}, every run diverged."
    # Rounded as the tables are, so that "best" means here what bold means there.
    top1 = runs.pivot_table("top1", ["noise", "level"], "method").map(lambda mean: float(f"{mean:.1f}"))
    titles = Titles(runs)
    share_wrong = runs.inaccuracy.iloc[0]
    return sentences(
        about.caption,
        f"In all of these runs, {100 * share_wrong:g}% of the labels are first made random." if share_wrong else "",
        _overall(top1, titles) if min(top1.shape) > 1 else "",
        _at_the_hardest(top1, runs.groupby(["noise", "level"]).precise_share.mean(), titles),
        "This is one seed." if runs.seed.nunique() == 1 else "",
        *about.caveats,
    )


def _overall(top1: pd.DataFrame, titles: Titles) -> str:
    """`top1` has a row per setting and a column per method."""
    is_best = top1.eq(top1.max(axis=1), axis=0)
    leader = max(top1.columns, key=lambda method: (is_best[method].sum(), top1[method].mean()))
    rivals = top1.drop(columns=leader).dropna(how="all")
    lead = (top1[leader] - rivals.max(axis=1)).dropna()

    text = (
        f"{titles.method(leader)} has the best mean top-1 accuracy in {is_best[leader].sum()} of {len(top1)} settings"
    )
    ties = (lead == 0).sum()
    text += f", and shares it in {ties} of those." if ties else "."
    gap = lead.mean()
    side = "behind" if gap < 0 else "ahead of"
    text += f" On average, it is {abs(gap):.1f} points {side} the best rival of each setting."
    if (lead < 0).any():
        worst = lead.idxmin()
        winner = titles.method(rivals.loc[worst].idxmax())
        text += f" It is furthest behind {_where(worst, titles)}: {-lead[worst]:.1f} points behind {winner}."
    return text


def _at_the_hardest(top1: pd.DataFrame, precise_share: pd.Series, titles: Titles) -> str:
    """The hardest setting has the fewest precise labels or, among equals, the lowest accuracy.

    Simulated annotators come into question only if no other noise ran.
    """

    def ease(setting: Setting) -> tuple[bool, bool, float, float]:
        return setting[0] == "none", setting[0] in SIMULATED, precise_share[setting], top1.loc[setting].max()

    hardest = min(precise_share.index, key=ease)
    ranked = top1.loc[hardest].dropna().sort_values(ascending=False, kind="stable")
    best, *others = (f"{accuracy:.1f}% for {titles.method(method)}" for method, accuracy in ranked.items())
    where = _where(hardest, titles)
    text = (
        f"{where[0].upper()}{where[1:]}, where {precise_share[hardest]:.0f}% of the training labels name a leaf, "
        f"top-1 accuracy is {best}"
    )
    text += f", against {listed(others)}." if others else "."
    if hardest[0] != "none" and "none" in top1.index:
        text += f" Without added noise, the best method reaches {top1.loc['none'].max(axis=None):.1f}%."
    return text


def _where(setting: Setting, titles: Titles) -> str:
    return "without added noise" if setting[0] == "none" else f"in the setting “{titles.setting(*setting)}”"
