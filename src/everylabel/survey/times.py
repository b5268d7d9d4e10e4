"""When a photograph was taken, by the camera's own clock: from a table's column `time`, or from the file.

A time is text such as "2025-05-01 07:00:00", or only the date. A zone is dropped, since animals go by local time.
"""

import re
import struct
from datetime import datetime
from pathlib import Path

import pandas as pd
from PIL import ExifTags

from everylabel.common.cells import warn, without_blanks
from everylabel.common.messages import log
from everylabel.features.images import read_exif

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
