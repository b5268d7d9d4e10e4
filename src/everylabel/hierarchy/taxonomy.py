"""Reads a taxonomy that someone keeps in a spreadsheet: as `child, parent`, or with a column per rank."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from everylabel.common.errors import InputError
from everylabel.common.log import log
from everylabel.common.spreadsheet import BLANKS, name_key, read_sheet
from everylabel.hierarchy.graph import ADDED_ROOT
from everylabel.hierarchy.names import determined_part
from everylabel.hierarchy.ranks import column_key, rank_columns, read_ranks

_OTHER_NAMES = ("commonname", "englishname", "vernacularname", "scientificname", "latinname", "synonym", "synonyms")
_RANK_HEADER = ", nor one with a column per rank (such as family, genus, species; or level 1, level 2)"


@dataclass(frozen=True)
class Taxonomy:
    edges: list[tuple[str, str]]  # child, parent
    other_names: list[tuple[str, str]]  # a common name or synonym, and its node
    note: str  # how the file was understood, where there was a choice


def read_taxonomy(path: Path) -> Taxonomy:
    sheet = read_sheet(
        path, ["child", "parent"], also_accept=lambda header: bool(rank_columns(header)), alternative=_RANK_HEADER
    )
    if sheet.empty:
        raise InputError(f"{path.name} has no rows below its header.")
    has_pairs = {"child", "parent"} <= set(sheet)
    pairs, subjects, note = (*_read_pairs(sheet, path), "") if has_pairs else read_ranks(sheet, path)
    edges = list(dict.fromkeys((child, parent) for child, parent in pairs if parent))
    linked = {node for edge in edges for node in edge}
    edges += [(top, ADDED_ROOT) for top in dict.fromkeys(child for child, _ in pairs) if top not in linked]
    other_names = [
        (name.strip(), node)
        for column in sheet
        if column_key(column) in _OTHER_NAMES
        for cell, node in zip(sheet[column], subjects, strict=True)
        for name in cell.split(";")
        if node and name_key(name) not in BLANKS
    ]
    return Taxonomy(edges, other_names, note)


def read_edges(path: Path) -> list[tuple[str, str]]:
    """The (child, parent) pairs."""
    taxonomy = read_taxonomy(path)
    if taxonomy.note:
        log.info("%s", taxonomy.note)
    return taxonomy.edges


def _read_pairs(sheet: pd.DataFrame, path: Path) -> tuple[list[tuple[str, str]], list[str]]:
    """Pairs in which a top node's parent is empty, and the node that each row is about."""
    if len(nameless := sheet.index[sheet.child == ""]):
        raise InputError(f"{path.name}, line {nameless[0]}: the child is empty. Fill it in, or remove the row.")
    pairs = list(zip(sheet.child, _spelled_as_children(sheet.child.tolist(), sheet.parent.tolist()), strict=True))

    # Some exports make the top node its own parent.
    placed = {child for child, parent in pairs if parent not in ("", child)}
    for line, (child, parent) in zip(sheet.index, pairs, strict=True):
        if child == parent and child in placed:
            raise InputError(
                f'{path.name}, line {line}: "{child}" is its own parent, which makes a cycle. Remove the row or, if '
                f'two things share the name, rename one, as in "{child} (species)", here and in the labels.'
            )

    # A row for "Larus sp." adds no class beside Larus.
    inner = {name_key(parent): parent for _, parent in pairs if parent}
    kept = []
    for child, parent in pairs:
        genus = None if name_key(child) in inner else determined_part(child)
        subject = child if genus is None else inner.get(genus or name_key(parent), child)
        says_more = subject != parent and (subject == child or subject not in placed)
        kept.append((subject, parent if says_more else ""))
    return kept, [subject for subject, _ in kept]


def _spelled_as_children(children: list[str], parents: list[str]) -> list[str]:
    """A parent typed as "larus" or 12.0 is the child "Larus" or 12, not another top node."""
    spellings = defaultdict(set)
    for child in children:
        spellings[name_key(child)].add(child)
    pairs, tops, spelled = set(zip(children, parents, strict=True)), dict[str, str](), {}
    for parent in dict.fromkeys(parents):
        key = name_key(parent)
        alike = [child for child in spellings[key] if (child, parent) not in pairs]  # gorilla may lie under Gorilla
        if parent in spellings[key]:
            spelled[parent] = parent
        elif key in BLANKS or key == "none":
            spelled[parent] = ""
        else:
            spelled[parent] = alike[0] if len(alike) == 1 else tops.setdefault(key, parent)
    return [spelled[parent] for parent in parents]
