"""The audit's part in a fit: draws or extends the sample, and checks the accuracy and the counts with its answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from everylabel.common.log import log
from everylabel.counts import AUDIT, COUNTS, COUNTS_BY_GROUP
from everylabel.counts.census import NO_AUDIT, Audited, Census
from everylabel.counts.confirmed import BLIND, SINGLE, Confirmed, confirmed_by, contradicted_grid_answers
from everylabel.counts.draw import Draw, current_draw
from everylabel.counts.prediction_powered import ENOUGH_UNITS
from everylabel.counts.sample import reached, unit_numbers
from everylabel.hierarchy.graph import Hierarchy
from everylabel.inference import Posterior
from everylabel.survey import Survey


@dataclass(frozen=True)
class Counted:
    sheets: dict[str, pd.DataFrame]  # by file name
    draw: Draw | None = None
    facts: dict[str, Any] | None = None  # of the audit, for the model's card


def count_and_audit(
    tree: Hierarchy,
    survey: Survey,
    posterior: Posterior,
    answers: pd.DataFrame,
    posterior_with: Callable[[pd.DataFrame], Posterior],
    earlier: Draw | None,
    size: int | None,
    seed: int,
) -> Counted:
    """`earlier` is the audit in the model's folder, and `size` what --audit asks for.

    `answers` are the rows of answers.csv that the fit has used. `posterior_with` weighs the survey's labels with
    other answers in place of those.
    """
    row_of = pd.Series(np.arange(len(survey.typed)), survey.typed.image)
    answers = answers[answers.image.isin(row_of.index)]
    answers = answers.assign(row=row_of[answers.image].to_numpy())
    if not (earlier or size):
        confirmed = confirmed_by(tree, answers, len(row_of), with_grids=True)
        return Counted(_count_sheets(_census(tree, survey, posterior, confirmed), NO_AUDIT))
    draw, lottery, sheet = current_draw(earlier, survey, answers, size, seed)

    drawn, blind = lottery.drawn(draw.threshold), _blind_answers(tree, answers, draw)
    units, said = lottery.unit_of[drawn], blind.reindex(drawn)
    end = reached(units, said.notna().to_numpy())
    needed = min(ENOUGH_UNITS, len(np.unique(units)))
    audited = NO_AUDIT
    if end and len(np.unique(units[:end])) >= needed:
        audited = Audited(drawn[:end], said.fillna(0).to_numpy(np.int64)[:end])
        log.info("Weighing the labels again for the audit, without the answers given since it was drawn.")
        # Later answers are left out even if they are not the audit's. They mend only images outside the sample, so the
        # audit would correct the same mistakes a second time.
        posterior = posterior_with(draw.earlier_answers)
    # A grid invites agreement with the model. Once the audit has caught that, such answers confirm nothing.
    contradicted = contradicted_grid_answers(tree, draw.earlier_answers, blind)
    confirmed = confirmed_by(tree, answers, len(row_of), with_grids=not contradicted)
    confirmed = confirmed.overruled(tree, blind.index.to_numpy(), blind.to_numpy())
    census = _census(tree, survey, posterior, confirmed)

    facts = {
        "unit": "bursts" if census.has_bursts else "images",
        "drawn": len(np.unique(units)),
        "drawn_images": len(drawn),
        "needed": needed,
        "answered": len(np.setdiff1d(units[:end], units[said.isna()])),
        "waiting_images": int(said.isna().sum()),
        "skipped_images": int(said[:end].isna().sum()),
        "unused_answers": int(said[end:].notna().sum()),
        "contradicted_grid_answers": contradicted,
        **_accuracy(census, audited),
    }
    return Counted(_count_sheets(census, audited) | {AUDIT: sheet}, draw, facts)


def _census(tree: Hierarchy, survey: Survey, posterior: Posterior, confirmed: Confirmed) -> Census:
    groups = survey.typed.reindex(columns=["group"], fill_value="").group.to_numpy(object)
    return Census(tree, posterior, unit_numbers(survey.sequences), groups, confirmed)


def _count_sheets(census: Census, audited: Audited) -> dict[str, pd.DataFrame]:
    by_group = {COUNTS_BY_GROUP: census.counts_by_group(audited)} if census.groups.any() else {}
    return {COUNTS: census.counts(audited)} | by_group


def _blind_answers(tree: Hierarchy, answers: pd.DataFrame, draw: Draw) -> pd.Series:
    """By row, the node of the latest. One that was typed into answers.csv after the draw is taken to be blind."""
    is_typed = (answers.time == "") & (answers["mode"] == SINGLE) & ~answers.row.isin(draw.earlier_answers.row)
    blind = answers[(answers["mode"] == BLIND) | is_typed].drop_duplicates("row", keep="last")
    return pd.Series(tree.index(blind.label), blind.row.to_numpy(np.int64))


def _accuracy(census: Census, audited: Audited) -> dict[str, Any]:
    if not len(audited.images):
        return {"top1": None, "top1_interval": None}
    share, low, high = (round(100 * own, 2) for own in census.accuracy(audited))
    return {"top1": share, "top1_interval": [low, high]}
