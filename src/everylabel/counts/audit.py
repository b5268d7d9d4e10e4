"""The counts of a fit, and the audit's part in them: its blind answers check the accuracy and correct the counts.

No count may contradict what people have said that an image shows, whatever the model or a sample says.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from everylabel.annotations.majority import majority
from everylabel.annotations.table import Annotations
from everylabel.common.messages import log
from everylabel.counts import BLIND, COUNTS, COUNTS_BY_GROUP, GRID, SINGLE
from everylabel.counts.census import NO_AUDIT, Audited, Census, Confirmed
from everylabel.counts.draw import Draw, reached
from everylabel.counts.mixed import mixed_counts, with_added
from everylabel.counts.prediction_powered import ENOUGH_UNITS
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference import Posterior
from everylabel.survey import Survey

Sheets = dict[str, pd.DataFrame]  # by file name
Facts = dict[str, Any]  # for the model's card


def unchecked_counts(tree: Hierarchy, survey: Survey, posterior: Posterior, answers: pd.DataFrame) -> Sheets:
    """The counts that the model expects. The `answers` have a `label`, a `mode`, and their image's `row`."""
    confirmed = _confirmed(tree, answers, len(survey.names), with_grids=True)
    return _count_sheets(survey, _census(tree, survey, posterior, confirmed), NO_AUDIT)


def audited_counts(
    tree: Hierarchy,
    survey: Survey,
    posterior: Posterior,
    answers: pd.DataFrame,
    draw: Draw,
    earlier_posterior: Callable[[], Posterior],
) -> tuple[Sheets, Facts]:
    """The counts, corrected once the audit has enough answers, and the audit's facts for the model's card.

    `earlier_posterior` weighs the labels and answers from before the draw, in place of today's.
    """
    drawn, blind = draw.listed.index.to_numpy(), _blind_answers(tree, answers, draw)
    units, answered = survey.sequences[drawn], blind.reindex(drawn)
    end = reached(units, answered.notna().to_numpy())
    needed = min(ENOUGH_UNITS, len(np.unique(units)))
    audited = NO_AUDIT
    if end and len(np.unique(units[:end])) >= needed:
        audited = Audited(drawn[:end], answered.fillna(0).to_numpy(np.int64)[:end])
        log.info("Weighing the labels again for the audit, without the answers given since it was drawn.")
        # Later answers are left out even if they are not the audit's. They mend only images outside the sample, so the
        # audit would correct the same mistakes a second time.
        posterior = earlier_posterior()
    # A grid invites agreement with the model. Once the audit has caught that, such answers confirm nothing.
    contradicted = _contradicted_grid_answers(tree, draw.earlier_answers, blind)
    confirmed = _confirmed(tree, answers, len(survey.names), with_grids=not contradicted)
    census = _census(tree, survey, posterior, confirmed.overruled(tree, blind.index.to_numpy(), blind.to_numpy()))

    facts: Facts = {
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
    return _count_sheets(survey, census, audited), facts


def _census(tree: Hierarchy, survey: Survey, posterior: Posterior, confirmed: Confirmed) -> Census:
    return Census(tree, posterior, pd.factorize(survey.sequences)[0], survey.metadata.group.to_numpy(object), confirmed)


def _count_sheets(survey: Survey, census: Census, audited: Audited) -> Sheets:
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


def _confirmed(tree: Hierarchy, answers: pd.DataFrame, image_count: int, *, with_grids: bool) -> Confirmed:
    def agreed(own: pd.DataFrame) -> Indices:
        return majority(tree, Annotations(image_count, tree.nodes, own.row.to_numpy(np.int64), tree.index(own.label)))

    in_grid = answers["mode"] == GRID
    from_grids = Confirmed(nodes=agreed(answers[in_grid & with_grids]), singly=np.zeros(image_count, np.int64))
    return from_grids.overruled(tree, np.arange(image_count), agreed(answers[~in_grid]))


def _contradicted_grid_answers(tree: Hierarchy, earlier: pd.DataFrame, blind: pd.Series) -> int:
    """How many of the `earlier` answers from grids the `blind` ones, which are nodes by row, have shown to be wrong."""
    checked = earlier[(earlier["mode"] == GRID) & earlier.row.isin(blind.index) & earlier.label.isin(tree.nodes)]
    accepted, seen = tree.index(checked.label), blind.loc[checked.row].to_numpy(np.int64)
    return int((~tree.covers(accepted, seen) & ~tree.covers(seen, accepted)).sum())
