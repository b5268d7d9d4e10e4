"""Votes in any layout: a row per vote, a column per annotator, a Mechanical Turk batch, or Timelapse's CSV."""

from pathlib import Path

from everylabel.common.spreadsheet import BLANKS, is_unnamed
from everylabel.datasets.file_names import slashed
from everylabel.datasets.vote_sheet import ABOVE, KEPT, has_no_label, read_votes
from everylabel.exchange.labels import Export, Label
from everylabel.hierarchy.lineages import unranked

TITLE, TIMELAPSE = "Votes", "Timelapse"


def read(files: list[Path], question: str | None) -> Export:
    labels, notes, title = [], [], TITLE
    for file in files:
        votes, note = read_votes(file, question)
        notes.append(note)
        is_timelapse, has_paths = votes.attrs.get("is_timelapse"), votes.attrs.get("has_paths")
        title = TIMELAPSE if is_timelapse else title
        columns = ["image", "label", "annotator", "left_out", "assignmentid", *KEPT]
        rows = votes.reindex(columns=columns, fill_value="").rename(columns={"count": "individuals"}).itertuples()
        for row, is_blank in zip(rows, has_no_label(votes.label), strict=True):
            place, who = f"{file.name}, line {row.Index}", "" if is_unnamed(row.annotator) else row.annotator
            names = [] if is_blank else row.label.split(ABOVE) if has_paths else [row.label]
            # Timelapse repeats an image's row for each further species in it.
            verdict = who if is_timelapse else f"{place} {who}"
            labels.append(
                Label(
                    *(place, slashed(row.image), row.image, unranked(names), who, row.group, verdict),
                    left_out=row.left_out,
                    sequence="" if row.sequence.lower() in BLANKS else row.sequence,
                    time=row.time,
                    individuals=row.individuals,
                    row_ids=(("AssignmentId", row.assignmentid),),
                )
            )
    return Export(f"{len(labels):,} votes", labels, notes, title=title)
