"""Merges lineages, each a path from a top node down, into one tree."""

from __future__ import annotations

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from everylabel.common.messages import and_more
from everylabel.common.spreadsheet import name_key

RANK_ORDER = (
    *("domain", "superkingdom", "kingdom", "subkingdom", "infrakingdom", "phylum", "division", "subphylum"),
    *("infraphylum", "superclass", "class", "subclass", "infraclass", "subterclass", "superorder", "order"),
    *("suborder", "infraorder", "parvorder", "zoosection", "zoosubsection", "superfamily", "epifamily", "family"),
    *("subfamily", "supertribe", "tribe", "subtribe", "genus", "genushybrid", "subgenus", "section", "subsection"),
    *("complex", "species", "hybrid", "subspecies", "variety", "form", "infrahybrid"),
)
RANK = {name: number for number, name in enumerate(RANK_ORDER)}
RANK_NAMES: dict[float, str] = dict(enumerate(RANK_ORDER))
GENUS, SPECIES, SUBSPECIES = RANK["genus"], RANK["species"], RANK["subspecies"]
TOP = -1  # the rank of classes such as "animal" and "blank"
NO_RANK = GENUS - 0.5  # that of a one-word name which comes without

# Ranks and names, by rising rank. Ranks may be skipped. Where there are none, a step's position stands in.
Lineage = tuple[tuple[float, str], ...]


@dataclass(frozen=True)
class Merged:
    parents: dict[str, str]  # empty for a top node
    ranks: dict[str, float]
    rank_names: dict[str, str]  # by node, where its rank has a name
    ends: list[str]  # the node that each lineage leads to; empty for an empty one
    warnings: list[str]
    numbered: list[tuple[str, str]]  # earlier releases numbered namesakes under namesakes: such a name, and its node


@dataclass(eq=False, slots=True)
class _Node:
    name: str
    rank: float
    parent: _Node | None
    id: str  # its name, unless others share that
    numbered_id: str = ""


def unranked(names: Sequence[str]) -> Lineage:
    return tuple(enumerate(names))


def by_rank(words: Sequence[str]) -> dict[float, str]:
    """The genus, the species and any subspecies in the words of a scientific name."""
    names: dict[float, str] = {GENUS: words[0], SPECIES: " ".join(words[:2])}
    return names | ({SUBSPECIES: " ".join(words)} if len(words) > 2 else {})


def merge_lineages(lineages: Sequence[Lineage], rank_names: Mapping[float, str]) -> Merged:
    """A name at one rank is one node, unless its parents contradict each other. Then it is a node under each."""
    uses = Counter(lineages)
    reached: dict[Lineage, _Node | None] = dict.fromkeys(uses)
    steps: dict[tuple[float, str], list[tuple[Lineage, str]]] = defaultdict(list)
    for lineage in reached:
        for rank, name in lineage:
            steps[rank, name_key(name.removesuffix("."))].append((lineage, name))
    namesakes, respelled = defaultdict[str, list[_Node]](list), []
    for (rank, key), passing in sorted(steps.items(), key=lambda item: item[0][0]):
        spellings = Counter[str]()
        for lineage, name in passing:
            spellings[unicodedata.normalize("NFC", name)] += uses[lineage]
        usual, *others = (name for name, _ in spellings.most_common())
        respelled += [f'"{name}" differs from "{usual}" only in case or format, and counts as that.' for name in others]
        homes = _lowest_parents(list(dict.fromkeys(reached[lineage] for lineage, _ in passing)))
        nodes = {home: _Node(usual, rank, home, usual) for home in homes.values()}
        namesakes[key] += nodes.values()
        for lineage, _ in passing:
            reached[lineage] = nodes[homes[reached[lineage]]]
    groups, homonyms = _name_apart(list(namesakes.values()), rank_names)
    everything = [node for nodes in namesakes.values() for node in nodes]
    return Merged(
        {node.id: node.parent.id if node.parent else "" for node in everything},
        {node.id: node.rank for node in everything},
        {node.id: rank_names[node.rank] for node in everything if node.rank in rank_names},
        [end.id if (end := reached[lineage]) else "" for lineage in lineages],
        [faults[0] + and_more(len(faults), "such name") for faults in (groups, homonyms, respelled) if faults],
        [(node.numbered_id, node.id) for node in everything if node.numbered_id not in ("", node.id)],
    )


def _lowest_parents(parents: list[_Node | None]) -> dict[_Node | None, _Node | None]:
    """A lineage that skips ranks names an ancestor of the parent that others give. It joins them, if they agree."""
    if len(parents) == 1:
        return {parents[0]: parents[0]}
    skipped_to = {above for parent in parents for above in _above(parent)}
    lowest_under = defaultdict(list)
    for parent in (parent for parent in parents if parent not in skipped_to):
        for above in _above(parent):
            lowest_under[above].append(parent)
    return {parent: lowest_under[parent][0] if len(lowest_under[parent]) == 1 else parent for parent in parents}


def _above(node: _Node | None) -> Iterator[_Node | None]:
    while node:
        node = node.parent
        yield node


def _name_by_ancestors(namesakes: list[_Node], taken: Counter[str]) -> None:
    """The conifer and the wasp Agathis montana both lie under an Agathis, so it takes their families to name them."""
    lineages = [[above.name for above in _above(node) if above] for node in namesakes]
    for height, names in enumerate(zip(*lineages, strict=False)):
        ids = [f"{node.name} ({name})" for node, name in zip(namesakes, names, strict=True)]
        if len(set(ids)) == len(ids):
            if height and not any(taken[wanted] for wanted in ids):
                taken.update(ids)
                for node, wanted in zip(namesakes, ids, strict=True):
                    node.numbered_id, node.id = node.id, wanted
            return


def _name_apart(namesakes: list[list[_Node]], rank_names: Mapping[float, str]) -> tuple[list[str], list[str]]:
    """Adds a parent or a rank in brackets to ids that are shared. Returns the warnings on groups, and on homonyms."""
    taken, groups, homonyms = Counter(nodes[0].name for nodes in namesakes), [], []

    def qualify(node: _Node, place: str) -> None:
        wanted = f"{node.name} ({place})"
        taken[wanted] += 1
        node.id = wanted if taken[wanted] == 1 else f"{wanted} {taken[wanted]}"

    for nodes in (nodes for nodes in namesakes if len(nodes) > 1):
        one, other = nodes[:2]
        # A label with the name of both a group and its member means the member.
        if len(nodes) == 2 and other.parent is one:
            qualify(one, rank_names.get(one.rank, "group"))
            groups.append(f'"{other.id}" names both a group and a class within it, so the group is called "{one.id}".')
            continue
        for node in nodes:
            qualify(node, node.parent.name if node.parent else rank_names.get(node.rank, "group"))
        _name_by_ancestors(nodes, taken)
        homonyms.append(
            f'"{one.name}" is in {len(nodes)} places, so it is a node in each: "{one.id}" and "{other.id}".'
        )
    return groups, homonyms
