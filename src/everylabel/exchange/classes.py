"""The hierarchy of an export, which knows only the taxa that somebody has seen, unless a checklist places them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain

import pandas as pd

from everylabel.common.messages import InputError, suggest
from everylabel.common.spreadsheet import name_key, without_empty_columns
from everylabel.exchange.labels import Export, Label
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.conventions import ADDED_ROOT, OTHER
from everylabel.hierarchy.labels import TaxonMatcher
from everylabel.hierarchy.lineages import GENUS, NO_RANK, RANK_NAMES, SPECIES, Lineage, merge_lineages
from everylabel.hierarchy.names import determined_part, has_latin_ending, is_animal, parse_scientific, without_qualifier
from everylabel.report.wording import printed


class Classes:
    """The tree of the classes that labels name. A `checklist` places those that it knows."""

    def __init__(self, labels: list[Label], checklist: Hierarchy | None = None):
        distinct = dict.fromkeys(label.lineage for label in labels)
        stated = {name: rank for lineage in distinct for rank, name in lineage if rank != NO_RANK}
        completed = {lineage: _completed(lineage, stated) for lineage in distinct}
        # A path of names counts from 0, and has no ranks.
        is_ranked = any(lineage and lineage[0][0] != 0 for lineage in completed.values())
        merged = merge_lineages([completed[label.lineage] for label in labels], RANK_NAMES if is_ranked else {})
        self.parents = merged.parents  # empty for a top node
        self.further_parents: dict[str, list[str]] = {}  # a checklist may have a class in several places
        self.ranks, self.notes = merged.rank_names, merged.warnings
        # Higher taxa of which the export does not say what they hold.
        over_genera = {parent for node, parent in self.parents.items() if parent and merged.ranks[node] >= GENUS}
        self.unplaced = {
            node
            for node, rank in merged.ranks.items()
            if rank == NO_RANK or (node in self.ranks and rank < GENUS and self.parents[node] in over_genera)
        } - set(self.parents.values())
        renamed = self._place_in(checklist, set(merged.ends) - {""}) if checklist else {}
        nodes = (renamed.get(node, node) for node in merged.ends)
        self.labels = [label._replace(node=node) for label, node in zip(labels, nodes, strict=True)]

    def sheet(self, labels: list[Label], suggested: list[Label]) -> pd.DataFrame:
        """hierarchy.csv, with the nodes that people and models name and those above. Adds notes for the user."""
        named = {label.node for label in labels} - {""}
        seen = sorted(named.union(label.node for label in suggested))
        split = self._set_species_beside_subspecies(set(seen))
        parents = self._with_ancestors(seen)
        children = Counter(chain.from_iterable(parents.values()))
        leaves = parents.keys() - children.keys()
        opened = sorted(node for node in named if children[node] == 1)
        is_one_class = len(leaves) == 1 and not opened
        if is_one_class:  # a hierarchy needs two
            opened = [self.parents[leaves.pop()] or "class"]
        parents |= {node + OTHER: [node if node in parents else ""] for node in opened}
        unplaced = sorted(self.unplaced & named)
        self.notes.append(printed("classes", split=split, is_one_class=is_one_class, opened=opened, unplaced=unplaced))
        other_names = dict.fromkeys((label.common_name, label.node) for label in self.labels)
        edges = ((node, parent) for node, own in parents.items() for parent in own)
        return _edge_sheet(edges, self.ranks, other_names)

    def _with_ancestors(self, nodes: list[str]) -> dict[str, list[str]]:
        """All the parents of these nodes, and of each that lies above them."""
        parents, pending = dict[str, list[str]](), nodes[::-1]
        while pending:
            for node in (node for node in reversed(self._above(pending.pop())) if node not in parents):
                parents[node] = [self.parents[node], *self.further_parents.get(node, ())]
                pending += parents[node][1:]
        return parents

    def paths_in_tool(self) -> dict[str, list[str]]:
        """The export's own path of names to each node that it names, or names on the way to another."""
        uses = Counter((label.node, label.lineage) for label in self.labels if label.node)
        paths: dict[str, list[str]] = {}
        for (node, lineage), _ in uses.most_common():
            paths.setdefault(node, [name for _, name in lineage])
        for node, path in list(paths.items()):
            depths = {name_key(name): depth for depth, name in reversed(list(enumerate(path, start=1)))}
            for above in self._above(node)[1:]:
                if depth := depths.get(name_key(above)) or depths.get(name_key(without_qualifier(above))):
                    paths.setdefault(above, path[:depth])
        return paths

    def _above(self, node: str) -> list[str]:
        """The path from the node itself up to its top node."""
        path = []
        while node:
            path.append(node)
            node = self.parents[node]
        return path

    def _is_subspecies(self, node: str) -> bool:
        """Where the export gives no ranks, only Latin tells a subspecies from a "Roe deer buck"."""
        words = parse_scientific(node)[0]
        return len(words) > 2 and (node in self.ranks or has_latin_ending(words[-1]))

    def _place_in(self, checklist: Hierarchy, named: set[str]) -> dict[str, str]:
        """Moves each class that the checklist knows to its place there, and gives the new names."""
        found = self._find_in(checklist)
        self._keep_subspecies_apart(found, checklist, named)
        ids = ["" if node == ADDED_ROOT else node for node in checklist.nodes]
        renamed = {node: ids[at] for node, at in found.items()}
        for node in (self.parents.keys() - found.keys()) & set(ids):  # a namesake of one of the checklist's
            renamed[node] = f"{node} ({self._above(node)[-1]})"

        others = {node: parent for node, parent in self.parents.items() if node not in found}
        parents = {renamed.get(node, node): renamed.get(parent, parent) for node, parent in others.items()}
        for node in filter(renamed.get, found):
            highest_known = next(step for step in reversed(self._above(node)) if step in found)
            beyond = self.parents[highest_known]  # the export may know ranks above the checklist's
            for at in (at for at in checklist.ancestors[[found[node]]].indices if ids[at]):
                own = [ids[parent] for parent in checklist.parents_of(at) if ids[parent]]
                *self.further_parents[ids[at]], lowest = own or [renamed.get(beyond, beyond)]
                parents.setdefault(ids[at], lowest)

        changes = [(node, renamed[node]) for node in sorted(named & found.keys())]
        changed = [f"{old} as {new}" for old, new in changes if without_qualifier(old) != without_qualifier(new)]
        self.notes.append(printed("placed", lacking=sorted(named - found.keys()) if found else [], changed=changed))
        self.parents, self.unplaced = parents, self.unplaced - found.keys() - set(parents.values())
        self.ranks = {renamed.get(node, node): rank for node, rank in self.ranks.items()} | checklist.known_ranks()
        return renamed

    def _find_in(self, checklist: Hierarchy) -> dict[str, int]:
        """The checklist's node for each class that it knows."""
        matcher, found = TaxonMatcher(checklist), {}
        for node in self.parents:
            lineage, is_genus = self._above(node), self.ranks.get(node) == "genus"
            at = matcher.find(node, lineage, is_genus=is_genus, by_notation=True)
            # "Morus (Moraceae)" is the checklist's Morus if their kingdoms agree, but no "egg (Copepoda)" is any egg.
            if at is None and is_animal(lineage) is not None and node[:1].isupper():
                at = matcher.find(without_qualifier(node), lineage, is_genus=is_genus, by_notation=True)
            if at is not None:
                found[node] = at
        return found

    def _keep_subspecies_apart(self, found: dict[str, int], checklist: Hierarchy, named: set[str]) -> None:
        """Takes those out of `found` that the labels tell apart, though the checklist has only their species."""
        sharing = defaultdict(list)
        for node in sorted(named & found.keys()):
            sharing[found[node]].append(node)
        for at, nodes in sharing.items():
            if len(nodes) < 2 or len(parse_scientific(checklist.nodes[at])[0]) != 2:
                continue
            for node in filter(self._is_subspecies, nodes):
                fitting = (other for other in (self.parents[node], *nodes) if found.get(other) == at)
                if species := next((other for other in fitting if not self._is_subspecies(other)), None):
                    self.parents[node] = species
                    del found[node]

    def _set_species_beside_subspecies(self, named: set[str]) -> list[str]:
        """Where labels name both a species and a subspecies of it, as wolf and dog, makes each a leaf.

        Otherwise every wolf would count as a coarse label for a dog. The two go under "Canis lupus (species)". Gives
        those species.
        """
        below = filter(self._is_subspecies, named)
        above = {upper for node in below for upper in self._above(node)[1:] if node.startswith(f"{upper} ")}
        groups = {node: f"{node} ({RANK_NAMES[SPECIES]})" for node in sorted(above & named) if len(node.split()) == 2}
        self.parents = {node: groups.get(parent, parent) for node, parent in self.parents.items()}
        for node, group in groups.items():
            self.parents |= {group: self.parents[node], node: group}
            self.ranks[group] = RANK_NAMES[SPECIES]
        return list(groups)


def _completed(lineage: Lineage, stated: dict[str, float]) -> Lineage:
    """A name without a rank has the one that other labels give it. A last step "Larus sp." under Larus adds nothing."""
    steps = sorted((stated.get(name, rank) if rank == NO_RANK else rank, name) for rank, name in lineage)
    is_same = len(steps) > 1 and determined_part(steps[-1][1]) in ("", steps[-2][1].lower())
    return tuple(steps[:-1] if is_same else steps)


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


def checklist_sheet(tree: Hierarchy) -> pd.DataFrame:
    edges = [(child, "" if parent == ADDED_ROOT else parent) for child, parent in tree.edges()]
    top = [] if tree.nodes[0] == ADDED_ROOT else [(tree.nodes[0], "")]
    return _edge_sheet(top + edges, tree.known_ranks(), tree.other_names)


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
