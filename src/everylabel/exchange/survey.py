"""What a survey's folder calls its images and classes, for those who add to it or write its results out."""

from pathlib import Path

import pandas as pd

from everylabel.common.errors import InputError
from everylabel.common.file_names import slashed, with_relative_paths
from everylabel.survey.listing import list_survey
from everylabel.survey.paths import match_images, paths_of
from everylabel.survey.sources import Sources

_COLUMNS = ["image", "file_name", "url"]


def survey_images(folder: Path) -> pd.DataFrame:
    """A row per image: its name in the sheets, its `file` if that can be found, and its `file_name` and `url` or ""."""
    sources = Sources(folder)
    labels = sources.sheet("labels", ["image"]) or (sources.votes() if sources.path("votes") else None)
    listing = list_survey(sources, labels)
    if listing.rows.empty:
        raise InputError(f"{folder} has no images. Put them into it, or list them in a labels.csv.")
    return listing.rows.reindex(columns=_COLUMNS, fill_value="").assign(file=listing.images.names)


def sheet_by_image(folder: Path, stem: str, columns: list[str], images: pd.DataFrame) -> pd.DataFrame:
    """These columns of one of the survey's tables, indexed by the names that `survey_images` has. Others are empty."""
    given = Sources(folder).sheet(stem, ["image"])
    rows = with_relative_paths(given.rows, "image") if given else pd.DataFrame(columns=["image"], dtype=object)
    paths = rows.image.map(slashed)
    names = paths.map(match_images(paths.unique(), paths_of(zip(images.image, images.file, strict=True))))
    return rows.reindex(columns=columns, fill_value="").set_axis(names)[names.notna().to_numpy()]
