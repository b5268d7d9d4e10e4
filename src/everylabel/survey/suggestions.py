"""Reads a survey's suggestions.csv: what other models say of its images."""

import numpy as np
import pandas as pd
from scipy import sparse

from everylabel.annotations.suggestions import Suggestions
from everylabel.common.cells import as_numbers, place, refuse, warn
from everylabel.common.messages import InputError, and_more, log
from everylabel.common.spreadsheet import is_unnamed, name_key
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import UNKNOWN, LabelMatcher, rules_out_a_leaf
from everylabel.survey import Survey
from everylabel.survey.listing import with_image_rows
from everylabel.survey.sheets import one_spelling
from everylabel.survey.sources import Sources

OWN_SOURCE = "everylabel"  # what `everylabel export` calls the model
MOST_SOURCES = 20  # each costs a pass over the images in every round of the inference
_ROUNDING = 0.02  # by so much, scores that were rounded may pass 1 without a warning


def read_suggestions(sources: Sources, tree: Hierarchy, survey: Survey) -> tuple[Suggestions, ...]:
    """The suggestions of each source, with a row per image of the survey. Empty if it has no such sheet."""
    sheet = sources.sheet("suggestions", ["image", "label", "score"], ["source"])
    sheet = _of_other_models(sheet[(sheet.label != "") | (sheet.score != "")])  # a model may list a broken image
    if sheet.empty:
        return ()
    sheet = with_image_rows(sheet.assign(score=_probabilities(sheet.score)), survey.names, survey.images)
    sheet = _with_nodes(sheet, tree).sort_values("score").drop_duplicates(["source", "row", "node"], keep="last")
    sheet["total"] = sheet.groupby(["source", "row"]).score.transform("sum")
    sheet["score"] /= sheet.total.clip(lower=1)
    sheet = sheet[(sheet.score > 0) & rules_out_a_leaf(tree, sheet.node.to_numpy())]
    warn(
        sheet[sheet.total > 1 + _ROUNDING].sort_index().drop_duplicates(["source", "row"]),
        'the scores of "{0.image}" add up to {0.total:.2f}, and are scaled down to 1. If several models gave them, '
        "name each in the column source.",
        "such image",
    )
    shape = len(survey.names), len(tree)
    return tuple(
        Suggestions(str(source), tree.nodes, sparse.csr_array((own.score, (own.row, own.node)), shape, np.float32))
        for source, own in sheet.groupby("source")
    )


def _of_other_models(sheet: pd.DataFrame) -> pd.DataFrame:
    """The rows that are not our own results. Those that name no source are one, which goes by the name of the file."""
    file, unnamed = sheet.index.name, list(filter(is_unnamed, sheet.source.unique()))
    sources = one_spelling(sheet.source.mask(sheet.source.isin(unnamed), str(file)))
    if (count := sources.nunique()) > MOST_SOURCES:
        raise InputError(
            f"{file} names {count:,} sources, and at most {MOST_SOURCES} can be weighed. The column source should "
            "hold the name of the model, such as SpeciesNet."
        )
    is_own = sources.isin([source for source in sources.unique() if name_key(source) == OWN_SOURCE])
    warn(
        sources[is_own].drop_duplicates(),
        'the source "{}" is left out. Its rows come from `everylabel export`, so they were learned from the same '
        "labels, and would only confirm them.",
    )
    return sheet.assign(source=sources)[~is_own]


def _probabilities(cells: pd.Series) -> pd.Series:
    scores = as_numbers(cells)
    is_wrong, remedy = ~scores.between(0, 1), "Correct it, or remove the row."
    if (first := next(iter(scores[is_wrong]), 0)) < 0:
        remedy = "If the scores are logits or logarithms, turn them into probabilities."
    elif 1 < first <= 100:
        remedy = "If the scores are percentages, divide them all by 100, or write them with a % sign."
    refuse(cells[is_wrong], 'the score "{}" is not a probability from 0 to 1. ' + remedy, "such score")
    return scores


def _with_nodes(sheet: pd.DataFrame, tree: Hierarchy) -> pd.DataFrame:
    """The rows about listed classes, with each in `node`. Most models know others too, which is no error."""
    refuse(sheet[sheet.label == ""], "there is a score but no label. Add one, or remove the row.")
    matcher = LabelMatcher(tree, epithets=False)
    nodes = matcher.match(sheet.label)
    if len(unknown := sheet.label[nodes == UNKNOWN].drop_duplicates()):
        fault = f"{place(unknown)}: {matcher.explain(unknown.iloc[0], 'the hierarchy')}"
        fault += and_more(len(unknown), "unknown label")
        if (nodes == UNKNOWN).all():
            raise InputError(f"{fault} No row names a listed class. Add the model's names to the column synonyms.")
        log.warning("warning: %s Rows with such a label are left out.", fault)
    return sheet.assign(node=nodes)[nodes != UNKNOWN]
