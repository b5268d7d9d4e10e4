"""The one way from a tool's name for a class to its lineage, and from that to a node of the user's list."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property

from everylabel.common.spreadsheet import name_key
from everylabel.exchange.labels import NO_RANK, TOP
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.conventions import BLANK
from everylabel.hierarchy.labels import LabelMatcher
from everylabel.hierarchy.lineages import GENUS, RANK, SPECIES, SUBSPECIES, Lineage, unranked
from everylabel.hierarchy.names import (
    BELOW_GENUS,
    determined_part,
    is_animal,
    is_placeholder,
    parse_scientific,
    part_of_genus,
    split_at_doubt,
    with_usual_hybrid_signs,
)

# The few classes that camera-trap tools share, under the names that each gives them.
HUMAN = ("human", "homo sapiens", "person", "people", "humans")
VEHICLE = ("vehicle", "vehicles")
ANIMAL = ("animal", "animals", "animalia")
_SYNONYMS = (BLANK, HUMAN, VEHICLE, ANIMAL, ("aves", "bird", "birds"), ("mammalia", "mammal", "mammals"))

FIVE_RANKS = ("class", "order", "family", "genus", "species")  # those of Wildlife Insights, SpeciesNet and AddaxAI
NO_RESULT = "no cv result"


def taxon(higher: Mapping[str, str], name: str = "", rank: str = "") -> Lineage:
    """From names by rank, and a scientific name, which brings its own genus."""
    steps: dict[float, str] = {
        RANK[key]: cell for key, cell in higher.items() if key in RANK and not is_placeholder(cell)
    }
    if is_placeholder(name):
        return tuple(sorted(steps.items()))
    name = _sure_part(with_usual_hybrid_signs(" ".join(name.split())))
    if rank in BELOW_GENUS and (part := part_of_genus(name)):
        return tuple(sorted(({GENUS: part.genus} | steps | {RANK[rank]: part.whole_name}).items()))
    first, _, rest = name.partition(" ")
    words = parse_scientific(name)[0] or ([first] if determined_part(name) == first.lower() else [])
    if len(words) == 1 and (not rest or determined_part(name) or rank):
        given = next((level for level, cell in steps.items() if cell == first), NO_RANK)
        if rank in RANK or GENUS not in steps:  # otherwise it is the genus, or an unknown part of that
            steps[min(RANK.get(rank, given), SPECIES)] = first
    elif len(words) > 1:
        steps.setdefault(GENUS, first)
        steps.setdefault(SPECIES, " ".join(words[:2]))
        if len(words) > 2 and max(steps) == SPECIES:
            steps[SUBSPECIES] = " ".join(words)
    elif name not in steps.values():  # a hybrid, a morphospecies or a common name
        steps[SPECIES] = name
        if " × " in name and _has_one_genus(name):
            steps.setdefault(GENUS, first)
    return tuple(sorted(steps.items()))


def _sure_part(name: str) -> str:
    """Larus for "Larus cf. fuscus", "Larus fuscus agg." and "Larus fuscus/canus": doubt makes a label coarser."""
    before, after = split_at_doubt(name) or (name.partition("/")[0] if _has_one_genus(name) else name, "")
    words = parse_scientific(before if before else after)[0]
    if before == name or not words:
        return name
    return " ".join(words if before and after else words[:-1]) or name


def _has_one_genus(name: str) -> bool:
    return len(set(re.findall(r"[A-Z][a-z]+", name))) == 1


@cache
def by_five_ranks(common_name: str, *names: str) -> Lineage:
    """From a name for each of `FIVE_RANKS`, in any case. Without any, the common name is a class such as vehicle."""
    *higher, epithet = ("" if name.lower() == NO_RESULT or is_placeholder(name) else name for name in names)
    higher, kind = [name[:1].upper() + name[1:] for name in higher], common_name.lower()
    species = f"{higher[-1]} {epithet.removeprefix(f'{higher[-1]} ')}" if higher[-1] and epithet else ""
    if (steps := taxon(dict(zip(FIVE_RANKS, higher, strict=False)), species)) or kind == "animal":
        return ((TOP, "animal"), *steps)
    return () if kind == NO_RESULT or is_placeholder(kind) else ((TOP, kind),)


def by_name_alone(name: str, above: Sequence[str] = ()) -> Lineage:
    """For a camera-trap model's class, which is an animal unless it is blank, a person or a vehicle."""
    if is_placeholder(name):
        return ()
    if name.lower() in (*BLANK, *HUMAN, *VEHICLE, "animal"):
        return ((TOP, name),)
    steps = ((depth + 0.5, step) for depth, step in enumerate((*above, name)))  # whole numbers would be taken for ranks
    return ((TOP, "animal"), *steps)


def by_path(*names: str) -> Lineage:
    """For a class that people have named themselves, after those above it. "unknown" is none."""
    return unranked([name for name in dict.fromkeys(map(str.strip, names)) if not is_placeholder(name)])


def kind_of(lineage: Iterable[str]) -> str:
    """What a detector would call a class with these names above it: blank, person, vehicle or animal."""
    names, kinds = set(map(str.lower, lineage)), {"blank": BLANK, "person": HUMAN, "vehicle": VEHICLE}
    return next((kind for kind, usual in kinds.items() if names & set(usual)), "animal")


class TaxonMatcher:
    """Finds a tool's classes on the user's list."""

    def __init__(self, tree: Hierarchy):
        self.tree, self._names = tree, LabelMatcher(tree, epithets=False)
        self.nearest = cache(self._nearest)

    def find(
        self, name: str, lineage: Sequence[str], *, is_genus: bool = False, by_notation: bool = False
    ) -> int | None:
        """The one node that is this taxon. `by_notation` also takes the species for a subspecies, and the like."""
        usual = next((names for names in _SYNONYMS if name.lower() in names), ())
        named = next(filter(None, map(self._named, (name, *usual))), [])
        nodes = [
            node
            for node in named or (self._names.candidates(name) if by_notation else [])
            if self._shares_kingdom(node, lineage) and not (is_genus and self._is_species_called(node, name))
        ]
        return nodes[0] if len(nodes) == 1 else None

    def _nearest(self, lineage: Lineage, common_name: str) -> tuple[str, bool]:
        """The node, and whether it is the class itself rather than the lowest listed taxon above it.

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

    def _named(self, name: str) -> list[int]:
        return self._names.named(name) or self._without_spaces.get(name_key(name), [])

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
