"""Turns a tool's name for a class into its lineage, which `TaxonMatcher` can find on the user's list."""

from collections.abc import Mapping, Sequence
from functools import cache

from everylabel.hierarchy.conventions import BLANK, HUMAN, VEHICLE
from everylabel.hierarchy.lineages import GENUS, NO_RANK, RANK, SPECIES, TOP, Lineage, by_rank, unranked
from everylabel.hierarchy.names import (
    BELOW_GENUS,
    determined_part,
    has_one_genus,
    is_placeholder,
    parse_scientific,
    part_of_genus,
    split_at_doubt,
    with_usual_hybrid_signs,
)

FIVE_RANKS = ("class", "order", "family", "genus", "species")  # those of Wildlife Insights, SpeciesNet and AddaxAI
NO_RESULT = "no cv result"


def taxon(higher: Mapping[str, str], name: str = "", rank: str = "") -> Lineage:
    """The lineage of a taxon, from names by rank and a scientific name, which brings its own genus."""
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
        steps = by_rank(words if max(steps, default=0) <= SPECIES else words[:2]) | steps
    elif name not in steps.values():  # a hybrid, a morphospecies or a common name
        steps[SPECIES] = name
        if " × " in name and has_one_genus(name):
            steps.setdefault(GENUS, first)
    return tuple(sorted(steps.items()))


def _sure_part(name: str) -> str:
    """Larus for "Larus cf. fuscus", "Larus fuscus agg." and "Larus fuscus/canus": doubt makes a label coarser."""
    before, after = split_at_doubt(name) or (name.partition("/")[0] if has_one_genus(name) else name, "")
    words = parse_scientific(before if before else after)[0]
    if before == name or not words:
        return name
    return " ".join(words if before and after else words[:-1]) or name


@cache
def by_five_ranks(common_name: str, *names: str) -> Lineage:
    """The lineage from a name for each of `FIVE_RANKS`. Without any, the common name is a class such as vehicle."""
    *higher, epithet = ("" if name.lower() == NO_RESULT or is_placeholder(name) else name for name in names)
    higher, kind = [name[:1].upper() + name[1:] for name in higher], common_name.lower()
    species = f"{higher[-1]} {epithet.removeprefix(f'{higher[-1]} ')}" if higher[-1] and epithet else ""
    if (steps := taxon(dict(zip(FIVE_RANKS, higher, strict=False)), species)) or kind == "animal":
        return ((TOP, "animal"), *steps)
    return () if kind == NO_RESULT or is_placeholder(kind) else ((TOP, kind),)


def by_name_alone(name: str, above: Sequence[str] = ()) -> Lineage:
    """The lineage of a camera-trap model's class, which is an animal unless it is blank, a person or a vehicle."""
    if is_placeholder(name):
        return ()
    if name.lower() in (*BLANK, *HUMAN, *VEHICLE, "animal"):
        return ((TOP, name),)
    steps = ((depth + 0.5, step) for depth, step in enumerate((*above, name)))  # whole numbers would be taken for ranks
    return ((TOP, "animal"), *steps)


def by_path(*names: str) -> Lineage:
    """The lineage of a class that people have named themselves, after those above it. "unknown" is none."""
    return unranked([name for name in dict.fromkeys(map(str.strip, names)) if not is_placeholder(name)])
