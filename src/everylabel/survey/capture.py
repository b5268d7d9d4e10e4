"""Where and when each image was taken, and in which burst. `fit`, `votes` and `predict` all find that here.

The camera comes from the folders, and the time from a table's column `time` or from the file. A time is text such as
"2025-05-01 07:00:00", or only the date, by the camera's own clock. A zone is dropped, since animals go by local time.
"""

import re
import struct
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import ExifTags

from everylabel.annotations.table import Indices
from everylabel.common.cells import warn, without_blanks
from everylabel.common.file_names import has_images, is_address
from everylabel.common.messages import and_more, log, progress
from everylabel.features.image_set import ImageSet
from everylabel.features.images import read_exif
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import LabelMatcher
from everylabel.survey.paths import USUAL_FOLDER

CAPTURE = ["group", "sequence", "time"]
LONGEST_PAUSE = pd.Timedelta(seconds=5)  # camera traps take the frames of a burst up to about three seconds apart
MOST_FRAMES = 64  # a longer run is a time lapse
MOST_IN_A_SECOND = 10  # camera traps take up to ten frames at a trigger, and two to five a second

# A camera writes into DCIM/100MEDIA, DCIM/101MEDIA and so on, as the Design rule for Camera File system has it.
_NO_CAMERA = re.compile(
    rf"(?i:{USUAL_FOLDER}|dcim|train|test)|[1-9]\d\d(?!\d{{5}})[A-Z\d_]{{5}}"
    r"|20\d\d([-_. ]?\d\d){2}|20\d\d[-_.][01]\d|\d\d[-_.]\d\d[-_.]20\d\d"  # dates
)
# A card or a year is part of the camera that it lies under. At the top, it may be a camera's own name.
_CARD = re.compile(r"(sd[-_ ]?)?(card|sd|check)[-_ ]?\d+|20\d\d", re.IGNORECASE)
_SORTED_SHARE = 0.8  # of a folder's labels. People who sort by class misplace some images, but not this many.

_DEVICE_TAGS = (ExifTags.Base.Make, ExifTags.Base.Model, ExifTags.Base.BodySerialNumber)
# Reconyx's maker notes, as ExifTool's Reconyx.pm describes them: how each starts, the byte at which its time does,
# that time's layout, and where the year, month, day, hour, minute and second are among its numbers.
_RECONYX = (
    (b"\x01\xf1", 0x16, "<6H", (5, 3, 4, 2, 1, 0)),  # HyperFire
    (b"\x01\xf1", 0x16, ">6H", (5, 3, 4, 2, 1, 0)),  # some of which write the time in the other byte order
    (b"RECONYXUF\0", 0x3B, "<5BH", (5, 4, 3, 2, 1, 0)),  # UltraFire
    (b"RECONYXH2\0", 0x3E, "<6H", (5, 4, 3, 2, 1, 0)),  # HyperFire 2
)

_CLOCK = r"\d{1,2}:\d\d(?::\d\d)?"
_ZONE = r"(?:Z|UTC)? ?(?:[+-]\d\d:?(?:\d\d)?)?"
_DATE_AND_CLOCK = rf"(?i)^(?P<date>.*?\d)(?:[ T,]+(?P<clock>{_CLOCK})(?:[.,]\d+)? ?(?P<half>[AP]M)? ?{_ZONE})?$"
_YEAR_FIRST = r"^(\d{4})[-/.:](\d\d?)[-/.:](\d\d?)$"
_YEAR_LAST = r"^(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?P<year>\d\d|\d{4})$"
_MONTH_IN_WORDS = r"(?=.*[A-Za-z]{3})(?=.*\d\D+\d)"
_SERIAL = r"^[34]\d{4}[.,]\d+$"  # how a spreadsheet shows a time in a cell of numbers: as days since its own start
_SERIAL_START = pd.Timestamp("1899-12-30")


def complete_capture(images: ImageSet, stated: pd.DataFrame, cameras: pd.Series, *, with_exif: bool) -> pd.DataFrame:
    """Fills in the `CAPTURE` columns where the tables have left them empty. `cameras` are those of the folders."""
    lacks_clock = ~stated.time.str.contains(":")
    stamps = _stamps(images, stated.index[lacks_clock & with_exif]).reindex(stated.index, fill_value="")
    times = stamps.time.where(stamps.time != "", stated.time)
    is_one_folder = cameras.nunique() == 1 and not times.any()  # such as photos/, which tells nothing
    is_folder_per_burst = cameras.nunique() > 1 and (cameras.factorize()[0] == stated.sequence.factorize()[0]).all()
    groups = stated.group if is_one_folder or is_folder_per_burst else with_cameras(stated.group, cameras)

    # Where a table names bursts, the images that it gives a time and no burst stand alone.
    is_open = (stated.sequence == "") & (lacks_clock | (not stated.sequence.any()))
    devices = groups.where(stated.group != "", cameras) + "\n" + stamps.device
    found = find_bursts(pd.Series(images.names, stated.index, object), devices, times.where(is_open, ""))
    return pd.DataFrame({"group": groups, "sequence": stated.sequence.where(~is_open, found), "time": times})


def _stamps(images: ImageSet, rows: pd.Index) -> pd.DataFrame:
    if images.feature_rows is not None and not has_images(images.root):
        rows = rows[:0]
    files = progress([images.root / images.names[row] for row in rows], "Reading the times of the photographs")
    return pd.DataFrame(map(read_stamp, files), rows, ["time", "device"], object)


def find_bursts(names: pd.Series, cameras: pd.Series, times: pd.Series) -> pd.Series:
    """For each image, the name of the first frame of its burst. Empty if it stands alone, or has no time of day.

    The frames of one camera are a burst while each follows the last within a few seconds.
    """
    moments = pd.to_datetime(times, format="%Y-%m-%d %H:%M:%S", errors="coerce")
    frames = pd.DataFrame({"name": names, "camera": cameras, "time": moments}).dropna()
    frames = _with_running_clock(frames).sort_values(["camera", "time", "name"])
    starts_a_run = (frames.camera != frames.camera.shift()) | (frames.time.diff() > LONGEST_PAUSE)
    runs = frames.name.groupby(starts_a_run.cumsum())
    first_frames = runs.transform("first")[runs.transform("size").between(2, MOST_FRAMES)]
    return first_frames.reindex(names.index, fill_value="").astype(object)


def _with_running_clock(frames: pd.DataFrame) -> pd.DataFrame:
    """A clock has stopped if it gives too many frames the same second, or all of a camera's the same time of day."""
    in_same_second = frames.groupby(["camera", "time"]).name.transform("size")
    times_of_day = (frames.time - frames.time.dt.normalize()).groupby(frames.camera).transform("nunique")
    has_stopped = (in_same_second > MOST_IN_A_SECOND) | ((times_of_day == 1) & (in_same_second > 1))
    if len(stopped := frames[has_stopped]):
        log.warning(
            'warning: The clock seems to have stopped at %s for "%s", so its time makes no burst.%s',
            *(stopped.time.iloc[0], stopped.name.iloc[0], and_more(len(stopped), "such image")),
        )
    return frames[~has_stopped]


def read_folders(files: Sequence[str], tree: Hierarchy) -> pd.DataFrame:
    """For each file, the `label` and `node` of its innermost folder that is named like a class, and its `camera`.

    The camera is the path of the other folders, without those of a card or a date. So north/DCIM/100MEDIA,
    north/card 2/DCIM/101MEDIA and north/fox are all the camera "north". A folder that lies among those of classes
    but names none is `unknown`, and no camera. A name is empty, and a node 0, where there is none.
    """
    paths = [file[: file.rfind("/") + 1] for file in files]
    parts = {path: () if is_address(path) else tuple(filter(None, path.split("/"))) for path in set(paths)}
    subfolders = defaultdict(set)
    for folders in parts.values():
        for depth, folder in enumerate(folders):
            if not _NO_CAMERA.fullmatch(folder):
                subfolders[folders[:depth]].add(folder)
    matcher = LabelMatcher(tree)
    nodes = {folder: matcher.named(folder) for names in subfolders.values() for folder in names}
    holds_classes = {
        parent: 2 * sum(bool(nodes[name]) for name in names) > len(names) for parent, names in subfolders.items()
    }

    @cache
    def meaning(path: str) -> tuple[str, int, str, str]:
        label, node, unknown, camera = "", 0, "", list[str]()
        for depth, folder in enumerate(parts[path]):
            if folder not in nodes or (camera and _CARD.fullmatch(folder) and not nodes[folder]):
                continue
            if len(nodes[folder]) == 1:
                label, node = folder, nodes[folder][0]
            elif nodes[folder] or holds_classes[parts[path][:depth]]:
                unknown = folder
            else:
                camera.append(folder)
        return label, node, unknown, "/".join(camera)

    rows = pd.DataFrame(map(meaning, paths), columns=["label", "node", "unknown", "camera"], dtype=object)
    return rows.astype({"node": np.int64})


def report_unknown_folders(folders: pd.DataFrame, tree: Hierarchy) -> None:
    """Warns of what may be a misspelt class. `folders` are from `read_folders`."""
    if len(names := folders.unknown[folders.unknown != ""].unique()):
        problem, more = LabelMatcher(tree).explain(names[0], "the hierarchy"), and_more(len(names), "such folder")
        log.warning("warning: The folder %s So it labels none of its images.%s", problem, more)


def are_sorted_by_class(cameras: pd.Series, labels: Indices) -> bool:
    """Whether the folders hold a class each, under names that are not on the list, such as 017.Cardinal.

    Taken for cameras, such folders would be held out whole, and each class would be tested without being learned.
    """
    counts = pd.DataFrame({"folder": cameras.to_numpy(), "label": labels})[labels > 0].value_counts()
    # The counts fall, so a folder's first row has its commonest class, and a class's first row its commonest folder.
    folder, label = (counts.index.get_level_values(level) for level in ("folder", "label"))
    own_class = counts.where(~folder.duplicated() & ~label.duplicated(), 0)
    shares = own_class.groupby("folder").sum() / counts.groupby("folder").sum()
    return len(shares) > 1 and bool(shares.mean() >= _SORTED_SHARE)


def with_cameras(groups: pd.Series, cameras: pd.Series) -> pd.Series:
    """Gives each image without a group that of the other images of its camera, or else the camera's own name.

    Where the table gives one folder several groups, that folder is no camera.
    """
    named = groups[groups != ""].groupby(cameras).agg(["first", "nunique"])
    of_camera = named["first"].where(named["nunique"] == 1, "").to_dict() | {"": ""}
    return groups.mask(groups == "", cameras.map(lambda camera: of_camera.get(camera, camera)))


def read_stamp(file: Path) -> tuple[str, str]:
    """The time in a photograph's EXIF tags, and the make, model and serial number of its camera."""
    tags = read_exif(file)
    # DateTime comes last, since a program that edits the picture sets it anew.
    time = (
        _exif_time(tags.get(ExifTags.Base.DateTimeOriginal))
        or _reconyx_time(tags.get(ExifTags.Base.MakerNote))
        or _exif_time(tags.get(ExifTags.Base.DateTime))
    )
    return str(time or ""), " ".join(str(tags.get(tag, "")) for tag in _DEVICE_TAGS)


def _exif_time(value: object) -> datetime | None:
    try:
        return datetime.strptime(str(value).strip("\0 "), "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None


def _reconyx_time(note: object) -> datetime | None:
    for start, offset, layout, order in _RECONYX:
        if isinstance(note, bytes) and note.startswith(start):
            try:
                numbers = struct.unpack_from(layout, note, offset)
                year, month, day, hour, minute, second = (numbers[position] for position in order)
                return datetime(year, month, day, hour, minute, second)
            except (struct.error, ValueError):
                continue
    return None


def typed_times(sheet: pd.DataFrame) -> pd.Series:
    """The column `time` in our spelling. A cell that cannot be read without guessing is reported, and left empty."""
    cells = without_blanks(sheet.time)
    if "date" in sheet:  # Timelapse and spreadsheets keep the two apart
        days = sheet.date.str.removesuffix(" 00:00:00")
        cells = cells.mask(cells.str.match(_CLOCK + r"(?!:)\b"), days + " " + cells)
    times = as_times(cells)
    unread = cells[(times == "") & (cells != "")].drop_duplicates()
    warn(unread, 'the time "{}" is not used. Write it as in 2025-05-31 18:04:09.', "such time")
    return times


def as_times(cells: pd.Series) -> pd.Series:
    """The cells in our spelling. One that cannot be read without guessing is empty."""
    typed = pd.Series(cells.unique(), dtype=object)
    parts = typed.str.replace(_SERIAL, _from_serial, regex=True).str.extract(_DATE_AND_CLOCK).fillna("")
    dates = _dates(parts.date, str(cells.index.name))
    spelled = (dates + " " + parts.clock + " " + parts.half).str.strip().where(dates != "")
    moments = pd.to_datetime(spelled, format="mixed", errors="coerce")
    times = moments.dt.strftime("%Y-%m-%d %H:%M:%S").where(parts.clock != "", moments.dt.strftime("%Y-%m-%d"))
    return cells.map(dict(zip(typed, times.fillna(""), strict=True))).astype(object)


def _from_serial(days: re.Match[str]) -> str:
    return str((_SERIAL_START + pd.Timedelta(days=float(days[0].replace(",", ".")))).round("s"))


def _dates(typed: pd.Series, file_name: str) -> pd.Series:
    """Dates in a spelling that has one meaning. 01/05/2025 follows the column's other dates, if they tell."""
    is_clear = typed.str.match(_YEAR_FIRST) | typed.str.match(_MONTH_IN_WORDS)
    dates = typed.str.replace(_YEAR_FIRST, r"\1-\2-\3", regex=True).where(is_clear, "")
    parts = typed.str.extract(_YEAR_LAST).dropna()
    if parts.empty:
        return dates
    is_day_first = (parts["first"].astype(int) > 12).any() or (parts.mark == ".").all()
    is_month_first = (parts.second.astype(int) > 12).any()
    if is_day_first == is_month_first:
        log.warning("warning: %s does not show whether the day or the month comes first in its dates.", file_name)
        return dates
    day, month = (parts["first"], parts.second) if is_day_first else (parts.second, parts["first"])
    dates[parts.index] = parts.year.where(parts.year.str.len() == 4, "20" + parts.year) + "-" + month + "-" + day
    return dates
