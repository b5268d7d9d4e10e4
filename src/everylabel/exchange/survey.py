"""What a survey's folder calls its images and classes, for those who add to it or write its results out."""

from pathlib import Path

import pandas as pd

from everylabel.common.errors import InputError
from everylabel.common.spreadsheet import find_sheet, read_sheet
from everylabel.datasets.file_names import find_by_original_names, find_files, image_files, with_relative_paths
from everylabel.datasets.formats.table import images_listing
from everylabel.datasets.vote_sheet import read_votes
from everylabel.hierarchy import Hierarchy

_COLUMNS = ["image", "file_name", "url"]


def read_survey_hierarchy(folder: Path) -> Hierarchy:
    if path := find_sheet(folder, "hierarchy"):
        return Hierarchy.read(path)
    raise InputError(f"{folder} has no hierarchy.csv.")


def survey_images(folder: Path) -> pd.DataFrame:
    """A row per image: its name in the sheets, its `file` if that can be found, and its `file_name` and `url` or ""."""
    if path := images_listing(folder):
        sheet = read_sheet(path, ["image"], only=_COLUMNS)
    elif path := find_sheet(folder, "labels"):
        sheet = with_relative_paths(read_sheet(path, ["image"]), "image")[["image"]].drop_duplicates()
    elif path := find_sheet(folder, "votes"):
        sheet = read_votes(path)[0][["image"]].drop_duplicates()
    else:
        sheet = pd.DataFrame({"image": list(image_files(folder))}, dtype=object)
    if sheet.empty:
        raise InputError(f"{folder} has no images. Put them into it, or list them in a labels.csv.")
    sheet = sheet.reindex(columns=_COLUMNS, fill_value="")
    files = find_files(folder, sheet.image.tolist(), None)
    return sheet.assign(file=find_by_original_names(folder, files, sheet.file_name.tolist()))
