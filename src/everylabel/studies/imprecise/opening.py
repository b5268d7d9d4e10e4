"""One dataset's result with imprecise labels, in two sentences."""

import pandas as pd

from everylabel.noise.setting import SIMULATED
from everylabel.studies.imprecise.runs import with_fewest_wrong_labels
from everylabel.studies.imprecise.titles import Titles
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.verdicts import Result
from everylabel.studies.presentation.wording import capitalised, sentences, uncapitalised

Setting = tuple[str, float]  # a noise model and its level


def imprecise_opening(runs: pd.DataFrame, about: About) -> Result:
    """The opening speaks of the runs with the fewest wrong labels, which are those of the first table."""
    runs = with_fewest_wrong_labels(runs).dropna(subset="top1")
    if runs.empty:
        return Result(f"On {about.title}, every run diverged.", about.caption)
    # Rounded as the tables are, so that "best" means here what bold means there.
    top1 = runs.pivot_table("top1", ["noise", "level"], "method").map(lambda mean: float(f"{mean:.1f}"))
    titles = Titles(runs)
    share_wrong = runs.inaccuracy.iloc[0]
    at_the_hardest = _at_the_hardest(top1, runs.groupby(["noise", "level"]).precise_share.mean(), titles)
    overall = _overall(top1, titles) if min(top1.shape) > 1 else ""
    small_print = sentences(
        about.caption,
        f"In all of these runs, {100 * share_wrong:g}% of the labels are first made random." if share_wrong else "",
        "This is one seed." if runs.seed.nunique() == 1 else "",
        *about.caveats,
    )
    if not overall:
        return Result(f"On {about.title}, {uncapitalised(at_the_hardest)}", small_print)
    return Result(f"On {about.title}, {overall} {at_the_hardest}", small_print)


def _overall(top1: pd.DataFrame, titles: Titles) -> str:
    """`top1` has a row per setting and a column per method."""
    is_best = top1.eq(top1.max(axis=1), axis=0)
    leader = max(top1.columns, key=lambda method: (is_best[method].sum(), top1[method].mean()))
    ties = (is_best[leader] & (is_best.sum(axis=1) > 1)).sum()
    count = f"{is_best[leader].sum()} of {len(top1)} settings" + f" ({ties} of them shared)" * bool(ties)
    return f"{titles.method(leader)} has the best mean top-1 accuracy in {count}."


def _at_the_hardest(top1: pd.DataFrame, precise_share: pd.Series, titles: Titles) -> str:
    """The hardest setting has the fewest precise labels or, among equals, the lowest accuracy.

    Simulated annotators come into question only if no other noise ran.
    """

    def ease(setting: Setting) -> tuple[bool, bool, float, float]:
        return setting[0] == "none", setting[0] in SIMULATED, precise_share[setting], top1.loc[setting].max()

    hardest = min(precise_share.index, key=ease)
    ranked = top1.loc[hardest].dropna().sort_values(ascending=False, kind="stable")
    first_two = [f"{accuracy:.1f}% for {titles.method(method)}" for method, accuracy in ranked[:2].items()]
    where, link = _where(hardest, titles), " and " if ranked[:2].nunique() == 1 else ", ahead of "
    return (
        f"{capitalised(where)}, where {precise_share[hardest]:.0f}% of the training labels name a leaf, "
        f"top-1 accuracy is {link.join(first_two)}."
    )


def _where(setting: Setting, titles: Titles) -> str:
    return "without added noise" if setting[0] == "none" else f"in the setting “{titles.setting(*setting)}”"
