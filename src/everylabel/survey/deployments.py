"""Reads a survey's deployments.csv: when and where each camera ran, and how wrong its clock was."""

from pathlib import Path

import pandas as pd

from everylabel.common.errors import InputError, suggest
from everylabel.common.log import log
from everylabel.common.spreadsheet import BLANKS, column_key, name_key, read_sheet
from everylabel.survey.sources import Sheet, Sources
from everylabel.survey.times import typed_times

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
_HOURS_AND_MINUTES = r"^(?P<sign>[+-]?)(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d))?$"


def read_deployments(sources: Sources, groups: pd.Series) -> pd.DataFrame:
    """A row per stretch of time for which a camera ran, and none without the file. `groups` are those of the images.

    `start` and `end` are text, as the times of images are. The other columns but `camera` are numbers, or NaN.
    """
    path = sources.path("deployments")
    sheet = read_sheet(path, ["camera"], also_accept=_names_a_camera) if path else pd.DataFrame()
    return as_deployments(Sheet(sheet, path or Path()), groups)


def as_deployments(table: Sheet, groups: pd.Series) -> pd.DataFrame:
    """The deployments as `read_deployments` gives them, from a table that has been read."""
    sheet, path = table.rows.rename(columns=column_key), table.path
    sheet = sheet.loc[:, ~sheet.columns.duplicated()]
    found = {ours: next((sheet[key] for key in keys if key in sheet), "") for ours, keys in _HEADERS.items()}
    rows = pd.DataFrame(found, sheet.index, dtype=object).map(lambda cell: "" if cell.lower() in BLANKS else cell)
    if rows.empty:
        return rows.astype(dict.fromkeys(_LIMITS, float))
    rows = rows.assign(**{column: _numbers(rows[column], path) for column in _LIMITS})
    rows = rows.assign(**_times(rows, path), camera=_cameras(rows.camera, groups.replace("", ONLY_CAMERA), path))
    _require_order(rows, path)
    return rows


def _names_a_camera(header: list[str]) -> bool:
    return any(column_key(name) in _HEADERS["camera"] for name in header)


def _cameras(typed: pd.Series, groups: pd.Series, path: Path) -> pd.Series:
    """The cameras as the survey spells them. One without images may well have run, and seen nothing."""
    if len(lines := typed.index[typed == ""]):
        raise InputError(f"{path.name}, line {lines[0]}: the camera has no name. Add it, or remove the row.")
    spellings = {name_key(group): group for group in groups.unique()}
    cameras = typed.map(name_key).map(spellings)
    unlisted = sorted(set(spellings.values()) - set(cameras))
    for line, name in typed[cameras.isna()].drop_duplicates().items():
        fault = f'{path.name}, line {line}: no image is from the camera "{name}"'
        if unlisted:  # its days would be counted twice, if that is the same camera
            raise InputError(
                f'{fault}, and there is no row for "{unlisted[0]}".{suggest(name, unlisted)} Name the cameras as '
                "their folders, or the column group, do. If both exist, give each a row."
            )
        log.warning("warning: %s. Its days count as days on which nothing came.", fault)
    return cameras.fillna(typed)


def _times(rows: pd.DataFrame, path: Path) -> dict[str, pd.Series]:
    """Both columns are read as one, so that either can tell whether the day or the month comes first."""
    cells = pd.concat([rows.start, rows.end])
    times = typed_times(Sheet(pd.DataFrame({"time": cells.to_numpy()}), path), warn=False).set_axis(cells.index)
    if len(unread := cells[(times == "").to_numpy() & (cells != "").to_numpy()]):
        raise InputError(
            f'{path.name}, line {unread.index[0]}: "{unread.iloc[0]}" cannot be read as a time. Write it as in '
            "2025-05-31 or 2025-05-31 18:04."
        )
    if times[times != ""].str.endswith("00:00:00").all():  # as workbooks and several tools write a date alone
        times = times.str.removesuffix(" 00:00:00")
    return {"start": times.iloc[: len(rows)], "end": times.iloc[len(rows) :]}


def _numbers(typed: pd.Series, path: Path) -> pd.Series:
    cells, is_place = typed.str.replace(",", ".").str.replace("−", "-"), typed.name in ("latitude", "longitude")
    numbers = pd.to_numeric(cells, errors="coerce").astype(float)
    if not is_place:
        parts = cells.str.extract(_HOURS_AND_MINUTES)
        hours = parts.hours.astype(float) + parts.minutes.astype(float) / 60
        hours += parts.seconds.astype(float).fillna(0) / 3600
        numbers = numbers.fillna(hours.mask(parts.sign == "-", -hours))
    if len(wrong := typed[(typed != "") & ~(numbers.abs() <= _LIMITS[str(typed.name)])]):
        form = "in decimal degrees, as in 51.496" if is_place else "in hours, as in -1 or 5:30"
        raise InputError(f'{path.name}, line {wrong.index[0]}: the {typed.name} is "{wrong.iloc[0]}". Give it {form}.')
    return numbers


def _require_order(rows: pd.DataFrame, path: Path) -> None:
    def is_before(early: pd.Series, late: pd.Series) -> pd.Series:
        """A date alone is neither before nor after a time on that day."""
        return pd.Series([a[: len(b)] < b[: len(a)] for a, b in zip(early, late, strict=True)], early.index)

    rows = rows.sort_values(["camera", "start"])
    if len(lines := rows.index[is_before(rows.end, rows.start)]):
        raise InputError(f"{path.name}, line {lines[0]}: the end lies before the start. Correct one of them.")
    earlier_end = rows.end.shift(fill_value="")
    overlaps = is_before(rows.start, earlier_end) | (rows.start == "") | (earlier_end == "")
    if len(lines := rows.index[rows.camera.duplicated() & overlaps]):
        raise InputError(
            f'{path.name}, line {lines[0]}: "{rows.camera[lines[0]]}" has another row for some of this time. Give '
            "each row of one camera a start and an end that do not overlap."
        )
