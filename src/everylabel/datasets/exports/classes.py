"""The hierarchy of an export, which knows only the taxa that somebody has seen."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from everylabel.common.errors import and_more
from everylabel.datasets.exports.export import NO_RANK, Label
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.conventions import ADDED_ROOT, OTHER
from everylabel.hierarchy.labels import UNKNOWN, LabelMatcher
from everylabel.hierarchy.lineages import GENUS, RANK_NAMES, Lineage, merge_lineages
from everylabel.hierarchy.names import determined_part

_MOST_LISTED = 6


@dataclass
class Classes:
    parents: dict[str, str]  # empty for a top node
    ranks: dict[str, str]
    other_names: list[tuple[str, str]]
    unplaced: set[str]  # higher taxa of which the export does not say what they hold
    notes: list[str]

    def above(self, node: str) -> list[str]:
        """From the node itself up to its top node."""
        path = []
        while node:
            path.append(node)
            node = self.parents[node]
        return path


def classes_of(labels: list[Label], checklist: Hierarchy | None) -> tuple[Classes, list[str]]:
    """The tree of all labels, and the node of each."""
    distinct = dict.fromkeys(label.lineage for label in labels)
    stated = {name: rank for lineage in distinct for rank, name in lineage if rank != NO_RANK}
    completed = {lineage: _without_undetermined(_with_rank(lineage, stated)) for lineage in distinct}
    lineages = [completed[label.lineage] for label in labels]
    # A path of names counts from 0, and has no ranks.
    is_ranked = any(lineage and lineage[0][0] != 0 for lineage in set(lineages))
    merged = merge_lineages(lineages, RANK_NAMES if is_ranked else {})
    ranks = {node: RANK_NAMES[rank] for node, rank in merged.ranks.items() if is_ranked and rank in RANK_NAMES}
    lowest = defaultdict[str, float](float)
    for node, parent in merged.parents.items():
        lowest[parent] = max(lowest[parent], merged.ranks[node])
    inner = set(merged.parents.values())
    unplaced = {
        node
        for node, parent in merged.parents.items()
        if node not in inner
        and (
            merged.ranks[node] == NO_RANK or (node in ranks and merged.ranks[node] < GENUS <= lowest[parent] and parent)
        )
    }
    names = [(label.common_name, node) for label, node in zip(labels, merged.ends, strict=True)]
    classes = Classes(merged.parents, ranks, list(dict.fromkeys(names)), unplaced, merged.warnings)
    if checklist is None:
        return classes, merged.ends
    renamed = _place_in(checklist, classes, set(merged.ends) - {""})
    return classes, [renamed.get(node, node) for node in merged.ends]


def _with_rank(lineage: Lineage, stated: dict[str, float]) -> Lineage:
    """A name without a rank has the one that other labels give it."""
    return tuple(sorted((stated.get(name, rank) if rank == NO_RANK else rank, name) for rank, name in lineage))


def _without_undetermined(lineage: Lineage) -> Lineage:
    """Under Larus, "Larus sp." is Larus."""
    is_same = len(lineage) > 1 and determined_part(lineage[-1][1]) in ("", lineage[-2][1].lower())
    return lineage[:-1] if is_same else lineage


def _place_in(checklist: Hierarchy, classes: Classes, named: set[str]) -> dict[str, str]:
    """Moves each node that the checklist knows to its place there, and returns the checklist's name for each."""
    own = list(classes.parents)
    found = {node: at for node, at in zip(own, LabelMatcher(checklist).match(own), strict=True) if at != UNKNOWN}
    ids = ["" if node == ADDED_ROOT else node for node in checklist.nodes]
    renamed = {node: ids[at] for node, at in found.items()}
    parents = {node: renamed.get(parent, parent) for node, parent in classes.parents.items() if node not in found}
    starts, above = checklist.parents.indptr, checklist.parents.indices
    for node, at in found.items():
        path = classes.above(node)
        top = classes.parents[next(step for step in reversed(path) if step in found)]
        while ids[at] and ids[at] not in parents:
            parents[ids[at]] = (ids[above[starts[at]]] if at else "") or top
            at = above[starts[at]] if at else 0
    lacking = sorted(named - set(found))
    if lacking and found:
        classes.notes.append(f"Not in the checklist, and so placed as the export has them: {_listed(lacking)}.")
    classes.parents, classes.unplaced = parents, classes.unplaced - set(found) - set(parents.values())
    classes.ranks |= checklist.rank_of()
    classes.other_names = [(name, renamed.get(node, node)) for name, node in classes.other_names]
    return renamed


def hierarchy_sheet(classes: Classes, labels: Iterable[str]) -> pd.DataFrame:
    """The nodes that labels name and those above them. Adds to the notes what a user must know of them."""
    named = set(labels) - {""}
    parents = {node: classes.parents[node] for label in sorted(named) for node in reversed(classes.above(label))}
    children = Counter(parents.values())
    opened = sorted(node for node in named if children[node] == 1)
    if len(leaves := parents.keys() - children.keys()) == 1 and not opened:  # a hierarchy needs two
        opened = [parents[next(iter(leaves))] or "class"]
        classes.notes.append("All labels name one class, so there is nothing to tell apart yet.")
    parents |= {node + OTHER: node if node in parents else "" for node in opened}
    if opened:
        classes.notes.append(
            f'Only one kind is listed under each of these, so a leaf "...{OTHER}" keeps their labels from meaning that '
            f"one: {_listed(opened)}."
        )
    if unplaced := sorted(classes.unplaced & named):
        classes.notes.append(
            f"The export does not say which taxa belong to {_listed(unplaced)}, so each is a class beside them. "
            "--hierarchy with a checklist puts them in their place."
        )
    return edge_sheet(parents.items(), classes.ranks, classes.other_names)


def edge_sheet(
    edges: Iterable[tuple[str, str]], ranks: dict[str, str], other_names: Iterable[tuple[str, str]]
) -> pd.DataFrame:
    """hierarchy.csv, without columns that would be empty."""
    names = defaultdict(list)
    for name, node in other_names:
        if name and name.lower() != node.lower():
            names[node].append(" ".join(name.replace(";", ",").split()))
    rows = [(child, parent, ranks.get(child, ""), "; ".join(dict.fromkeys(names[child]))) for child, parent in edges]
    sheet = pd.DataFrame(rows, columns=["child", "parent", "rank", "synonyms"], dtype=object)
    return sheet.drop(columns=[column for column in ("rank", "synonyms") if (sheet[column] == "").all()])


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_MOST_LISTED]) + and_more(len(names) - _MOST_LISTED + 1, "name")
