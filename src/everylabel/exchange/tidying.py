"""Decides what becomes of each label of an export: it is kept, merged into another, a suggestion, or left out."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from everylabel.common.errors import counted
from everylabel.common.spreadsheet import without_empty_columns
from everylabel.exchange.labels import Label
from everylabel.survey.questions import SEVERAL_IN_IMAGE, SEVERAL_IN_VOTE

Row = tuple[Label, str]  # a label with its node, which is empty for no label


@dataclass
class Fates:
    kept: list[Row] = field(default_factory=list)
    suggested: list[Row] = field(default_factory=list)  # by models, of images that are kept
    merged: list[tuple[Label, str, str]] = field(default_factory=list)  # with its node, and why
    left_out: list[tuple[Label, str, str]] = field(default_factory=list)

    def account(self) -> list[str]:
        labelled = [(label, node) for label, node in self.kept if node]
        images, annotators = {label.key for label, _ in labelled}, {label.annotator for label, _ in labelled} - {""}
        by = f", by {counted(len(annotators), 'annotator')}" * bool(annotators)
        classes = counted(len({node for _, node in labelled}), "class", "classes")
        lines = [f"Kept: {counted(len(labelled), 'label')} of {counted(len(images), 'image')}{by}, in {classes}"]
        empty = [(label, node, label.why_empty) for label, node in self.kept if not node]
        for title, rows in (("Kept without a label", empty), ("Merged", self.merged), ("Left out", self.left_out)):
            by_reason = defaultdict[str, list[Label]](list)
            for label, _, reason in rows:
                by_reason[reason].append(label)
            lines += [
                f"{title}: {counted(len(own), 'row')} of {counted(len({label.key for label in own}), 'image')}, since "
                f"{reason} (such as {own[0].place})"
                for reason, own in by_reason.items()
            ]
        return lines + ["left_out.csv lists each row that was left out."] * bool(self.left_out)

    def label_sheet(self, names: Mapping[str, str]) -> pd.DataFrame:
        """labels.csv. An image has one group and one sequence, whichever of its rows gives them."""
        groups = {label.key: label.group for label, _ in self.kept if label.group}
        sequences = {label.key: label.sequence for label, _ in self.kept if label.sequence}
        # Each camera may count its bursts from 1.
        sites = Counter(
            sequence for sequence, _ in {(sequence, groups.get(key)) for key, sequence in sequences.items()}
        )
        if any(count > 1 for count in sites.values()):
            sequences = {key: f"{groups.get(key, '')}/{sequence}" for key, sequence in sequences.items()}
        rows = [
            {
                "image": names[label.key],
                "label": node,
                "annotator": label.annotator if node else "",
                "group": groups.get(label.key, ""),
                "sequence": sequences.get(label.key, ""),
                "split": label.split,
                "time": label.time,
                "count": label.individuals,
                **dict(label.image_ids + label.row_ids),
            }
            for label, node in self.kept
        ]
        return without_empty_columns(pd.DataFrame(rows, dtype=object).fillna(""), required=2)

    def mixed_sheet(self) -> pd.DataFrame:
        """mixed.csv: of each image that shows several species, those that at least half of its voters saw."""
        rows = pd.DataFrame(
            [
                (label.image, node, label.group, label.time, label.individuals, label.key, label.verdict)
                for label, node, reason in self.left_out
                if reason == SEVERAL_IN_IMAGE and node and not label.source
            ],
            columns=["image", "label", "group", "time", "count", "key", "verdict"],
            dtype=object,
        )
        votes, voters = (rows.groupby(keys).verdict.transform("nunique") for keys in (["key", "label"], "key"))
        return rows[2 * votes >= voters].drop_duplicates(["key", "label"]).drop(columns=["key", "verdict"])


def fate_sheet(fates: list[tuple[Label, str, str]]) -> pd.DataFrame:
    """left_out.csv, or the same for the rows that were merged."""
    rows = [(label.place, label.image, node, reason) for label, node, reason in fates]
    return pd.DataFrame(rows, columns=["source", "image", "label", "reason"], dtype=object)


def tidy(labels: list[Label], nodes: list[str]) -> Fates:
    fates, by_image = Fates(), defaultdict[str, dict[str, list[Row]]](lambda: defaultdict(list))
    by_models = []
    for label, node in zip(labels, nodes, strict=True):
        if reason := label.left_out or ("" if label.image else "it names no image"):
            fates.left_out.append((label, node, reason))
        elif label.source:
            by_models.append((label, node))
            by_image.setdefault(label.key, defaultdict(list))  # the image keeps its place in the order
        else:
            by_image[label.key][label.verdict].append((label, node))
    for label, _ in by_models:
        if not by_image[label.key]:
            by_image[label.key][""].append((label.without_model(), ""))
    for verdicts in by_image.values():
        _tidy_image(list(verdicts.values()), fates)
    kept = {label.key for label, _ in fates.kept}
    for label, node in by_models:
        if label.key not in kept:
            fates.left_out.append((label, node, SEVERAL_IN_IMAGE))
        elif node:
            fates.suggested.append((label, node))
        else:
            fates.merged.append((label, node, "the model names no class"))
    return fates


def _tidy_image(verdicts: list[list[Row]], fates: Fates) -> None:
    counts = [len({node for _, node in verdict if node}) for verdict in verdicts]
    several = sum(count > 1 for count in counts)
    if several and several >= counts.count(1):
        fates.left_out += [(*row, SEVERAL_IN_IMAGE) for verdict in verdicts for row in verdict]
        return
    # One person has one label. The labels of a person who is not named are those of one verdict.
    last: dict[tuple[str, str], Row] = {}
    empty = []
    for label, node in (row for verdict, count in zip(verdicts, counts, strict=True) for row in verdict if count < 2):
        if not node:
            empty.append(label)
            continue
        voter = (label.annotator, "" if label.annotator else label.verdict)
        if earlier := last.get(voter):
            why = "the annotator gives it again" if earlier[1] == node else "the annotator changes it further down"
            fates.merged.append((*earlier, why))
            if earlier[1] == node and earlier[0].verdict == label.verdict:
                label = _together(earlier[0], label)
        last[voter] = (label, node)
    fates.kept += last.values() or [(empty.pop(0), "")]
    fates.merged += [(label, "", "it is empty, and the image has another row") for label in empty]
    many = (verdict for verdict, count in zip(verdicts, counts, strict=True) if count > 1)
    fates.left_out += [(*row, SEVERAL_IN_VOTE) for verdict in many for row in verdict]


def _together(first: Label, second: Label) -> Label:
    """Two rows of one verdict, such as one for the males and one for the females, as one row with both their ids."""
    counts = [label.individuals for label in (first, second) if label.individuals]
    total = str(sum(map(int, counts))) if counts and all(map(str.isdecimal, counts)) else "|".join(counts)
    earlier = dict(first.row_ids)
    ids = ((name, own if earlier.get(name, own) == own else f"{earlier[name]}|{own}") for name, own in second.row_ids)
    return second._replace(individuals=total, row_ids=tuple(ids))
