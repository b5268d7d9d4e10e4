"""Labels as they are noted in the field: a path, either of two, a doubt, an author, a subspecies."""

import re
from collections.abc import Callable
from functools import reduce

from everylabel.hierarchy.graph import Hierarchy
from everylabel.hierarchy.names import (
    has_latin_ending,
    is_authorship,
    is_epithet,
    is_placeholder,
    parse_scientific,
    part_of_genus,
    split_at_doubt,
    with_usual_hybrid_signs,
    without_accents,
    without_brackets,
)

Lookup = Callable[[str], list[int]]

_EITHER = re.compile(r"\s*[/|]\s*| (?:or|OR|×) ")
_SHORTENED_SPECIES = re.compile(r"(\w+\.? [a-z]\.) [a-z]+")  # Larus f. graellsii
_LONGEST = 300  # characters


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
