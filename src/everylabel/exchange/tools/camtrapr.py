"""The table of camtrapR's `recordTable`: a row per species in an image, or per independent record.

It is written with a row per record, and with the table of cameras that `cameraOperation` takes.
"""

from typing import Any

import pandas as pd

from everylabel.common.file_names import is_address
from everylabel.common.messages import counted
from everylabel.common.spreadsheet import frame_text
from everylabel.counts.records import TIME_FORMAT, Records
from everylabel.exchange.labels import UNIDENTIFIED, Export, Files, Label, from_all_folders, read_rows
from everylabel.exchange.results import Result, Results, Written, left_out_of
from everylabel.exchange.taxa import by_path
from everylabel.survey.model_outputs import OWN_SOURCE
from everylabel.survey.vote_sheet import note_on_unused

TITLE = "camtrapR"
RECORD_TABLE, CAMERA_TABLE = "record_table.csv", "camera_table.csv"
_NEEDED = ["species", "directory", "filename"]
HEADERS = [[*_NEEDED, "DateTimeOriginal"], [*_NEEDED, "delta.time.secs"]]  # the user names those of station and camera
_OTHER_STATIONS = ["station_id", "site", "site_id", "location", "location_id", "trap"]
_OPTIONAL = ["station", "camera", "datetimeoriginal", "n_images", "probability", "may_show_person"]


def read(files: Files, question: str | None) -> Export:
    labels, notes = {}, []
    for file in files:
        sheet = read_rows(file, _NEEDED, [*_OPTIONAL, *_OTHER_STATIONS], keep_blanks=False)
        station = next((name for name in ("station", *_OTHER_STATIONS) if sheet[name].any()), "station")
        labels[file] = [_label(row, station) for row in sheet.itertuples()]
        derived = [name for name in sheet.attrs["typed"] if name in ("date", "time") or name.startswith("delta")]
        notes.append(note_on_unused(sheet, [*_NEEDED, *_OPTIONAL, station, *derived]))
        if not sheet.n_images.isin(["", "1"]).all():
            notes.append(
                "A record stands for several images, and only its first is named. For them all, make the table with "
                "minDeltaTime = 0 and removeDuplicateRecords = FALSE."
            )
    return Export(f"{sum(map(len, labels.values())):,} records", from_all_folders(labels), notes)


def _label(row: Any, station: str) -> Label:
    folder = row.directory.rstrip("/\\")
    label = Label.of_file(
        row.place,
        f"{folder}/{row.filename}" if folder and row.filename else row.filename,
        lineage=by_path(row.species),
        group=getattr(row, station),  # two cameras at one station see the same animals
        time=row.datetimeoriginal,
        why_empty=UNIDENTIFIED,
        image_ids={"camera": row.camera},
    )
    # In our own table, even a confirmed record may rest on an audit's answer, which must not become a label.
    return label.by_model(OWN_SOURCE, row.probability) if row.may_show_person else label


def write(results: Results) -> Written:
    records = results.records()
    cameras = _camera_table(records.deployments)
    table, problems = _record_table(records, results), ", hasProblems = TRUE" if "Problem1_from" in cameras else ""
    account = [
        f"{RECORD_TABLE} has {counted(len(table), 'record')} with gaps of at most {records.minutes:g} minutes. "
        f"A person has confirmed {records.table.confirmed.sum():,}, and the others have the likeliest species.",
        f"{CAMERA_TABLE} has {counted(len(cameras), 'camera')} with {records.days:,.1f} camera days. In R: "
        f'cameraOperation(read.csv("{CAMERA_TABLE}", colClasses = c(Station = "character")), setupCol = "Setup_date", '
        f'retrievalCol = "Retrieval_date", dateFormat = "ymd HMS"{problems})',
    ]
    if unstated := records.unstated_cameras:
        account.append(
            f'For {counted(len(unstated), "camera")}, such as "{unstated[0]}", the effort runs from the first frame to '
            "the last, which makes rates too high. A deployments.csv in the survey gives the true start and end."
        )
    texts = {RECORD_TABLE: frame_text(table), CAMERA_TABLE: frame_text(cameras)}
    return Written(texts, account + left_out_of(records), is_per_image=False)


def _record_table(records: Records, results: Results) -> pd.DataFrame:
    """The columns of `recordTable` up to n_images, and then ours."""
    own, by_name = records.table, {row.image: row for row in results.rows}
    best = [by_name.get(name) or Result.unjudged(name) for name in own.image]
    paths = [row.file if is_address(row.file) else (results.survey / row.file).absolute().as_posix() for row in best]
    # As with deltaTimeComparedTo = "lastRecord": since the last frame of that species, and 0 for its first record.
    seconds = (own.start - own.groupby(["camera", "species"]).end.shift()).dt.total_seconds().fillna(0)
    return pd.DataFrame(
        {
            "Station": own.camera.map(_station),
            "Species": own.species,
            "DateTimeOriginal": own.start.dt.strftime(TIME_FORMAT),
            "Date": own.start.dt.strftime("%Y-%m-%d"),
            "Time": own.start.dt.strftime("%H:%M:%S"),
            "delta.time.secs": seconds.astype(int),
            "delta.time.mins": (seconds / 60).round(1),
            "delta.time.hours": (seconds / 3600).round(1),
            "delta.time.days": (seconds / 86400).round(1),
            "Directory": [path.rpartition("/")[0] for path in paths],
            "FileName": [path.rpartition("/")[2] for path in paths],
            "n_images": own.frames,
            "DateTimeEnd": own.end.dt.strftime(TIME_FORMAT),
            "individuals": own.individuals,
            "probability": own.probability,
            "confirmed": own.confirmed.map({True: "TRUE", False: "FALSE"}),
            "may_show_person": ["TRUE" if row.may_show_person else "FALSE" for row in best],
        }
    )


def _station(camera: str) -> str:
    """camtrapR refuses a double underscore, with which it joins names itself."""
    return camera.replace("__", "--")


def _camera_table(deployments: pd.DataFrame) -> pd.DataFrame:
    """`cameraOperation` takes one row for a station, and calls the breaks between its deployments problems."""
    rows = []
    for camera, own in deployments.groupby("camera"):
        starts, ends = own.start.dt.strftime(TIME_FORMAT).tolist(), own.end.dt.strftime(TIME_FORMAT).tolist()
        row = {"Station": _station(str(camera)), "latitude": own.latitude.iloc[0], "longitude": own.longitude.iloc[0]}
        row |= {"Setup_date": starts[0], "Retrieval_date": ends[-1]}
        breaks = [(end, start) for end, start in zip(ends, starts[1:], strict=False) if end < start]
        for number, (end, start) in enumerate(breaks, 1):
            # camtrapR finds these columns by one digit and any one character after it, and would miss Problem10_from.
            problem = f"Problem{number}".ljust(len("Problem1_"), "_")
            row |= {f"{problem}from": end, f"{problem}to": start}
        rows.append(row)
    return pd.DataFrame(rows, columns=None if rows else ["Station", "Setup_date", "Retrieval_date"])


WRITERS = {"camtrapr": write}
