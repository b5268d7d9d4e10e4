"""Puts the taxa of an export where a checklist has them."""

from collections import defaultdict

from everylabel.common.errors import listed
from everylabel.exchange.classes import Classes
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.conventions import ADDED_ROOT
from everylabel.hierarchy.labels import TaxonMatcher
from everylabel.hierarchy.names import is_animal, parse_scientific, without_qualifier


def place_in(checklist: Hierarchy, classes: Classes, nodes: list[str]) -> list[str]:
    """Moves each class that the checklist knows to its place there, and gives `nodes` under their new names."""
    named = set(nodes) - {""}
    found = _find(checklist, classes)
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
    return [renamed.get(node, node) for node in nodes]


def _find(checklist: Hierarchy, classes: Classes) -> dict[str, int]:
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
