"""What other models say of a survey's images: the classes in suggestions.csv, and the places in boxes.csv."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from everylabel.annotations.suggestions import Suggestions
from everylabel.common.cells import as_numbers, one_spelling, place, refuse, warn, without_blanks
from everylabel.common.messages import InputError, and_more, log
from everylabel.common.spreadsheet import is_unnamed, name_key
from everylabel.features.crops import Box
from everylabel.features.image_set import ImageSet
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.conventions import names_people
from everylabel.hierarchy.graph import rules_out_a_leaf
from everylabel.hierarchy.labels import UNKNOWN, LabelMatcher
from everylabel.survey import Survey
from everylabel.survey.paths import match_images
from everylabel.survey.sources import Sources

OWN_SOURCE = "everylabel"  # what `everylabel export` calls the model
MOST_SOURCES = 20  # each costs a pass over the images in every round of the inference
_ROUNDING = 0.02  # by so much, scores that were rounded may pass 1 without a warning
LOWEST_SCORE = 0.2  # MegaDetector's typical threshold. Its files list boxes down to 0.005, which are mostly branches.
_OVERHANG = 0.02  # by so much, a box that was rounded may reach past the image


def read_suggestions(sources: Sources, tree: Hierarchy, survey: Survey) -> tuple[Suggestions, ...]:
    """The suggestions of each source, with a row per image of the survey. Empty if it has no such sheet."""
    sheet = sources.sheet("suggestions", ["image", "label", "score"], ["source"])
    sheet = _of_other_models(sheet[(sheet.label != "") | (sheet.score != "")])  # a model may list a broken image
    if sheet.empty:
        return ()
    sheet = _with_image_rows(sheet.assign(score=_probabilities(sheet.score)), survey.names, survey.images)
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
    is_own = sources.map(name_key) == OWN_SOURCE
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


def main_boxes(boxes: pd.DataFrame, images: ImageSet) -> dict[Path, Box]:
    """The main box by each photograph's path: the most confident, and of equally confident ones the largest."""
    main = boxes.sort_values(["score", "area"], kind="stable").drop_duplicates("row", keep="last")
    return {images.root / images.names[row]: Box(*box) for row, *box in main[["row", *Box._fields]].itertuples(False)}


def individuals(boxes: pd.DataFrame) -> pd.Series:
    """The number of boxes around animals, by image's row. Two detectors find the same ones, so the larger counts."""
    others = [kind for kind in boxes.category.unique() if names_people(kind, or_vehicles=True)]
    return boxes[~boxes.category.isin(others)].groupby(["row", "source"]).size().groupby("row").max()


def read_boxes(sources: Sources, images: ImageSet, names: list[str]) -> pd.DataFrame:
    """The boxes that count, each with its `row` among the `images`, which the tables call `names`."""
    extent = list(Box._fields)
    sheet = _with_image_rows(sources.sheet("boxes", ["image", *extent], ["score", "category", "source"]), names, images)
    sheet = sheet[(without_blanks(sheet[extent]) != "").any(axis=1)]  # an empty row says that nothing was found
    boxes = as_numbers(sheet[extent].assign(score=without_blanks(sheet.score).replace("", "1")))
    refuse(boxes[boxes[extent].isna().any(axis=1)], "x, y, width and height must all be numbers. Mend the row.")
    starts, sizes = boxes[["x", "y"]].to_numpy(), boxes[["width", "height"]].to_numpy()
    refuse(
        boxes[((starts < -_OVERHANG) | (sizes < 0) | (starts + sizes > 1 + _OVERHANG)).any(axis=1)],
        "this box does not lie within its image. Give its top left corner, width and height as shares of the image "
        "from 0 to 1, and not in pixels.",
    )
    refuse(boxes[~boxes.score.between(0, 1)], "the score is not a probability from 0 to 1. Correct it.")
    boxes = boxes.assign(area=boxes.width * boxes.height).join(sheet[["row", "category", "source"]])
    return boxes[(boxes.score >= LOWEST_SCORE) & (boxes.area > 0)]


def _with_image_rows(sheet: pd.DataFrame, names: list[str], images: ImageSet) -> pd.DataFrame:
    """Those rows of a model's table that are about one of the `images`, each with that one's position in `row`."""
    if sheet.empty:
        return sheet.assign(row=0)
    matches = match_images(sheet.image, zip(names, images.names, strict=True))
    rows = sheet.image.map(matches).map({name: row for row, name in enumerate(names)})
    unknown, fault = sheet.image[rows.isna()].drop_duplicates(), "is not one of the images of the survey"
    if not matches:
        raise InputError(
            f'{place(unknown)}: "{unknown.iloc[0]}" {fault}, and nor is any other. Name them as the survey does, as '
            f'in "{names[0]}".'
        )
    remedy = "To use such an image, put it into the folder, and into images.csv if there is one."
    warn(unknown, f'"{{}}" {fault}, so its rows are left out. {remedy}', "such image")
    return sheet[rows.notna()].assign(row=rows.dropna().astype(np.int64))
