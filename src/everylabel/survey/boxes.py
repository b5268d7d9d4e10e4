"""Reads a survey's boxes.csv: where a detector or a person has seen something in each photograph."""

from pathlib import Path

import pandas as pd

from everylabel.common.cells import as_numbers, refuse, without_blanks
from everylabel.features.crops import Box
from everylabel.features.image_set import ImageSet
from everylabel.hierarchy.conventions import names_people
from everylabel.survey.listing import with_image_rows
from everylabel.survey.sources import Sources

LOWEST_SCORE = 0.2  # MegaDetector's typical threshold. Its files list boxes down to 0.005, which are mostly branches.
_OVERHANG = 0.02  # by so much, a box that was rounded may reach past the image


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
    sheet = with_image_rows(sources.sheet("boxes", ["image", *extent], ["score", "category", "source"]), names, images)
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
