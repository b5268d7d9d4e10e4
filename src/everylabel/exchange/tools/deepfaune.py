"""The CSV or workbook that DeepFaune saves: a row per file, with the class of its frame and that of its burst."""

import re
from typing import Any

from everylabel.exchange.labels import Export, Files, Label, from_all_folders, read_rows
from everylabel.exchange.taxa import by_name_alone

TITLE = "DeepFaune"
GOES_BACK_AS = "megadetector"
_NEEDED = ["filename", "prediction", "score"]
HEADERS = [[*_NEEDED, "predictionbase"], [*_NEEDED, "seqnum"]]
# It writes in the language of its window. Species keep those names, for the user's column of synonyms.
_IN_ENGLISH = {
    **dict.fromkeys(("vide", "vuoto", "leer"), "empty"),
    **dict.fromkeys(("humain", "umano", "mensch"), "human"),
    **dict.fromkeys(("vehicule", "veicolo", "fahrzeug"), "vehicle"),
}
_BELOW_THRESHOLD = ("undefined", "indéfini", "indeterminato", "undefiniert")


def read(files: Files, question: str | None) -> Export:
    labels = {}
    for file in files:
        sheet = read_rows(file, _NEEDED, ["date", "dates", "seqnum", "top1"], keep_blanks=False)
        bursts = f"{file.stem}/" if len(files) > 1 else ""  # each run counts them from 1
        labels[file] = [_suggestion(row, bursts) for row in sheet.itertuples()]
    note = "Each image gets the column prediction, which is the class of its burst, as a suggestion."
    return Export.of_model(from_all_folders(labels), [note])


def _suggestion(row: Any, bursts: str) -> Label:
    name = row.top1 if row.prediction.lower() in _BELOW_THRESHOLD else row.prediction
    name = "" if name.lower() in _BELOW_THRESHOLD else _IN_ENGLISH.get(name.lower(), name)
    time = re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", row.date or row.dates)  # as EXIF has it
    sequence = row.seqnum and bursts + row.seqnum
    image = Label.of_file(row.place, row.filename, lineage=by_name_alone(name), sequence=sequence, time=time)
    return image.by_model(TITLE, row.score)
