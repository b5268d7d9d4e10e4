"""The hierarchy of an export, which knows only the taxa that somebody has seen, unless a checklist places them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from everylabel.common.messages import InputError, listed, suggest
from everylabel.common.spreadsheet import name_key, without_empty_columns
from everylabel.exchange.labels import Export, Label
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.conventions import ADDED_ROOT, OTHER
from everylabel.hierarchy.labels import TaxonMatcher
from everylabel.hierarchy.lineages import GENUS, NO_RANK, RANK_NAMES, SPECIES, Lineage, merge_lineages
from everylabel.hierarchy.names import determined_part, has_latin_ending, is_animal, parse_scientific, without_qualifier


@dataclass
class Classes:
    parents: dict[str, str]  # empty for a top node
    ranks: dict[str, str]
    other_names: list[tuple[str, str]]
    unplaced: set[str]  # higher taxa of which the export does not say what they hold
    notes: list[str]

    def above(self, node: str) -> list[str]:
        """The path from the node itself up to its top node."""
        path = []
        while node:
            path.append(node)
            node = self.parents[node]
        return path

    def is_subspecies(self, node: str) -> bool:
        """Where the export gives no ranks, only Latin tells a subspecies from a "Roe deer buck"."""
        words = parse_scientific(node)[0]
        return len(words) > 2 and (node in self.ranks or has_latin_ending(words[-1]))


def join_classes(exports: list[Export], join: Mapping[str, str]) -> None:
    """Counts each class that `join` names as the other, and puts it in that one's place if the export has it."""
    lineages = {label.lineage for export in exports for label in export.labels if label.lineage}
    names = {name_key(lineage[-1][1]): lineage for lineage in sorted(lineages)}
    if unknown := [name for name in join if name_key(name) not in names]:
        known = (lineage[-1][1] for lineage in names.values())
        raise InputError(f'--join: no label of the export is "{unknown[0]}".{suggest(unknown[0], known)}')
    targets, new = {name_key(old): name for old, name in join.items()}, {}
    for lineage in lineages:
        *above, (rank, name) = lineage
        if name_key(name) in targets:
            for _ in targets:  # A=B and B=C
                name = targets.get(name_key(name), name)
            new[lineage] = names.get(name_key(name), (*above, (rank, name)))
    for export in exports:
        export.labels = [label._replace(lineage=new.get(label.lineage, label.lineage)) for label in export.labels]
        export.notes.append(f"Joined: {', '.join(f'{old} counts as {name}' for old, name in join.items())}.")


def classes_of(labels: list[Label], checklist: Hierarchy | None = None) -> tuple[Classes, list[Label]]:
    """The tree of all labels, and the labels with their nodes. A `checklist` places the classes that it knows."""
    distinct = dict.fromkeys(label.lineage for label in labels)
    stated = {name: rank for lineage in distinct for rank, name in lineage if rank != NO_RANK}
    completed = {lineage: _completed(lineage, stated) for lineage in distinct}
    lineages = [completed[label.lineage] for label in labels]
    # A path of names counts from 0, and has no ranks.
    is_ranked = any(lineage and lineage[0][0] != 0 for lineage in set(lineages))
    merged = merge_lineages(lineages, RANK_NAMES if is_ranked else {})
    ranks, lowest = merged.rank_names, defaultdict[str, float](float)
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
    renamed = _place_in(checklist, classes, set(merged.ends) - {""}) if checklist else {}
    ends = zip(labels, merged.ends, strict=True)
    return classes, [label._replace(node=renamed.get(node, node)) for label, node in ends]


def _completed(lineage: Lineage, stated: dict[str, float]) -> Lineage:
    """A name without a rank has the one that other labels give it. A last step "Larus sp." under Larus adds nothing."""
    steps = sorted((stated.get(name, rank) if rank == NO_RANK else rank, name) for rank, name in lineage)
    is_same = len(steps) > 1 and determined_part(steps[-1][1]) in ("", steps[-2][1].lower())
    return tuple(steps[:-1] if is_same else steps)


def _place_in(checklist: Hierarchy, classes: Classes, named: set[str]) -> dict[str, str]:
    """Moves each class that the checklist knows to its place there, and gives the new names."""
    found = _find_in(checklist, classes)
    _keep_subspecies_apart(found, checklist, classes, named)
    ids = ["" if node == ADDED_ROOT else node for node in checklist.nodes]
    renamed = {node: ids[at] for node, at in found.items()}
    for node in (classes.parents.keys() - found.keys()) & set(ids):  # a namesake of one of the checklist's
        renamed[node] = f"{node} ({classes.above(node)[-1]})"

    placed = {node: parent for node, parent in classes.parents.items() if node not in found}
    parents = {renamed.get(node, node): renamed.get(parent, parent) for node, parent in placed.items()}
    starts, above = checklist.parents.indptr, checklist.parents.indices
    for node, at in found.items():
        highest_known = next(step for step in reversed(classes.above(node)) if step in found)
        beyond = classes.parents[highest_known]  # the export may know ranks above the checklist's
        while ids[at] and ids[at] not in parents:
            parent = above[starts[at]] if at else 0
            parents[ids[at]] = (ids[parent] if at else "") or renamed.get(beyond, beyond)
            at = parent

    if found and (lacking := sorted(named - set(found))):
        classes.notes.append(f"Not in the checklist, and so placed as the export has them: {listed(lacking)}.")
    changes = {node: renamed[node] for node in sorted(named & set(found))}
    if changed := [
        f"{old} as {new}" for old, new in changes.items() if without_qualifier(old) != without_qualifier(new)
    ]:
        classes.notes.append(f"Counted as the checklist has them: {listed(changed)}.")
    classes.parents, classes.unplaced = parents, classes.unplaced - set(found) - set(parents.values())
    classes.ranks = {renamed.get(node, node): rank for node, rank in classes.ranks.items()} | checklist.rank_of()
    classes.other_names = [(name, renamed.get(node, node)) for name, node in classes.other_names]
    return renamed


def _find_in(checklist: Hierarchy, classes: Classes) -> dict[str, int]:
    """The checklist's node for each class that it knows."""
    matcher, found = TaxonMatcher(checklist), {}
    for node in classes.parents:
        lineage, is_genus = classes.above(node), classes.ranks.get(node) == "genus"
        # "Morus (Moraceae)" is the checklist's Morus if their kingdoms agree, but no "egg (Copepoda)" is just an egg.
        names = [node, *[without_qualifier(node)] * (is_animal(lineage) is not None and node[:1].isupper())]
        fits = (matcher.find(name, lineage, is_genus=is_genus, by_notation=True) for name in names)
        if (at := next((at for at in fits if at is not None), None)) is not None:
            found[node] = at
    return found


def _keep_subspecies_apart(found: dict[str, int], checklist: Hierarchy, classes: Classes, named: set[str]) -> None:
    """Takes those out of `found` that the labels tell apart, though the checklist has only their species."""
    sharing = defaultdict(list)
    for node in sorted(named & set(found)):
        sharing[found[node]].append(node)
    for at, nodes in sharing.items():
        if len(nodes) < 2 or len(parse_scientific(checklist.nodes[at])[0]) != 2:
            continue
        for node in filter(classes.is_subspecies, nodes):
            fitting = (other for other in (classes.parents[node], *nodes) if found.get(other) == at)
            if species := next((other for other in fitting if not classes.is_subspecies(other)), None):
                classes.parents[node] = species
                del found[node]


def _set_species_beside_subspecies(classes: Classes, named: set[str]) -> None:
    """Where labels name both a species and a subspecies of it, as wolf and dog, makes each a leaf.

    Otherwise every wolf would count as a coarse label for a dog. The two go under "Canis lupus (species)".
    """
    below = filter(classes.is_subspecies, named)
    above = {upper for node in below for upper in classes.above(node)[1:] if node.startswith(f"{upper} ")}
    species = sorted(node for node in above & named if len(node.split()) == 2)
    groups = {node: f"{node} ({RANK_NAMES[SPECIES]})" for node in species}
    classes.parents = {node: groups.get(parent, parent) for node, parent in classes.parents.items()}
    for node, group in groups.items():
        classes.parents |= {group: classes.parents[node], node: group}
        classes.ranks[group] = RANK_NAMES[SPECIES]
    if species:
        classes.notes.append(
            f"Labels name both a subspecies and the species itself, so each is a class of its own: {listed(species)}. "
            "If such a label means any of its subspecies, make it their parent in hierarchy.csv."
        )


def hierarchy_sheet(classes: Classes, labels: list[Label], suggested: list[Label]) -> pd.DataFrame:
    """hierarchy.csv, with the nodes that people and models name and those above. Adds notes for the user."""
    named = {label.node for label in labels} - {""}
    seen = sorted(named.union(label.node for label in suggested))
    _set_species_beside_subspecies(classes, set(seen))
    parents = {node: classes.parents[node] for label in seen for node in reversed(classes.above(label))}
    children = Counter(parents.values())
    opened = sorted(node for node in named if children[node] == 1)
    if len(leaves := parents.keys() - children.keys()) == 1 and not opened:  # a hierarchy needs two
        opened = [parents[next(iter(leaves))] or "class"]
        classes.notes.append("All labels name one class, so there is nothing to tell apart yet.")
    parents |= {node + OTHER: node if node in parents else "" for node in opened}
    if opened:
        classes.notes.append(
            f'Only one kind is listed under each of these, so a leaf "...{OTHER}" keeps their labels from meaning that '
            f"one: {listed(opened)}."
        )
    if unplaced := sorted(classes.unplaced & named):
        classes.notes.append(
            f"The export does not say which taxa belong to {listed(unplaced)}, so each is a class beside them. "
            "--hierarchy with a checklist puts them in their place."
        )
    return _edge_sheet(parents.items(), classes.ranks, classes.other_names)


def checklist_sheet(tree: Hierarchy) -> pd.DataFrame:
    edges = [(child, "" if parent == ADDED_ROOT else parent) for child, parent in tree.edges()]
    top = [(tree.nodes[0], "")] * (tree.nodes[0] != ADDED_ROOT)
    return _edge_sheet(top + edges, tree.rank_of(), tree.other_names)


def paths_in_tool(classes: Classes, labels: list[Label]) -> dict[str, list[str]]:
    """The export's own path of names to each node that it names, or names on the way to another."""
    uses = Counter((label.node, label.lineage) for label in labels if label.node)
    paths: dict[str, list[str]] = {}
    for (node, lineage), _ in uses.most_common():
        paths.setdefault(node, [name for _, name in lineage])
    for node, path in list(paths.items()):
        depths = {name_key(name): depth for depth, name in reversed(list(enumerate(path, start=1)))}
        for above in classes.above(node)[1:]:
            if depth := depths.get(name_key(above)) or depths.get(name_key(without_qualifier(above))):
                paths.setdefault(above, path[:depth])
    return paths


def _edge_sheet(
    edges: Iterable[tuple[str, str]], ranks: dict[str, str], other_names: Iterable[tuple[str, str]]
) -> pd.DataFrame:
    """hierarchy.csv, without columns that would be empty."""
    names = defaultdict(list)
    for name, node in other_names:
        if name and name.lower() != node.lower():
            names[node].append(" ".join(name.replace(";", ",").split()))
    rows = [(child, parent, ranks.get(child, ""), "; ".join(dict.fromkeys(names[child]))) for child, parent in edges]
    sheet = pd.DataFrame(rows, columns=["child", "parent", "rank", "synonyms"], dtype=object)
    return without_empty_columns(sheet, required=2)
