"""Reads a survey's deployments.csv: when and where each camera ran, and how wrong its clock was."""

from functools import partial

import pandas as pd

from everylabel.common.cells import as_numbers, find_column, first_column, place, refuse, warn
from everylabel.common.messages import InputError, suggest
from everylabel.common.spreadsheet import name_key, read_sheet
from everylabel.survey.capture import as_times
from everylabel.survey.sources import Sources

ONLY_CAMERA = "camera"  # the name of the one that took the images without a group
_HEADERS = {  # ours, then those of Camtrap DP, camtrapR and Wildlife Insights
    "camera": ("group", "deploymentid", "station", "camera"),
    "start": ("start", "deploymentstart", "setupdate", "startdate"),
    "end": ("end", "deploymentend", "retrievaldate", "enddate"),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "long"),
    "clock_correction": ("clockcorrection",),
    "utc_offset": ("utcoffset",),
}
_LIMITS = {"latitude": 90, "longitude": 180, "utc_offset": 14, "clock_correction": 24 * 366 * 60}


def read_deployments(sources: Sources, groups: pd.Series) -> pd.DataFrame:
    """A row per stretch of time for which a camera ran, and none without the file. `groups` are those of the images.

    `start` and `end` are text, as the times of images are. The other columns but `camera` are numbers, or NaN.
    """
    path = sources.path("deployments")
    names_a_camera = partial(find_column, keys=_HEADERS["camera"])
    return as_deployments(read_sheet(path, ["camera"], also_accept=names_a_camera) if path else pd.DataFrame(), groups)


def as_deployments(sheet: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
    """The deployments as `read_deployments` gives them, from a table that has been read."""
    rows = pd.DataFrame({ours: first_column(sheet, keys) for ours, keys in _HEADERS.items()})
    if rows.empty:
        return rows.astype(dict.fromkeys(_LIMITS, float))
    rows = rows.assign(**{column: _numbers(rows[column]) for column in _LIMITS})
    rows = rows.assign(**_times(rows), camera=_cameras(rows.camera, groups.replace("", ONLY_CAMERA)))
    _require_order(rows.sort_values(["camera", "start"]))
    return rows


def _cameras(typed: pd.Series, groups: pd.Series) -> pd.Series:
    """The cameras as the survey spells them. One without images may well have run, and seen nothing."""
    refuse(typed[typed == ""], "the camera has no name. Add it, or remove the row.")
    spellings = {name_key(group): group for group in groups.unique()}
    cameras = typed.map(name_key).map(spellings)
    unseen, unlisted = typed[cameras.isna()].drop_duplicates(), sorted(set(spellings.values()) - set(cameras))
    if len(unseen) and unlisted:  # its days would be counted twice, if that is the same camera
        raise InputError(
            f'{place(unseen)}: no image is from the camera "{unseen.iloc[0]}", and there is no row for '
            f'"{unlisted[0]}".{suggest(unseen.iloc[0], unlisted)} Name the cameras as their folders, or the column '
            "group, do. If both exist, give each a row."
        )
    warn(unseen, 'no image is from the camera "{}". Its days count as days on which nothing came.', "such camera")
    return cameras.fillna(typed)


def _times(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """Both columns are read as one, so that either can tell whether the day or the month comes first."""
    cells = pd.concat([rows.start, rows.end])
    times = as_times(cells)
    fault = '"{}" cannot be read as a time. Write it as in 2025-05-31 or 2025-05-31 18:04.'
    refuse(cells[(times == "") & (cells != "")], fault, "such time")
    if times[times != ""].str.endswith("00:00:00").all():  # as workbooks and several tools write a date alone
        times = times.str.removesuffix(" 00:00:00")
    return {"start": times.iloc[: len(rows)], "end": times.iloc[len(rows) :]}


def _numbers(typed: pd.Series) -> pd.Series:
    numbers, form = as_numbers(typed), "in decimal degrees, as in 51.496"
    if typed.name not in ("latitude", "longitude"):
        spans = typed[typed.str.fullmatch(r"[+−-]?\d+(:[0-5]\d){1,2}")].str.replace("−", "-")
        hours = pd.to_timedelta(spans.mask(spans.str.count(":") == 1, spans + ":00")) / pd.Timedelta(hours=1)
        numbers, form = numbers.fillna(hours), "in hours, as in -1 or 5:30"
    is_wrong = (typed != "") & ~(numbers.abs() <= _LIMITS[str(typed.name)])
    refuse(typed[is_wrong], f'the {typed.name} is "{{}}". Give it {form}.')
    return numbers


def _require_order(rows: pd.DataFrame) -> None:
    def is_before(early: pd.Series, late: pd.Series) -> pd.Series:
        """A date alone is neither before nor after a time on that day."""
        return early.combine(late, lambda a, b: a[: len(b)] < b[: len(a)]).astype(bool)

    refuse(rows[is_before(rows.end, rows.start)], "the end lies before the start. Correct one of them.")
    earlier_end = rows.end.shift(fill_value="")
    overlaps = is_before(rows.start, earlier_end) | (rows.start == "") | (earlier_end == "")
    refuse(
        rows.camera[rows.camera.duplicated() & overlaps],
        '"{}" has another row for some of this time. Give each row of one camera a start and an end that do not '
        "overlap.",
    )
