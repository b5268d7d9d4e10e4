"""The one way from a name to a node: for the labels that people type, and the taxa that tools name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.common.messages import InputError, and_more, log, suggest
from everylabel.common.spreadsheet import BLANKS, name_key
from everylabel.hierarchy.conventions import ANIMAL, BLANK, HUMAN, OTHER, VEHICLE
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.hierarchy.lineages import GENUS, TOP, Lineage
from everylabel.hierarchy.names import (
    BELOW_GENUS,
    UNIDENTIFIED,
    determined_part,
    has_latin_ending,
    is_animal,
    is_authorship,
    parse_scientific,
    part_of_genus,
    without_accents,
    without_qualifier,
)
from everylabel.hierarchy.notation import read_notation

UNKNOWN = -1
_MOST_EXPLAINED = 5
_SYNONYMS = (BLANK, HUMAN, VEHICLE, ANIMAL, ("aves", "bird", "birds"), ("mammalia", "mammal", "mammals"))


def rules_out_a_leaf(tree: Hierarchy, labels: Indices) -> NDArray[np.bool_]:
    """Whether each label says anything. The root does not."""
    return np.diff(tree.leaves_under.indptr)[labels] < len(tree.leaves)


def is_blank(tree: Hierarchy, nodes: Indices) -> NDArray[np.bool_]:
    """Per node, whether its name or a synonym says that a frame shows no animal."""
    by_synonym = {node for name, node in tree.other_names if name_key(name) in BLANK}
    return np.array([name_key(tree.nodes[node]) in BLANK or tree.nodes[node] in by_synonym for node in nodes], bool)


class LabelMatcher:
    """Tries the exact id, then the id spelled loosely, then other names for a node, then field notation."""

    def __init__(self, tree: Hierarchy, *, epithets: bool = True):
        """With `epithets`, "fuscus" may mean Larus fuscus. Only people write so: a model's "zebra" is any zebra."""
        self.tree, self.reads_epithets = tree, epithets
        self.exact = {node: index for index, node in enumerate(tree.nodes)}
        self.other_names = {(name, self.exact[node]) for name, node in tree.other_names}

    def match(self, labels: Iterable[str]) -> Indices:
        """Node indices, with `UNKNOWN` where a label fits no node or several."""
        codes, distinct = pd.factorize(np.array(list(labels), dtype=object))
        fits = map(self.candidates, distinct)
        return np.array([nodes[0] if len(nodes) == 1 else UNKNOWN for nodes in fits], dtype=np.int64)[codes]

    def candidates(self, label: str) -> list[int]:
        if nodes := self.named(label):
            return nodes
        if (key := name_key(label)) in BLANKS or key in UNIDENTIFIED:
            return [0]
        return self._named_or_epithet(label) or read_notation(label, self.tree, self._named_or_epithet)

    def _named_or_epithet(self, name: str) -> list[int]:
        """An epithet is in lower case. With a capital it is a genus, and Oryx is no Tragelaphus oryx."""
        may_be_epithet = self.reads_epithets and name[:1].islower()
        return self.named(name) or (self._epithets.get(name_key(name), []) if may_be_epithet else [])

    def named(self, name: str) -> list[int]:
        """The nodes that have this name, or for which it is "Larus sp."."""
        if name in self.exact:
            return [self.exact[name]]
        keys = filter(None, (name_key(name), determined_part(name)))
        return next((sorted(table[key]) for key in keys for table in self._tables if key in table), [])

    def explain(self, label: str, where: str) -> str:
        """Why a label is unknown, and what to write instead."""
        if nodes := self.candidates(label):
            options = " or ".join(f'"{self.tree.nodes[node]}"' for node in nodes[:_MOST_EXPLAINED])
            return f'"{label}" names {len(nodes)} places in {where}. Write {options}.'
        names = [*self.tree.nodes, *sorted(name for name, _ in self.other_names)]
        return f'"{label}" is not in {where}.{suggest(determined_part(label) or label, names)}'

    @cached_property
    def _tables(self) -> list[dict[str, set[int]]]:
        tables: list[dict[str, set[int]]] = []
        for names in (self.exact.items(), self.other_names, self._derived_names()):
            tables.append(defaultdict(set))
            for name, node in names:
                tables[-1][name_key(name)].add(node)
        return list(map(dict, tables))

    @cached_property
    def _epithets(self) -> dict[str, list[int]]:
        nodes = defaultdict(list)
        for node, _, epithets in self._binomials():
            nodes[name_key(epithets)].append(node)
        return dict(nodes)

    def _binomials(self) -> Iterator[tuple[int, str, str]]:
        """The nodes whose names start with a listed genus, with that genus and the rest."""
        plain_names = set(map(without_qualifier, self.tree.nodes))
        for node, name in enumerate(self.tree.nodes):
            genus, _, epithets = name.partition(" ")
            if genus in plain_names and epithets[:1].islower():
                yield node, genus, epithets

    def _derived_names(self) -> Iterator[tuple[str, int]]:
        starts, parents = self.tree.parents.indptr, self.tree.parents.indices
        for name, node in (*self.exact.items(), *self.other_names):
            words, author = parse_scientific(name)
            plain = without_accents(" ".join(words)).replace("×", "")
            if name.endswith(OTHER) or not words or (len(words) == 1 and author and not is_authorship(author)):
                continue
            yield from ((shorter, node) for shorter in (" ".join(words), plain) if shorter != name)
            if len(words) == 3 and words[1] != words[2] and has_latin_ending(words[2]):
                yield f"{words[0]} {words[2]}", node  # some rank the subspecies as a species: Canis familiaris
        for node, genus, epithets in self._binomials():
            yield from ((shorter, node) for shorter in _shortened(genus, epithets))
        for node, name in enumerate(self.tree.nodes):
            if self.tree.ranks[node] in BELOW_GENUS and (part := part_of_genus(name)):
                yield part.name, node
            elif not name.endswith(OTHER):
                yield without_qualifier(name), node
            if starts[node + 1] - starts[node] == 1:  # a binomial, where the taxonomy holds only the epithet
                yield f"{self.tree.nodes[parents[starts[node]]]} {without_qualifier(name)}", node


def _shortened(genus: str, epithets: str) -> Iterator[str]:
    """How people shorten Larus fuscus, and Larus fuscus graellsii."""
    yield f"{genus[0]}. {epithets}"
    species, _, subspecies = epithets.partition(" ")
    yield from (f"{start} {species[0]}. {subspecies}".strip() for start in (genus, f"{genus[0]}."))


class TaxonMatcher(LabelMatcher):
    """Finds a tool's classes on the user's list, by their lineages as well as their names."""

    def __init__(self, tree: Hierarchy):
        super().__init__(tree, epithets=False)
        self.nearest = cache(self._nearest)

    def find(
        self, name: str, lineage: Sequence[str], *, is_genus: bool = False, by_notation: bool = False
    ) -> int | None:
        """The one node that is this taxon. `by_notation` also takes the species for a subspecies, and the like."""
        usual = next((names for names in _SYNONYMS if name.lower() in names), ())
        named = next(filter(None, map(self._named_or_run_together, (name, *usual))), [])
        nodes = [
            node
            for node in named or (self.candidates(name) if by_notation else [])
            if self._shares_kingdom(node, lineage) and not (is_genus and self._is_species_called(node, name))
        ]
        return nodes[0] if len(nodes) == 1 else None

    def _nearest(self, lineage: Lineage, common_name: str) -> tuple[str, bool]:
        """The node of a lineage, and whether it is that class, rather than the lowest listed taxon above it.

        The node is empty if that is the root, which says nothing.
        """
        taxa = [name for rank, name in lineage if rank != TOP]
        (own_rank, own), *above = reversed(lineage)
        itself = self.find(own, taxa, is_genus=own_rank == GENUS), self.find(common_name, taxa) if common_name else None
        coarser = (
            self.find(own, taxa, is_genus=own_rank == GENUS, by_notation=True),
            *(self.find(name, taxa, is_genus=rank == GENUS) for rank, name in above),
        )
        node = next((node for node in (*itself, *coarser) if node is not None), 0)
        return self.tree.nodes[node] if node else "", node in itself

    def _named_or_run_together(self, name: str) -> list[int]:
        return self.named(name) or self._without_spaces.get(name_key(name), [])

    @cached_property
    def _without_spaces(self) -> dict[str, list[int]]:
        """MegaDetector's format writes "vulpesvulpes"."""
        return {name_key(node).replace(" ", ""): [index] for index, node in enumerate(self.tree.nodes)}

    def _shares_kingdom(self, node: int, lineage: Sequence[str]) -> bool:
        """A mulberry is a mere namesake of a gannet."""
        own = is_animal(lineage)
        listed = (self.tree.nodes[above] for above in self.tree.ancestors[[node]].indices)
        return own is None or is_animal(listed) in (own, None)

    def _is_species_called(self, node: int, genus: str) -> bool:
        """A list's "lynx" or "oryx" is one species, by its common name or its epithet. A bobcat is not that lynx."""
        name = self.tree.nodes[node]
        is_species = self.tree.ranks[node] == "species" or name == genus.lower() or name.startswith(f"{genus} ")
        return bool(self.tree.is_leaf[node]) and name != genus and is_species and determined_part(name) is None


def match_labels(tree: Hierarchy, labels: pd.Series, hierarchy_file: Path, *, skip_unknown: bool = False) -> Indices:
    """Node indices for a sheet's column. With `skip_unknown`, an unknown label is reported and gives `UNKNOWN`."""
    matcher = LabelMatcher(tree)
    nodes = matcher.match(labels)
    _report_notation(matcher, labels[nodes > 0])
    _report_subspecies(tree, labels[nodes > 0], nodes[nodes > 0], hierarchy_file)
    unknown = labels[nodes == UNKNOWN].drop_duplicates()
    if unknown.empty:
        return nodes
    faults = "\n".join(
        f"{labels.index.name}, line {line}: {matcher.explain(label, hierarchy_file.name)}"
        for line, label in unknown.head(_MOST_EXPLAINED).items()
    ) + and_more(len(unknown) - _MOST_EXPLAINED + 1, "unknown label")
    if not skip_unknown:
        raise InputError(
            f"{faults}\nCorrect such labels, or add them to {hierarchy_file.name}. "
            "`everylabel fit --skip-unknown` leaves their images out."
        )
    log.warning("%s\nImages left out for an unknown label: %d.", faults, (nodes == UNKNOWN).sum())
    return nodes


def _report_notation(matcher: LabelMatcher, labels: pd.Series) -> None:
    if read := [label for label in labels.unique() if not matcher.named(label)]:
        meanings = [f'"{own}" as {matcher.tree.nodes[matcher.candidates(own)[0]]}' for own in read[:_MOST_EXPLAINED]]
        more = and_more(len(read) - _MOST_EXPLAINED + 1, "label")
        log.info("%s: read %s.%s", labels.index.name, ", ".join(meanings), more)


def _report_subspecies(tree: Hierarchy, labels: pd.Series, nodes: Indices, hierarchy_file: Path) -> None:
    """Warns where labels tell a subspecies from its species, as dogs from wolves, and the hierarchy does not."""
    labelled, merged, alone = set(nodes), [], []
    for label, node in dict(zip(labels, nodes, strict=True)).items():
        words, own_words = parse_scientific(label)[0], parse_scientific(tree.nodes[node])[0]
        if len(words) < 3 or words[:2] != own_words[:2]:
            continue
        parent = tree.parents[[node]].indices[0]
        if len(own_words) == 2:
            merged.append((label, tree.nodes[node]))
        elif parent in labelled and tree.nodes[parent] == " ".join(words[:2]) and tree.children[[parent]].nnz == 1:
            alone.append((label, tree.nodes[parent]))
    for pairs, fault in ((merged, '"{0}" counts as "{1}"'), (alone, '"{0}" is the only class under "{1}"')):
        if pairs:
            log.warning(
                f"warning: {labels.index.name}: {fault.format(*pairs[0])}, so a model cannot tell the two apart. If it "
                f"should, list both under their genus in {hierarchy_file.name}, with the columns child and parent."
                + and_more(len(pairs), "such label")
            )
