"""Turns a checklist with a column per rank into relations."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from everylabel.common.errors import InputError, and_more
from everylabel.common.spreadsheet import BLANKS, fold, name_key
from everylabel.hierarchy.names import determined_part, without_qualifier

RANKS = (
    *("domain", "superkingdom", "kingdom", "subkingdom", "phylum"),
    *("division", "subphylum", "superclass", "class", "subclass", "infraclass", "superorder", "order", "suborder"),
    *("infraorder", "parvorder", "superfamily", "family", "subfamily", "tribe", "subtribe", "genus", "subgenus"),
    *("species", "subspecies", "variety"),
)
_CATEGORIES = ("supercategory", "category", "subcategory")
_STANDS_IN_FOR = {
    "specificepithet": "species",
    "epithet": "species",
    "scientificname": "species",
    "latinname": "species",
    "infraspecificepithet": "subspecies",
}
_LATIN_COLUMNS = ("scientificname", "latinname")
_NUMBERED = re.compile(r"(?:level|rank|l)(\d+)")
_NO_NAME = BLANKS | {"incertae sedis", "unranked", "not assigned"}


@dataclass
class _Node:
    """What the rows so far have said about a name."""

    name: str
    rank: int
    line: int
    parents: dict[str, int]  # by key, with the line that first said so


def column_key(column: str) -> str:
    return re.sub(r"[\W_]", "", column)


def rank_columns(header: Iterable[str]) -> dict[str, str]:
    """Each rank's column, from the top rank down, whatever their order in the file. Empty unless there are several."""
    columns = {column_key(column): column for column in header}
    for other, rank in (_STANDS_IN_FOR | {f"{rank}name": rank for rank in RANKS}).items():
        if other in columns:
            columns.setdefault(rank, columns[other])
    numbered = sorted((int(match[1]), key) for key in columns if (match := _NUMBERED.fullmatch(key)))
    # Beside biological ranks, a "category" is more likely the Red List's.
    schemes = [RANKS, [key for _, key in numbered], (*_CATEGORIES, *RANKS)]
    found = ({rank: columns[rank] for rank in scheme if rank in columns} for scheme in schemes)
    return next((ranks for ranks in found if len(ranks) > 1), {})


def read_ranks(sheet: pd.DataFrame, path: Path) -> tuple[list[tuple[str, str]], list[str], str]:
    """(child, parent) pairs in which a top node's parent is empty, the node that each row is about, and a note."""
    columns = rank_columns(sheet.columns)
    table = pd.DataFrame({rank: sheet[column].map(_name) for rank, column in columns.items()}, dtype=object)
    table = table.loc[:, (table != "").any()]
    if "order" in table and table.order.str.isdigit().all() and table.order.is_unique:
        table = table.drop(columns="order")  # it numbers the rows
    note = f"{path.name} has the ranks {', '.join(table.columns)}."
    if _is_outline(table):
        note += f" It names each {table.columns[0]} once, so blanks that start a row repeat the row above."
        table = _filled_down(table)
    if "species" in table:
        table = _with_whole_species_names(table, is_latin=column_key(columns["species"]) in _LATIN_COLUMNS)
        note += _note_on_lone_epithets(table)
    nodes, subjects = _collect(table, path)
    return _relations(nodes, path), subjects, note


def _name(cell: str) -> str:
    return "" if fold(cell) in _NO_NAME else " ".join(cell.split())


def _is_outline(table: pd.DataFrame) -> bool:
    """Whether higher ranks are written only where they change, as merged cells leave them in a CSV file."""
    if table.empty:
        return False
    top = table.iloc[:, 0]
    return bool(top.iloc[0]) and top[top != ""].is_unique and (top == "").mean() >= 0.5


def _filled_down(table: pd.DataFrame) -> pd.DataFrame:
    rows, above = table.to_numpy().tolist(), [""] * table.shape[1]
    for row in filter(any, rows):
        first = next(position for position, cell in enumerate(row) if cell)
        row[:first] = above[:first]
        above = row
    return pd.DataFrame(rows, index=table.index, columns=table.columns, dtype=object)


def _with_whole_species_names(table: pd.DataFrame, *, is_latin: bool) -> pd.DataFrame:
    """Epithets become binomials, so that two genera may share one, and a binomial supplies a missing genus."""
    table = table.copy()
    if "genus" not in table:
        table.insert(list(table).index("subgenus" if "subgenus" in table else "species"), "genus", "")
    if is_latin:  # such a column also names the rows about a genus or a family
        keys = table.map(name_key)
        table["species"] = table.species.mask(
            keys.loc[:, :"species"].iloc[:, :-1].eq(keys.species, axis=0).any(axis=1), ""
        )
    first_words = table.species.map(lambda name: name.partition(" ")[0] if " " in name else "")
    is_genus = first_words.isin(set(table.genus)) | is_latin
    table["genus"] = table.genus.mask((table.genus == "") & is_genus, first_words)

    table["genus"] = table.genus.groupby(table.genus.map(name_key)).transform("first")  # one spelling for each

    # A column of common names may be in lower case too, but few of those are single words.
    named = [(genus, name) for genus, name in zip(table.genus, table.species, strict=True) if genus and name]
    latin = sum(genus[0].isupper() and (" " not in name or _without(genus, name) != name) for genus, name in named)
    if 2 * latin > len(named):
        above = table.genus
        for rank in [rank for rank in ("species", "subspecies", "variety") if rank in table]:
            table[rank] = [_joined(*pair) for pair in zip(above, table[rank], strict=True)]
            above = table[rank].where(table[rank] != "", above)
    return table


def _note_on_lone_epithets(table: pd.DataFrame) -> str:
    """A bare "canus" among binomials may lack its genus, or be a class like "empty"."""
    if not any(name.startswith(f"{genus} ") for genus, name in zip(table.genus, table.species, strict=True)):
        return ""
    lone = table.species[(table.genus == "") & table.species.map(lambda name: name.isalpha() and name.islower())]
    if lone.empty:
        return ""
    return (
        f' Line {lone.index[0]}: "{lone.iloc[0]}" has no genus, so it is taken for a whole name. '
        f"If it is an epithet, fill in its genus.{and_more(len(lone), 'such name')}"
    )


def _without(upper: str, name: str) -> str:
    """The epithet of "Larus fuscus" or "L. fuscus" under Larus."""
    upper = without_qualifier(upper)
    for prefix in (f"{upper} ", f"{upper}_", f"{upper[0]}. "):
        if name.casefold().startswith(prefix.casefold()):
            return name[len(prefix) :]
    return name


def _joined(upper: str, name: str) -> str:
    if not (upper and name) or determined_part(name) is not None:
        return name
    epithet = _without(upper, name)
    return f"{without_qualifier(upper)} {epithet}" if epithet[:1].islower() else name


def _collect(table: pd.DataFrame, path: Path) -> tuple[dict[str, _Node], list[str]]:
    nodes: dict[str, _Node] = {}
    subjects, ranks, namesakes = [], list(table.columns), {}
    for line, *cells in table.itertuples():
        above, seen = "", {""}
        for rank, cell in enumerate(cells):
            key = name_key(cell)
            if key and key == above and ranks[rank] == "species":
                namesakes[key] = line
            # A name that is repeated to the right, or "Larus sp." under Larus, says nothing new.
            if key in ("", above) or determined_part(cell) in seen:
                continue
            node = nodes.setdefault(key, _Node(cell, rank, line, {}))
            if node.rank != rank:
                places = f'in the column "{ranks[rank]}" here, and in "{ranks[node.rank]}" on line {node.line}'
                raise _two_places(path, line, cell, places, ranks[rank])
            if above:
                node.parents.setdefault(above, line)
            above = key
            seen |= {key, without_qualifier(key)}
        subjects.append(nodes[above].name if above else "")
    # Anhinga may stand for both the genus and its only species, but not for one of several.
    for key in (parent for node in nodes.values() for parent in node.parents if parent in namesakes):
        places = f"both a species and the {ranks[nodes[key].rank]} of other species"
        raise _two_places(path, namesakes[key], nodes[key].name, places, "species")
    return nodes, subjects


def _relations(nodes: dict[str, _Node], path: Path) -> list[tuple[str, str]]:
    """Each name goes under the lowest parent that any row gives it. Rows with blanks name that one's ancestors."""
    parent_of = {key: max(node.parents, key=lambda key: nodes[key].rank, default="") for key, node in nodes.items()}
    for key, node in sorted(nodes.items(), key=lambda item: item[1].rank):
        ancestors = [parent_of[key]]
        while ancestors[-1]:
            ancestors.append(parent_of[ancestors[-1]])
        for other in (parent for parent in node.parents if parent not in ancestors):
            (first, one), (line, another) = sorted((node.parents[p], nodes[p].name) for p in (ancestors[0], other))
            places = f'under "{another}" here, and under "{one}" on line {first}'
            raise _two_places(path, line, node.name, places, another)
    return [(node.name, nodes[parent_of[key]].name if parent_of[key] else "") for key, node in nodes.items()]


def _two_places(path: Path, line: int, name: str, places: str, qualifier: str) -> InputError:
    return InputError(
        f'{path.name}, line {line}: "{name}" is {places}. If two things share the name, rename one, as in '
        f'"{name} ({qualifier})", here and in the labels. If not, correct the row.'
    )
