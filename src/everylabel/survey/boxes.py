"""Reads a survey's boxes.csv: where a detector or a person has seen something in each photograph."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from everylabel.common.errors import InputError, and_more
from everylabel.common.file_names import with_relative_paths
from everylabel.common.spreadsheet import BLANKS
from everylabel.features.crops import Box
from everylabel.features.image_set import ImageSet
from everylabel.hierarchy.conventions import names_people
from everylabel.survey.sheets import as_shares, image_rows
from everylabel.survey.sources import Sources

LOWEST_SCORE = 0.2  # MegaDetector's typical threshold. Its files list boxes down to 0.005, which are mostly branches.
_OVERHANG = 0.02  # by so much, a box that was rounded may reach past the image


def main_boxes(boxes: pd.DataFrame, images: ImageSet) -> dict[Path, Box]:
    """By each photograph's path, its most confident box, and of equally confident ones the largest."""
    main = boxes.sort_values(["score", "area"], kind="stable").drop_duplicates("row", keep="last")
    return {images.root / images.names[row]: Box(*box) for row, *box in main[["row", *Box._fields]].itertuples(False)}


def individuals(boxes: pd.DataFrame) -> pd.Series:
    """By each image's row, its boxes around animals. Two detectors find the same ones, so the larger number counts."""
    others = [kind for kind in boxes.category.unique() if names_people(kind, or_vehicles=True)]
    return boxes[~boxes.category.isin(others)].groupby(["row", "source"]).size().groupby("row").max()


def read_boxes(sources: Sources, images: ImageSet, names: Sequence[str]) -> pd.DataFrame:
    """The boxes that count, each with its `row` among the `images`, which the tables call `names`."""
    if not (given := sources.sheet("boxes", ["image", *Box._fields])) or given.rows.empty:
        return pd.DataFrame(columns=["row", *Box._fields, "score", "area", "category", "source"])
    rows, path = with_relative_paths(given.rows, "image"), given.path
    rows = rows.join(image_rows(rows.image, path, names, images).rename("row"), how="inner")
    cells = rows.reindex(columns=[*Box._fields, "score"], fill_value="")
    is_blank = cells.map(str.lower).isin(BLANKS)
    cells = cells.assign(score=cells.score.mask(is_blank.score, "1"))
    cells = cells[~is_blank[list(Box._fields)].all(axis=1)]  # such a row says that nothing was found
    boxes = pd.DataFrame({column: as_shares(cells[column]) for column in cells})
    boxes = boxes.assign(area=boxes.width * boxes.height, row=rows.row[boxes.index])
    _require_shares(boxes, path)
    boxes = boxes[(boxes.score >= LOWEST_SCORE) & (boxes.area > 0)]
    return boxes.join(rows.reindex(columns=["category", "source"], fill_value=""))


def _require_shares(boxes: pd.DataFrame, path: Path) -> None:
    if len(lines := boxes.index[boxes[list(Box._fields)].isna().any(axis=1)]):
        raise InputError(f"{path.name}, line {lines[0]}: x, y, width and height must all be numbers. Mend the row.")
    starts, sizes = boxes[["x", "y"]].to_numpy(), boxes[["width", "height"]].to_numpy()
    is_within = ((starts >= -_OVERHANG) & (sizes >= 0) & (starts + sizes <= 1 + _OVERHANG)).all(axis=1)
    if len(lines := boxes.index[~is_within]):
        raise InputError(
            f"{path.name}, line {lines[0]}: this box does not lie within its image. Give its top left corner, width "
            f"and height as shares of the image from 0 to 1, and not in pixels.{and_more(len(lines), 'such row')}"
        )
    if len(lines := boxes.index[~boxes.score.between(0, 1)]):
        raise InputError(f"{path.name}, line {lines[0]}: the score is not a probability from 0 to 1. Correct it.")
