"""Decides what becomes of each label of an export: it is kept, merged into another, a suggestion, or left out."""

import operator
from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from everylabel.common.cells import as_number
from everylabel.common.spreadsheet import without_empty_columns
from everylabel.exchange.labels import Label
from everylabel.report.wording import printed
from everylabel.survey.questions import SEVERAL_IN_IMAGE, SEVERAL_IN_VOTE, shows_several


class Fates:
    def __init__(self, labels: list[Label]):
        self.kept: list[Label] = []  # an image without a label has one whose node is empty
        self.suggested: list[Label] = []  # by models, of images that are kept
        self.merged: list[Label] = []
        self.left_out: list[Label] = []
        by_image = defaultdict[str, list[Label]](list)
        for label in labels:
            if label.left_out or not label.image:
                self.left_out.append(label._replace(left_out=label.left_out or "it names no image"))
            else:
                by_image[label.key].append(label)
        for own in by_image.values():
            self._settle(own)

    def _settle(self, labels: list[Label]) -> None:
        """Gives each label of one image its fate."""
        verdicts = defaultdict(list)
        for label in [label for label in labels if not label.source] or [labels[0].without_model()]:
            verdicts[label.verdict].append(label)
        classes = {verdict: len({label.node for label in own} - {""}) for verdict, own in verdicts.items()}
        if shows_several(classes.values()):
            self.left_out += [label._replace(left_out=SEVERAL_IN_IMAGE) for label in labels]
            return
        votes = [label for own in verdicts.values() for label in own]
        self._keep_last_votes([label for label in votes if classes[label.verdict] < 2])
        self.left_out += [label._replace(left_out=SEVERAL_IN_VOTE) for label in votes if classes[label.verdict] > 1]
        self.suggested += [label for label in labels if label.source and label.node]
        nameless = (label for label in labels if label.source and not label.node)
        self.merged += [label._replace(left_out="the model names no class") for label in nameless]

    def _keep_last_votes(self, votes: list[Label]) -> None:
        """One person has one label for an image. The labels of a person who is not named are those of one verdict."""
        last, empty = dict[tuple[str, str], Label](), [label for label in votes if not label.node]
        for label in (label for label in votes if label.node):
            voter = label.annotator, "" if label.annotator else label.verdict
            if earlier := last.get(voter):
                why = "gives it again" if earlier.node == label.node else "changes it further down"
                self.merged.append(earlier._replace(left_out=f"the annotator {why}"))
                label = _together(earlier, label) if earlier.verdict == label.verdict else label
            last[voter] = label
        self.kept += last.values() or [empty.pop(0)]
        self.merged += [label._replace(left_out="it is empty, and the image has another row") for label in empty]

    def account(self) -> str:
        return printed("fates", kept=_rows(self.kept), merged=_rows(self.merged), lost=_rows(self.left_out))

    def sheets(self, names: Mapping[str, str]) -> list[pd.DataFrame]:
        """labels.csv, with the images' `names` by key, mixed.csv, left_out.csv, and the same for the merged rows."""
        kept, lost, merged = map(_rows, (self.kept, self.left_out, self.merged))
        lists = [rows.assign(source=rows.place)[["source", "image", "label", "reason"]] for rows in (lost, merged)]
        return [_label_sheet(kept.assign(image=kept.key.map(names))), _mixed_sheet(lost), *lists]


def _together(first: Label, second: Label) -> Label:
    """Two rows of one verdict, such as one for the males and one for the females, as one row with both their ids."""
    counts = [label.individuals for label in (first, second) if label.individuals]
    total = sum(map(as_number, counts))  # NaN for a code such as "11-50"
    ids = {name: "|".join(dict.fromkeys([first.row_ids.get(name, own), own])) for name, own in second.row_ids.items()}
    return second._replace(individuals=f"{total:g}" if counts and total >= 0 else "|".join(counts), row_ids=ids)


def _rows(labels: list[Label]) -> pd.DataFrame:
    """The labels as a table, whose columns are named as in the sheets."""
    rows = pd.DataFrame(labels, columns=Label._fields, dtype=object)
    return rows.rename(columns={"node": "label", "individuals": "count", "left_out": "reason"})


def _label_sheet(rows: pd.DataFrame) -> pd.DataFrame:
    """An image has one group and one sequence, whichever of its rows gives them."""
    rows = rows.assign(annotator=rows.annotator.where(rows.label != "", ""))
    for column in ("group", "sequence"):
        rows[column] = rows[column].replace("", None).groupby(rows.key).transform("last").fillna("")
    in_bursts = rows[rows.sequence != ""]
    if (in_bursts.groupby("sequence").group.nunique() > 1).any():  # each camera may count its bursts from 1
        rows.loc[in_bursts.index, "sequence"] = in_bursts.group + "/" + in_bursts.sequence
    ids = pd.DataFrame(map(operator.or_, rows.image_ids, rows.row_ids), dtype=object).fillna("")
    sheet = rows[["image", "label", "annotator", "group", "sequence", "split", "time", "count"]].join(ids)
    return without_empty_columns(sheet, required=2)


def _mixed_sheet(lost: pd.DataFrame) -> pd.DataFrame:
    """The species that at least half of the voters saw, for each image that shows several."""
    rows = lost[(lost.reason == SEVERAL_IN_IMAGE) & (lost.label != "") & (lost.source == "")]
    votes, voters = (rows.groupby(keys).verdict.transform("nunique") for keys in (["key", "label"], "key"))
    return rows[2 * votes >= voters].drop_duplicates(["key", "label"])[["image", "label", "group", "time", "count"]]
