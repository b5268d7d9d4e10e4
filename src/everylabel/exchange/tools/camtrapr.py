"""The table of camtrapR's `recordTable`: a row per species in an image, or per independent record."""

from typing import Any

from everylabel.common.spreadsheet import BLANKS, read_sheet
from everylabel.datasets.vote_sheet import note_on_unused
from everylabel.exchange.labels import UNIDENTIFIED, Export, Files, Label, from_all_folders, image_label
from everylabel.exchange.taxa import by_path

TITLE = "camtrapR"
_NEEDED = ["species", "directory", "filename"]
_OTHER_STATIONS = ["station_id", "site", "site_id", "location", "location_id", "trap"]
_OPTIONAL = ["station", "camera", "datetimeoriginal", "n_images"]


def has_header(keys: set[str]) -> bool:
    """The columns of the station and the camera have names of the user's choice."""
    return {*_NEEDED} <= keys and bool(keys & {"datetimeoriginal", "deltatimesecs"})


def read(files: Files, question: str | None) -> Export:
    labels, notes, rows = {}, [], 0
    for file in files:
        sheet = read_sheet(file, _NEEDED, only=[*_OPTIONAL, *_OTHER_STATIONS])
        cells = sheet.map(lambda cell: "" if cell.lower() in BLANKS else cell)
        station = next((name for name in ("station", *_OTHER_STATIONS) if cells[name].any()), "station")
        labels[file] = [_label(f"{file.name}, line {row.Index}", row, station) for row in cells.itertuples()]
        derived = [name for name in sheet.attrs["typed"] if name in ("date", "time") or name.startswith("delta")]
        notes.append(note_on_unused(sheet, file, [*_NEEDED, *_OPTIONAL, station, *derived]))
        if not cells.n_images.isin(["", "1"]).all():
            notes.append(
                "A record stands for several images, and only its first is named. For them all, make the table with "
                "minDeltaTime = 0 and removeDuplicateRecords = FALSE."
            )
        rows += len(sheet)
    return Export(f"{rows:,} records", from_all_folders(labels), notes)


def _label(place: str, row: Any, station: str) -> Label:
    folder = row.directory.rstrip("/\\")
    return image_label(
        place,
        f"{folder}/{row.filename}" if folder and row.filename else row.filename,
        lineage=by_path(row.species),
        group=getattr(row, station),  # two cameras at one station see the same animals
        time=row.datetimeoriginal,
        why_empty=UNIDENTIFIED,
        image_ids=(("camera", row.camera),),
    )
