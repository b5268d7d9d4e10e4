"""Finds the nodes that people mean by the labels they type."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.common.errors import InputError, and_more, suggest
from everylabel.common.log import log
from everylabel.common.spreadsheet import BLANKS, name_key
from everylabel.hierarchy.conventions import OTHER
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.hierarchy.names import (
    BELOW_GENUS,
    UNIDENTIFIED,
    determined_part,
    has_latin_ending,
    is_authorship,
    parse_scientific,
    part_of_genus,
    without_accents,
    without_qualifier,
)
from everylabel.hierarchy.notation import read_notation

UNKNOWN = -1
_MOST_EXPLAINED = 5


def rules_out_a_leaf(tree: Hierarchy, labels: Indices) -> NDArray[np.bool_]:
    """False for labels that say nothing, such as the root."""
    return np.diff(tree.leaves_under.indptr)[labels] < len(tree.leaves)


class LabelMatcher:
    """Tries the exact id, then the id spelled loosely, then other names for a node, then field notation."""

    def __init__(self, tree: Hierarchy, other_names: Iterable[tuple[str, str]] = (), *, epithets: bool = True):
        """With `epithets`, "fuscus" may mean Larus fuscus. Only people write so: a model's "zebra" is any zebra."""
        self.tree, self.reads_epithets = tree, epithets
        self.exact = {node: index for index, node in enumerate(tree.nodes)}
        named = (*tree.other_names, *other_names)
        self.other_names = {(name, self.exact[node]) for name, node in named if node in self.exact}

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


def match_labels(
    tree: Hierarchy,
    labels: pd.Series,
    *,
    labels_file: Path,
    hierarchy_file: Path,
    other_names: Iterable[tuple[str, str]] = (),
    skip_unknown: bool = False,
) -> Indices:
    """Node indices for a sheet's column. With `skip_unknown`, an unknown label is reported and gives `UNKNOWN`."""
    matcher = LabelMatcher(tree, other_names)
    nodes = matcher.match(labels)
    _report_notation(matcher, labels[nodes > 0], labels_file)
    _report_subspecies(tree, dict(zip(labels[nodes > 0], nodes[nodes > 0], strict=True)), labels_file, hierarchy_file)
    unknown = labels[nodes == UNKNOWN].drop_duplicates()
    if unknown.empty:
        return nodes
    faults = "\n".join(
        f"{labels_file.name}, line {line}: {matcher.explain(label, hierarchy_file.name)}"
        for line, label in unknown.head(_MOST_EXPLAINED).items()
    ) + and_more(len(unknown) - _MOST_EXPLAINED + 1, "unknown label")
    if not skip_unknown:
        raise InputError(
            f"{faults}\nCorrect such labels, or add them to {hierarchy_file.name}. "
            "`everylabel fit --skip-unknown` leaves their images out."
        )
    log.warning("%s\nImages left out for an unknown label: %d.", faults, (nodes == UNKNOWN).sum())
    return nodes


def _report_notation(matcher: LabelMatcher, labels: pd.Series, path: Path) -> None:
    read = [label for label in labels.unique() if not matcher.named(label)]
    if read:
        meanings = (
            f'"{label}" as {matcher.tree.nodes[matcher.candidates(label)[0]]}' for label in read[:_MOST_EXPLAINED]
        )
        log.info("%s: read %s.%s", path.name, ", ".join(meanings), and_more(len(read) - _MOST_EXPLAINED + 1, "label"))


def _report_subspecies(tree: Hierarchy, meanings: dict[str, int], path: Path, hierarchy_file: Path) -> None:
    """Warns where labels tell a subspecies from its species, as dogs from wolves, and the hierarchy does not."""
    labelled, merged, alone = set(meanings.values()), [], []
    for label, node in meanings.items():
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
                f"warning: {path.name}: {fault.format(*pairs[0])}, so a model cannot tell the two apart. If it should, "
                f"list both under their genus in {hierarchy_file.name}, with the columns child and parent."
                + and_more(len(pairs), "such label")
            )
