"""Decides what becomes of each label of an export: it is kept, merged into another, a suggestion, or left out."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from everylabel.common.cells import as_number
from everylabel.common.messages import counted
from everylabel.common.spreadsheet import without_empty_columns
from everylabel.exchange.labels import Label, as_table
from everylabel.survey.questions import SEVERAL_IN_IMAGE, SEVERAL_IN_VOTE, shows_several

_AS_IN_SHEETS = {"node": "label", "individuals": "count", "left_out": "reason"}


@dataclass
class Fates:
    kept: list[Label] = field(default_factory=list)  # an image without a label has one whose node is empty
    suggested: list[Label] = field(default_factory=list)  # by models, of images that are kept
    merged: list[Label] = field(default_factory=list)
    left_out: list[Label] = field(default_factory=list)

    def account(self) -> list[str]:
        labelled = as_table(label for label in self.kept if label.node)
        annotators = set(labelled.annotator) - {""}
        by = f", by {counted(len(annotators), 'annotator')}" * bool(annotators)
        images, classes = counted(labelled.key.nunique(), "image"), counted(labelled.node.nunique(), "class", "classes")
        empty = [label._replace(left_out=label.why_empty) for label in self.kept if not label.node]
        others = [
            f"{title}: {counted(len(own), 'row')} of {counted(own.key.nunique(), 'image')}, since {reason} (such as "
            f"{own.place.iloc[0]})"
            for title, labels in (("Kept without a label", empty), ("Merged", self.merged), ("Left out", self.left_out))
            for reason, own in as_table(labels).groupby("left_out", sort=False)
        ]
        others += ["left_out.csv lists each row that was left out."] * bool(self.left_out)
        return [f"Kept: {counted(len(labelled), 'label')} of {images}{by}, in {classes}", *others]

    def label_sheet(self, names: Mapping[str, str]) -> pd.DataFrame:
        """labels.csv. An image has one group and one sequence, whichever of its rows gives them."""
        rows = as_table(self.kept).rename(columns=_AS_IN_SHEETS)
        rows = rows.assign(image=rows.key.map(names), annotator=rows.annotator.where(rows.label != "", ""))
        for column in ("group", "sequence"):
            rows[column] = rows[column].replace("", None).groupby(rows.key).transform("last").fillna("")
        in_bursts = rows[rows.sequence != ""]
        if (in_bursts.groupby("sequence").group.nunique() > 1).any():  # each camera may count its bursts from 1
            rows.loc[in_bursts.index, "sequence"] = in_bursts.group + "/" + in_bursts.sequence
        ids = pd.DataFrame(map(dict, rows.image_ids + rows.row_ids), dtype=object).fillna("")
        sheet = rows[["image", "label", "annotator", "group", "sequence", "split", "time", "count"]].join(ids)
        return without_empty_columns(sheet, required=2)

    def mixed_sheet(self) -> pd.DataFrame:
        """mixed.csv: of each image that shows several species, those that at least half of its voters saw."""
        rows = as_table(self.left_out).rename(columns=_AS_IN_SHEETS)
        rows = rows[(rows.reason == SEVERAL_IN_IMAGE) & (rows.label != "") & (rows.source == "")]
        votes, voters = (rows.groupby(keys).verdict.transform("nunique") for keys in (["key", "label"], "key"))
        return rows[2 * votes >= voters].drop_duplicates(["key", "label"])[["image", "label", "group", "time", "count"]]


def fate_sheet(labels: list[Label]) -> pd.DataFrame:
    """left_out.csv, or the same for the rows that were merged."""
    return as_table(labels)[["place", "image", "node", "left_out"]].rename(columns=_AS_IN_SHEETS | {"place": "source"})


def tidy(labels: list[Label]) -> Fates:
    fates, by_image = Fates(), defaultdict[str, list[Label]](list)
    for label in labels:
        if label.left_out or not label.image:
            fates.left_out.append(label._replace(left_out=label.left_out or "it names no image"))
        else:
            by_image[label.key].append(label)
    for own in by_image.values():
        verdicts = defaultdict(list)
        for label in [label for label in own if not label.source] or [own[0].without_model()]:
            verdicts[label.verdict].append(label)
        counts = [len({label.node for label in verdict} - {""}) for verdict in verdicts.values()]
        if shows_several(counts):
            fates.left_out += [label._replace(left_out=SEVERAL_IN_IMAGE) for label in own]
            continue
        votes = [(label, count) for verdict, count in zip(verdicts.values(), counts, strict=True) for label in verdict]
        _keep_last_votes([label for label, count in votes if count < 2], fates)
        fates.left_out += [label._replace(left_out=SEVERAL_IN_VOTE) for label, count in votes if count > 1]
        fates.suggested += [label for label in own if label.source and label.node]
        nameless = (label for label in own if label.source and not label.node)
        fates.merged += [label._replace(left_out="the model names no class") for label in nameless]
    return fates


def _keep_last_votes(votes: list[Label], fates: Fates) -> None:
    """One person has one label for an image. The labels of a person who is not named are those of one verdict."""
    last, empty = dict[tuple[str, str], Label](), [label for label in votes if not label.node]
    for label in (label for label in votes if label.node):
        voter = label.annotator, "" if label.annotator else label.verdict
        if earlier := last.get(voter):
            why = "gives it again" if earlier.node == label.node else "changes it further down"
            fates.merged.append(earlier._replace(left_out=f"the annotator {why}"))
            label = _together(earlier, label) if earlier.verdict == label.verdict else label
        last[voter] = label
    fates.kept += last.values() or [empty.pop(0)]
    fates.merged += [label._replace(left_out="it is empty, and the image has another row") for label in empty]


def _together(first: Label, second: Label) -> Label:
    """Two rows of one verdict, such as one for the males and one for the females, as one row with both their ids."""
    counts = [label.individuals for label in (first, second) if label.individuals]
    total = sum(map(as_number, counts))  # NaN for a code such as "11-50"
    earlier = dict(first.row_ids)
    ids = ((name, own if earlier.get(name, own) == own else f"{earlier[name]}|{own}") for name, own in second.row_ids)
    return second._replace(individuals=f"{total:g}" if counts and total >= 0 else "|".join(counts), row_ids=tuple(ids))
