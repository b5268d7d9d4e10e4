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
_EITHER = re.compile(r"\s*[/|]\s*| (?:or|OR|×) ")
_SHORTENED_SPECIES = re.compile(r"(\w+\.? [a-z]\.) [a-z]+")  # Larus f. graellsii
_LONGEST = 300  # characters


def is_blank(tree: Hierarchy, nodes: Indices) -> NDArray[np.bool_]:
    """Per node, whether its name or a synonym says that a frame shows no animal."""
    by_synonym = {node for name, node in tree.other_names if name_key(name) in BLANK}
    return np.array([name_key(tree.nodes[node]) in BLANK or tree.nodes[node] in by_synonym for node in nodes], bool)


class LabelMatcher:
    """Reads labels as they are noted in the field: a name, a path, either of two, a doubt, an author, a subspecies."""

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
        """The nodes that a label may mean. Doubt makes a label coarser."""
        if name_key(label) in BLANKS or name_key(label) in UNIDENTIFIED:
            return self.named(label) or [0]
        return self._read(label)

    def named(self, name: str) -> list[int]:
        """The nodes with this name: the exact id, the id spelled loosely, another name, or a shortened one."""
        if name in self.exact:
            return [self.exact[name]]
        keys = filter(None, (name_key(name), determined_part(name)))  # "Larus sp." names Larus
        return next((table[key] for key in keys for table in self._tables if key in table), [])

    def explain(self, label: str, where: str) -> str:
        """Why a label is unknown, and what to write instead."""
        if nodes := self.candidates(label):
            options = " or ".join(f'"{self.tree.nodes[node]}"' for node in nodes[:_MOST_EXPLAINED])
            return f'"{label}" names {len(nodes)} places in {where}. Write {options}.'
        names = [*self.tree.nodes, *sorted(name for name, _ in self.other_names)]
        return f'"{label}" is not in {where}.{suggest(determined_part(label) or label, names)}'

    @cached_property
    def _tables(self) -> list[dict[str, list[int]]]:
        return [_by_key(self.exact.items()), _by_key(self.other_names), _by_key(self._derived_names())]

    @cached_property
    def _epithets(self) -> dict[str, list[int]]:
        return _by_key((epithets, node) for node, _, epithets in self._binomials())

    def _binomials(self) -> Iterator[tuple[int, str, str]]:
        """The nodes whose names start with a listed genus, with that genus and the rest."""
        plain_names = set(map(without_qualifier, self.tree.nodes))
        for node, name in enumerate(self.tree.nodes):
            genus, _, epithets = name.partition(" ")
            if genus in plain_names and epithets[:1].islower():
                yield node, genus, epithets

    def _derived_names(self) -> Iterator[tuple[str, int]]:
        for name, node in (*self.exact.items(), *self.other_names):
            words, author = parse_scientific(name)
            plain = without_accents(" ".join(words)).replace("×", "")
            if name.endswith(OTHER) or not words or (len(words) == 1 and author and not is_authorship(author)):
                continue
            yield from ((shorter, node) for shorter in (" ".join(words), plain) if shorter != name)
            if len(words) == 3 and words[1] != words[2] and has_latin_ending(words[2]):
                yield f"{words[0]} {words[2]}", node  # some rank the subspecies as a species: Canis familiaris
        for node, genus, epithets in self._binomials():
            species, _, subspecies = epithets.partition(" ")
            yield f"{genus[0]}. {epithets}", node  # L. fuscus
            yield f"{genus} {species[0]}. {subspecies}", node  # Larus f. graellsii
            yield f"{genus[0]}. {species[0]}. {subspecies}", node
        for node, name in enumerate(self.tree.nodes):
            if self.tree.ranks[node] in BELOW_GENUS and (part := part_of_genus(name)):
                yield part.name, node
            elif not name.endswith(OTHER):
                yield without_qualifier(name), node
            if len(parents := self.tree.parents_of(node)) == 1:  # a binomial, where the taxonomy holds only the epithet
                yield f"{self.tree.nodes[parents[0]]} {without_qualifier(name)}", node

    def _plain(self, name: str) -> list[int]:
        """Looks up a name or an epithet. With a capital it is a genus, and Oryx is no Tragelaphus oryx."""
        may_be_epithet = self.reads_epithets and name[:1].islower()
        return self.named(name) or (self._epithets.get(name_key(name), []) if may_be_epithet else [])

    def _read(self, label: str) -> list[int]:
        if (nodes := self._plain(label)) or len(label) > _LONGEST:
            return nodes
        if ">" in label:
            return self._end_of_path([step.strip() for step in label.split(">")], self._read)
        label = with_usual_hybrid_signs(self._with_hidden_hybrid_sign(label))
        if len(options := _EITHER.split(label)) > 1 and (node := self._either(options)):
            return node
        if parts := split_at_doubt(label):
            return self._doubted(*parts)
        if (part := part_of_genus(label)) and not part.has_epithet:
            spellings = part.whole_name, f"{part.genus} ({part.name})", f"{part.genus} subg. {part.name}"
            listed = next(filter(None, map(self._plain, spellings)), [])
            return listed or self._end_of_path([part.genus, part.name], self._plain) or self._plain(part.genus)
        if match := _SHORTENED_SPECIES.fullmatch(label):
            return self._plain(match[1])
        return self._scientific(label)

    def _with_hidden_hybrid_sign(self, label: str) -> str:
        """An x before a vowel may start an epithet, as in xanthus. It marks a hybrid if the rest is a listed one."""
        genus = label.partition(" ")[0]
        return re.sub(r" x([a-z]+)", lambda x: f" × {x[1]}" if self._plain(f"{genus} {x[1]}") else x[0], label)

    def _doubted(self, before: str, after: str) -> list[int]:
        """The parent of what is in doubt. If the hierarchy lacks that, the part of the name that is sure."""
        nodes, sure = self._read(f"{before} {after}".strip()), self._plain(before) if after else []
        if len(nodes) != 1 or nodes == sure:
            return nodes or sure
        return [self.common_ancestor(self.tree.parents_of(nodes[0]))]

    def _end_of_path(self, steps: list[str], read: Callable[[str], list[int]]) -> list[int]:
        """Steps that the hierarchy lacks are passed over, except the last. Those that it has must lie above that."""
        *above, last = steps
        while above and (is_placeholder(last) or last in ("sp.", "spp.")) and read(last) in ([], [0]):
            last = above.pop()
        ends = read(last) or (read(f"{above[-1]} {last}") if above else [])
        for places in filter(None, map(read, above)):
            ends = [end for end in ends if self.tree.covers(places, [end] * len(places)).any()]
        return ends

    def _either(self, options: list[str]) -> list[int]:
        """An option may leave out the words that it shares: "Larus fuscus/canus", "Herring/Common Gull"."""
        words, rest = parse_scientific(options[0])
        first, last, nodes = words if is_authorship(rest) else options[0].split(), options[-1].split(), []
        for option in options:
            spellings = [
                *(" ".join([*first[:end], option]) for end in range(len(first) - 1, 0, -1) if option[:1].islower()),
                *(" ".join([option, *last[start:]]) for start in range(1, len(last)) if option != options[-1]),
            ]
            found = (self._read(spelling) for spelling in (*spellings, option) if option)
            if (node := next((own[0] for own in found if len(own) == 1), None)) is None:
                return []
            nodes.append(node)
        return [self.common_ancestor(nodes)]

    def common_ancestor(self, nodes: list[int]) -> int:
        """The lowest node that is, or lies above, all of these. The root if there are none."""
        return reduce(lambda one, another: int(self.tree.lowest_common_ancestor(one, another)[0]), nodes or [0])

    def _scientific(self, label: str) -> list[int]:
        """Looks a name up without its author, and then without the subspecies that the hierarchy lacks."""
        words, rest = parse_scientific(label[:1].upper() + label[1:].replace("_", " "))
        words = [without_accents(word).removeprefix("×") for word in words]
        if len(words) < 2:
            is_cultivar = rest.startswith(("'", "‘", "cv. "))
            return self._plain(words[0]) if words and (not rest or is_authorship(rest) or is_cultivar) else []
        # "Red fox squirrel" and "Red fox Badger" have the same shape, but no genus in the hierarchy and no Latin.
        is_latin = bool(self._plain(words[0]) or is_authorship(rest) or has_latin_ending(words[-1]))
        if (not is_latin and (len(words) > 2 or without_brackets(rest))) or (rest and self._plain(rest)):
            return []
        return next(filter(None, (self._plain(" ".join(words[:count])) for count in range(len(words), 1, -1))), [])


def _by_key(names: Iterable[tuple[str, int]]) -> dict[str, list[int]]:
    nodes = defaultdict(set)
    for name, node in names:
        nodes[name_key(name)].add(node)
    return {key: sorted(own) for key, own in nodes.items()}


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
