"""The CSV that Timelapse exports: a row per file, and a further one for each further species in it.

It is known as a table of votes that has the column RelativePath.
"""

from everylabel.common.messages import InputError
from everylabel.exchange.labels import Export, Files
from everylabel.exchange.tools import vote_tables

TITLE = "Timelapse"
GOES_BACK_AS = "megadetector"


def read(files: Files, question: str | None) -> Export:
    first, *others = files
    if others:  # each has its paths from a root folder of its own
        raise InputError(f"There are several tables of {TITLE}, such as {first.name} and {others[0].name}. Give one.")
    export = vote_tables.read(files, question)
    export.labels = [label._replace(verdict=label.annotator) for label in export.labels]
    return export
