"""The audit's part in a fit: draws or extends the sample, and checks the accuracy and the counts with its answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from everylabel.annotations.majority import majority
from everylabel.annotations.table import Annotations
from everylabel.common.messages import log
from everylabel.counts import AUDIT, BLIND, COUNTS, COUNTS_BY_GROUP, GRID, SINGLE
from everylabel.counts.census import NO_AUDIT, Audited, Census, Confirmed, overruled
from everylabel.counts.draw import Draw, current_draw, reached
from everylabel.counts.mixed import mixed_counts, with_added
from everylabel.counts.prediction_powered import ENOUGH_UNITS
from everylabel.hierarchy.graph import Hierarchy, Indices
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
    labels: pd.DataFrame,
    answers: pd.DataFrame,
    posterior_with: Callable[[pd.DataFrame, pd.DataFrame], Posterior],
    earlier: Draw | None,
    size: int | None,
    seed: int,
) -> Counted:
    """Counts the images and events of each class.

    `earlier` is the audit in the model's folder, and `size` what --audit asks for.
    `labels` are the survey's own, and `answers` those that the fit has used, each with its image's `row`.
    `posterior_with` weighs other labels and answers in place of those.
    """
    unit_of, groups = pd.factorize(survey.sequences)[0], survey.metadata.group.to_numpy(object)
    if not (earlier or size):
        confirmed = confirmed_by(tree, answers, len(unit_of), with_grids=True)
        return Counted(_count_sheets(survey, Census(tree, posterior, unit_of, groups, confirmed), NO_AUDIT))
    draw, sampler, sheet = current_draw(earlier, survey, labels, answers, size, seed)

    drawn, blind = sampler.drawn(draw.threshold), _blind_answers(tree, answers, draw)
    units, answered = sampler.unit_of[drawn], blind.reindex(drawn)
    end = reached(units, answered.notna().to_numpy())
    needed = min(ENOUGH_UNITS, len(np.unique(units)))
    audited = NO_AUDIT
    if end and len(np.unique(units[:end])) >= needed:
        audited = Audited(drawn[:end], answered.fillna(0).to_numpy(np.int64)[:end])
        log.info("Weighing the labels again for the audit, without the answers given since it was drawn.")
        # Later answers are left out even if they are not the audit's. They mend only images outside the sample, so the
        # audit would correct the same mistakes a second time.
        posterior = posterior_with(draw.earlier_labels, draw.earlier_answers)
    # A grid invites agreement with the model. Once the audit has caught that, such answers confirm nothing.
    contradicted = contradicted_grid_answers(tree, draw.earlier_answers, blind)
    confirmed = confirmed_by(tree, answers, len(unit_of), with_grids=not contradicted)
    confirmed = confirmed.overruled(tree, blind.index.to_numpy(), blind.to_numpy())
    census = Census(tree, posterior, unit_of, groups, confirmed)

    facts: dict[str, Any] = {
        "unit": "bursts" if census.has_bursts else "images",
        "drawn": len(np.unique(units)),
        "drawn_images": len(drawn),
        "needed": needed,
        "answered": len(np.setdiff1d(units[:end], units[answered.isna()])),
        "waiting_images": int(answered.isna().sum()),
        "skipped_images": int(answered[:end].isna().sum()),
        "unused_answers": int(answered[end:].notna().sum()),
        "contradicted_grid_answers": contradicted,
        "top1": None,
        "top1_interval": None,
    }
    if len(audited.images):
        share, low, high = (round(100 * own, 2) for own in census.accuracy(audited))
        facts |= {"top1": share, "top1_interval": [low, high]}
    return Counted(_count_sheets(survey, census, audited) | {AUDIT: sheet}, draw, facts)


def _count_sheets(survey: Survey, census: Census, audited: Audited) -> dict[str, pd.DataFrame]:
    sheets = {COUNTS: census.counts(audited)}
    if census.groups.any():
        sheets[COUNTS_BY_GROUP] = census.counts_by_group(audited)
    if survey.mixed.empty:
        return sheets
    mixed = mixed_counts(census.tree, survey, census.posterior)
    return {name: with_added(sheet, mixed) for name, sheet in sheets.items()}


def _blind_answers(tree: Hierarchy, answers: pd.DataFrame, draw: Draw) -> pd.Series:
    """By row, the node of the latest blind answer. One that was typed into answers.csv after the draw counts."""
    is_typed = (answers.time == "") & (answers["mode"] == SINGLE) & ~answers.row.isin(draw.earlier_answers.row)
    blind = answers[(answers["mode"] == BLIND) | is_typed].drop_duplicates("row", keep="last")
    return pd.Series(tree.index(blind.label), blind.row.to_numpy(np.int64))


def confirmed_by(tree: Hierarchy, answers: pd.DataFrame, image_count: int, *, with_grids: bool) -> Confirmed:
    """What the `answers` confirm. They have `row`, `label` and `mode`."""

    def agreed(own: pd.DataFrame) -> Indices:
        return majority(tree, Annotations(image_count, tree.nodes, own.row.to_numpy(np.int64), tree.index(own.label)))

    in_grid = answers["mode"] == GRID
    singly = agreed(answers[~in_grid])
    return Confirmed(overruled(tree, agreed(answers[in_grid & with_grids]), singly), singly)


def contradicted_grid_answers(tree: Hierarchy, earlier: pd.DataFrame, blind: pd.Series) -> int:
    """How many of the `earlier` answers from grids the `blind` ones, which are nodes by row, have shown to be wrong."""
    checked = earlier[(earlier["mode"] == GRID) & earlier.row.isin(blind.index) & earlier.label.isin(tree.nodes)]
    accepted, seen = tree.index(checked.label), blind.loc[checked.row].to_numpy(np.int64)
    return int((~tree.covers(accepted, seen) & ~tree.covers(seen, accepted)).sum())
