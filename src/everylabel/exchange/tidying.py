"""Decides what becomes of each label of an export: it is kept, merged into another, a suggestion, or left out."""

from collections import defaultdict
from dataclasses import dataclass, field

from everylabel.exchange.labels import Label
from everylabel.survey.questions import SEVERAL_IN_IMAGE, SEVERAL_IN_VOTE

Said = tuple[Label, str]  # with its node, which is empty for no label


@dataclass
class Fates:
    kept: list[Said] = field(default_factory=list)
    suggested: list[Said] = field(default_factory=list)  # by models, of images that are kept
    merged: list[tuple[Label, str, str]] = field(default_factory=list)  # with its node, and why
    left_out: list[tuple[Label, str, str]] = field(default_factory=list)


def tidy(labels: list[Label], nodes: list[str]) -> Fates:
    fates, by_image = Fates(), defaultdict[str, dict[str, list[Said]]](lambda: defaultdict(list))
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


def _tidy_image(verdicts: list[list[Said]], fates: Fates) -> None:
    counts = [len({node for _, node in verdict if node}) for verdict in verdicts]
    several = sum(count > 1 for count in counts)
    if several and several >= counts.count(1):
        fates.left_out += [(*said, SEVERAL_IN_IMAGE) for verdict in verdicts for said in verdict]
        return
    # One person has one say. The labels of a person who is not named are those of one verdict.
    last: dict[tuple[str, str], Said] = {}
    empty = []
    for label, node in (said for verdict, count in zip(verdicts, counts, strict=True) for said in verdict if count < 2):
        if not node:
            empty.append(label)
            continue
        voice = (label.annotator, "" if label.annotator else label.verdict)
        if earlier := last.get(voice):
            why = "the annotator gives it again" if earlier[1] == node else "the annotator changes it further down"
            fates.merged.append((*earlier, why))
            if earlier[1] == node and earlier[0].verdict == label.verdict:
                label = _together(earlier[0], label)
        last[voice] = (label, node)
    fates.kept += last.values() or [(empty.pop(0), "")]
    fates.merged += [(label, "", "it is empty, and the image has another row") for label in empty]
    many = (verdict for verdict, count in zip(verdicts, counts, strict=True) if count > 1)
    fates.left_out += [(*said, SEVERAL_IN_VOTE) for verdict in many for said in verdict]


def _together(first: Label, second: Label) -> Label:
    """Two rows of one verdict, such as one for the males and one for the females, as one row with both their ids."""
    counts = [label.individuals for label in (first, second) if label.individuals]
    total = str(sum(map(int, counts))) if counts and all(map(str.isdecimal, counts)) else "|".join(counts)
    earlier = dict(first.row_ids)
    ids = ((name, own if earlier.get(name, own) == own else f"{earlier[name]}|{own}") for name, own in second.row_ids)
    return second._replace(individuals=total, row_ids=tuple(ids))
