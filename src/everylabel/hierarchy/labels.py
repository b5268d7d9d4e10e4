"""The one way from a name to a node: for the labels that people type, and the taxa that tools name."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, reduce

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.common.messages import suggest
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
    is_epithet,
    is_placeholder,
    parse_scientific,
    part_of_genus,
    split_at_doubt,
    with_usual_hybrid_signs,
    without_accents,
    without_brackets,
    without_qualifier,
)

UNKNOWN = -1
_MOST_EXPLAINED = 5
_SYNONYMS = (BLANK, HUMAN, VEHICLE, ANIMAL, ("aves", "bird", "birds"), ("mammalia", "mammal", "mammals"))
Lookup = Callable[[str], list[int]]
_EITHER = re.compile(r"\s*[/|]\s*| (?:or|OR|×) ")
_SHORTENED_SPECIES = re.compile(r"(\w+\.? [a-z]\.) [a-z]+")  # Larus f. graellsii
_LONGEST = 300  # characters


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


def read_notation(label: str, tree: Hierarchy, named: Lookup) -> list[int]:
    """The nodes that a label may mean, given a way to look up plain names. Doubt makes a label coarser."""

    def read(text: str) -> list[int]:
        return named(text) or read_notation(text, tree, named)

    if len(label) > _LONGEST:
        return []
    if ">" in label:
        return _end_of_path([step.strip() for step in label.split(">")], tree, read)
    label = with_usual_hybrid_signs(_with_hidden_hybrid_sign(label, named))
    if len(options := _EITHER.split(label)) > 1 and (node := _either(options, tree, read)):
        return node
    if parts := split_at_doubt(label):
        return _doubted(*parts, tree, read, named)
    if (part := part_of_genus(label)) and not is_epithet(part.rest.partition(" ")[0]):
        spellings = part.whole_name, f"{part.genus} ({part.name})", f"{part.genus} subg. {part.name}"
        listed = next(filter(None, map(named, spellings)), [])
        return listed or _end_of_path([part.genus, part.name], tree, named) or named(part.genus)
    if match := _SHORTENED_SPECIES.fullmatch(label):
        return named(match[1])
    return _scientific(label, named)


def _with_hidden_hybrid_sign(label: str, named: Lookup) -> str:
    """An x before a vowel may start an epithet, as in xanthus. It is a sign if the rest is a species of the genus."""
    genus = label.partition(" ")[0]
    return re.sub(r" x([a-z]+)", lambda word: f" × {word[1]}" if named(f"{genus} {word[1]}") else word[0], label)


def _doubted(before: str, after: str, tree: Hierarchy, read: Lookup, named: Lookup) -> list[int]:
    """The parent of what is in doubt. If the hierarchy lacks that, the part of the name that is sure."""
    nodes, sure = read(f"{before} {after}".strip()), named(before) if after else []
    if len(nodes) != 1 or nodes == sure:
        return nodes or sure
    return [_common_ancestor(tree, tree.parents[[nodes[0]]].indices.tolist() or [0])]


def _end_of_path(steps: list[str], tree: Hierarchy, read: Lookup) -> list[int]:
    """Steps that the hierarchy lacks are passed over, except the last. Those that it has must lie above that."""
    while (
        len(steps) > 1 and (is_placeholder(steps[-1]) or steps[-1] in ("sp.", "spp.")) and read(steps[-1]) in ([], [0])
    ):
        steps.pop()
    ends = read(steps[-1]) or (read(" ".join(steps[-2:])) if len(steps) > 1 else [])
    for places in filter(None, map(read, steps[:-1])):
        ends = [end for end in ends if tree.covers(places, [end] * len(places)).any()]
    return ends


def _either(options: list[str], tree: Hierarchy, read: Lookup) -> list[int]:
    """An option may leave out the words that it shares: "Larus fuscus/canus", "Herring/Common Gull"."""
    words, rest = parse_scientific(options[0])
    first, last, nodes = words if is_authorship(rest) else options[0].split(), options[-1].split(), []
    for option in options:
        spellings = [
            *(" ".join([*first[:count], option]) for count in range(len(first) - 1, 0, -1) if option[:1].islower()),
            *(" ".join([option, *last[start:]]) for start in range(1, len(last)) if option != options[-1]),
        ]
        found = (read(spelling) for spelling in (*spellings, option) if option)
        if (node := next((own[0] for own in found if len(own) == 1), None)) is None:
            return []
        nodes.append(node)
    return [_common_ancestor(tree, nodes)]


def _common_ancestor(tree: Hierarchy, nodes: list[int]) -> int:
    return reduce(lambda one, another: int(tree.lowest_common_ancestor(one, another)[0]), nodes)


def _scientific(label: str, named: Lookup) -> list[int]:
    """Looks a name up without its author, and then without the subspecies that the hierarchy lacks."""
    words, rest = parse_scientific(label[:1].upper() + label[1:].replace("_", " "))
    words = [without_accents(word).removeprefix("×") for word in words]
    if len(words) < 2:
        is_cultivar = rest.startswith(("'", "‘", "cv. "))
        return named(words[0]) if words and (not rest or is_authorship(rest) or is_cultivar) else []
    # "Red fox squirrel" and "Red fox Badger" have the same shape, but no genus in the hierarchy and no Latin.
    is_latin = bool(named(words[0]) or is_authorship(rest) or has_latin_ending(words[-1]))
    if (not is_latin and (len(words) > 2 or without_brackets(rest))) or (rest and named(rest)):
        return []
    return next(filter(None, (named(" ".join(words[:count])) for count in range(len(words), 1, -1))), [])
