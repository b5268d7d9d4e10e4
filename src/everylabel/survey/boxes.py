"""Reads a survey's boxes.csv: where a detector or a person has seen something in each photograph."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from everylabel.common.errors import InputError, and_more
from everylabel.common.file_names import slashed, with_relative_paths
from everylabel.common.log import log
from everylabel.common.spreadsheet import BLANKS
from everylabel.features.crops import Box
from everylabel.features.image_set import ImageSet
from everylabel.hierarchy.conventions import names_people
from everylabel.survey.paths import match_images, paths_of
from everylabel.survey.sheets import as_shares
from everylabel.survey.sources import Sources

LOWEST_SCORE = 0.2  # MegaDetector's typical threshold. Its files list boxes down to 0.005, which are mostly branches.
_OVERHANG = 0.02  # by so much, a box that was rounded may reach past the image


def read_main_boxes(sources: Sources, images: ImageSet, names: Sequence[str]) -> dict[Path, Box]:
    """By each photograph's path, its most confident box, and of equally confident ones the largest.

    `names` are what the tables call the `images`. The result is empty if there is no boxes.csv.
    """
    return main_boxes(read_boxes(sources, images, names), images)


def main_boxes(boxes: pd.DataFrame, images: ImageSet) -> dict[Path, Box]:
    main = boxes.sort_values(["score", "area"], kind="stable").drop_duplicates("file", keep="last")
    return {images.root / file: Box(*box) for file, *box in main[["file", *Box._fields]].itertuples(index=False)}


def individuals(boxes: pd.DataFrame, images: ImageSet, names: Sequence[str]) -> dict[str, int]:
    """By each image's name, its boxes around animals. Two detectors find the same ones, so the larger number counts."""
    others = [kind for kind in boxes.category.unique() if names_people(kind, or_vehicles=True)]
    counts = boxes[~boxes.category.isin(others)].groupby(["file", "source"]).size().groupby("file").max().to_dict()
    return {name: counts[file] for name, file in zip(names, images.names, strict=True) if file in counts}


def read_boxes(sources: Sources, images: ImageSet, names: Sequence[str]) -> pd.DataFrame:
    """The boxes that count, each with its image's `file`."""
    if not (given := sources.sheet("boxes", ["image", *Box._fields])) or given.rows.empty:
        return pd.DataFrame(columns=["file", *Box._fields, "score", "area", "category", "source"])
    rows, path = with_relative_paths(given.rows, "image"), given.path
    rows = rows.assign(file=_files(rows.image, images, names, path)).dropna(subset="file")
    cells = rows.reindex(columns=[*Box._fields, "score"], fill_value="")
    is_blank = cells.map(str.lower).isin(BLANKS)
    cells = cells.assign(score=cells.score.mask(is_blank.score, "1"))
    cells = cells[~is_blank[list(Box._fields)].all(axis=1)]  # such a row says that nothing was found
    boxes = pd.DataFrame({column: as_shares(cells[column]) for column in cells})
    boxes = boxes.assign(area=boxes.width * boxes.height, file=rows.file[boxes.index])
    _require_shares(boxes, path)
    boxes = boxes[(boxes.score >= LOWEST_SCORE) & (boxes.area > 0)]
    return boxes.join(rows.reindex(columns=["category", "source"], fill_value=""))


def _files(typed: pd.Series, images: ImageSet, names: Sequence[str], path: Path) -> pd.Series:
    paths = typed.map(slashed)
    files = paths.map(match_images(paths.unique(), paths_of(zip(images.names, names, strict=True))))
    if len(unknown := typed[files.isna()].drop_duplicates()):
        fault = f'{path.name}, line {unknown.index[0]}: "{unknown.iloc[0]}" is not one of the images'
        if files.isna().all():
            raise InputError(f'{fault}, and nor is any other. Name them by their paths, as in "{names[0]}".')
        log.warning("warning: %s, so its boxes are left out.%s", fault, and_more(len(unknown), "such image"))
    return files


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
