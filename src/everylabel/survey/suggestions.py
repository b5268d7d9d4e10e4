"""Reads a survey's suggestions.csv: what other models say of its images."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from everylabel.annotations.suggestions import Suggestions
from everylabel.common.errors import InputError, and_more
from everylabel.common.file_names import with_relative_paths
from everylabel.common.log import log
from everylabel.common.spreadsheet import is_unnamed, name_key
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import UNKNOWN, LabelMatcher, rules_out_a_leaf
from everylabel.survey import Survey
from everylabel.survey.sheets import as_shares, image_rows, one_spelling
from everylabel.survey.sources import Sources

OWN_SOURCE = "everylabel"  # what `everylabel export` calls the model
MOST_SOURCES = 20  # each costs a pass over the images in every round of the inference
_ROUNDING = 0.02  # by so much, scores that were rounded may pass 1 without a warning


def read_suggestions(sources: Sources, tree: Hierarchy, survey: Survey) -> tuple[Suggestions, ...]:
    """The suggestions of each source, with a row per image of the survey. Empty if it has no such sheet."""
    if not (given := sources.sheet("suggestions", ["image", "label", "score"])):
        return ()
    sheet, path = with_relative_paths(given.rows, "image"), given.path
    sheet = sheet[(sheet.label != "") | (sheet.score != "")]  # a model may list an image that it could not read
    if len(sheet):
        sheet = _without_own_results(sheet.assign(source=_sources(sheet, path)), path)
    if sheet.empty:
        return ()
    sheet = sheet.assign(score=_probabilities(sheet.score, path))
    rows = image_rows(sheet.image, path, survey.names, survey.images)
    sheet = _with_nodes(sheet.loc[rows.index].assign(row=rows), tree, path)
    sheet = _summing_to_at_most_one(sheet.sort_values("score").drop_duplicates(["source", "row", "node"], keep="last"))
    sheet = sheet[(sheet.score > 0) & rules_out_a_leaf(tree, sheet.node.to_numpy())]
    if len(scaled := sheet[sheet.total > 1 + _ROUNDING].sort_index().drop_duplicates(["source", "row"])):
        log.warning(
            'warning: %s, line %d: the scores of "%s" add up to %.2f, and are scaled down to 1.%s If several models '
            "gave them, name each in the column source.",
            *(path.name, scaled.index[0], scaled.image.iloc[0], scaled.total.iloc[0]),
            and_more(len(scaled), "such image"),
        )
    shape = len(survey.names), len(tree)
    return tuple(
        Suggestions(str(source), tree.nodes, sparse.csr_array((own.score, (own.row, own.node)), shape, np.float32))
        for source, own in sheet.groupby("source")
    )


def _sources(sheet: pd.DataFrame, path: Path) -> pd.Series:
    """Rows that name no source are one source, which goes by the name of the file."""
    typed = sheet.get("source", pd.Series("", sheet.index))
    sources = one_spelling(typed.mask(typed.isin(list(filter(is_unnamed, typed.unique()))), path.name), "sources", path)
    if (count := sources.nunique()) > MOST_SOURCES:
        raise InputError(
            f"{path.name} names {count:,} sources, and at most {MOST_SOURCES} can be weighed. The column source "
            "should hold the name of the model, such as SpeciesNet."
        )
    return sources


def _without_own_results(sheet: pd.DataFrame, path: Path) -> pd.DataFrame:
    is_own = sheet.source.isin([source for source in sheet.source.unique() if name_key(source) == OWN_SOURCE])
    if is_own.any():
        log.warning(
            'warning: %s, line %d: the source "%s" is left out. Its rows come from `everylabel export`, so they were '
            "learned from the same labels, and would only confirm them.",
            *(path.name, sheet.index[is_own][0], OWN_SOURCE),
        )
    return sheet[~is_own]


def _probabilities(cells: pd.Series, path: Path) -> pd.Series:
    scores = as_shares(cells)
    if len(wrong := scores[~scores.between(0, 1)]):
        line, score = wrong.index[0], wrong.iloc[0]
        remedy = "Correct it, or remove the row."
        if score < 0:
            remedy = "If the scores are logits or logarithms, turn them into probabilities."
        elif 1 < score <= 100:
            remedy = "If the scores are percentages, divide them all by 100, or write them with a % sign."
        raise InputError(
            f'{path.name}, line {line}: the score "{cells[line]}" is not a probability from 0 to 1. {remedy}'
            + and_more(len(wrong), "such score")
        )
    return scores


def _with_nodes(sheet: pd.DataFrame, tree: Hierarchy, path: Path) -> pd.DataFrame:
    """The rows about listed classes, with each in `node`. Most models know others too, which is no error."""
    if len(empty := sheet.index[sheet.label == ""]):
        raise InputError(f"{path.name}, line {empty[0]}: there is a score but no label. Add one, or remove the row.")
    matcher = LabelMatcher(tree, epithets=False)
    nodes = matcher.match(sheet.label)
    if len(unknown := sheet.label[nodes == UNKNOWN].drop_duplicates()):
        fault = f"{path.name}, line {unknown.index[0]}: {matcher.explain(unknown.iloc[0], 'the hierarchy')}"
        fault += and_more(len(unknown), "unknown label")
        if (nodes == UNKNOWN).all():
            raise InputError(f"{fault} No row names a listed class. Add the model's names to the column synonyms.")
        log.warning("warning: %s Rows with such a label are left out.", fault)
    return sheet.assign(node=nodes)[nodes != UNKNOWN]


def _summing_to_at_most_one(sheet: pd.DataFrame) -> pd.DataFrame:
    """Scales down a source's scores for an image if they pass 1. `total` keeps what they added up to."""
    totals = sheet.groupby(["source", "row"]).score.transform("sum")
    return sheet.assign(score=sheet.score / totals.clip(lower=1), total=totals)
