"""A table that no tool's reader knows: a row per vote, a column per annotator, or a Mechanical Turk batch."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from everylabel.common.spreadsheet import is_unnamed
from everylabel.exchange.labels import Export, Files, Label
from everylabel.hierarchy.lineages import unranked
from everylabel.survey.vote_sheet import ABOVE, KEPT, as_votes, has_no_label, read_votes

TITLE = "Votes"
_COLUMNS = ["image", "label", "annotator", "left_out", "assignmentid", "score", "source", *KEPT]


def read(files: Files, question: str | None) -> Export:
    labels, notes = list[Label](), []
    for file in files:
        votes, note = as_votes(read_votes(file), question, with_scores=True)
        labels += _labels(file, votes)
        notes.append(note)
    if labels and all(label.source for label in labels):
        return Export.of_model(labels, notes)
    return Export(f"{len(labels):,} votes", labels, notes)


def _labels(file: Path, votes: pd.DataFrame) -> Iterator[Label]:
    rows = votes.reindex(columns=_COLUMNS, fill_value="").rename(columns={"count": "individuals"}).itertuples()
    for row, is_blank in zip(rows, has_no_label(votes.label), strict=True):
        place, who = f"{file.name}, line {row.Index}", "" if is_unnamed(row.annotator) else row.annotator
        names = [] if is_blank else row.label.split(ABOVE) if votes.attrs.get("has_paths") else [row.label]
        label = Label.of_file(
            place,
            row.image,
            lineage=unranked(names),
            annotator=who,
            group=row.group,
            verdict=f"{place} {who}",
            left_out=row.left_out,
            sequence=row.sequence,
            time=row.time,
            individuals=row.individuals,
            split=row.split,
            row_ids={"AssignmentId": row.assignmentid},
        )
        yield label.by_model(row.source, row.score) if row.source else label
