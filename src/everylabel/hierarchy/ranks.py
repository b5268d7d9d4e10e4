"""Turns a checklist with a column per rank into lineages."""

import re
from collections.abc import Iterable
from functools import cache

import pandas as pd

from everylabel.common.cells import first_column
from everylabel.common.messages import InputError, and_more, log
from everylabel.common.spreadsheet import column_key, name_key
from everylabel.hierarchy.checklists import LATIN_COLUMNS, PARENT_IDS, Entry, complete_entries
from everylabel.hierarchy.lineages import GENUS, RANK, RANK_NAMES, RANK_ORDER, SPECIES, Lineage, Merged, merge_lineages
from everylabel.hierarchy.names import determined_part, is_placeholder, without_qualifier

# A column with one of the other names is seldom a rank.
RANKS = tuple(rank for rank in RANK_ORDER if rank not in ("section", "subsection", "complex", "hybrid", "form"))
_CATEGORIES = ("supercategory", "category", "subcategory")
_STANDS_IN_FOR = {
    **dict.fromkeys(("specificepithet", "epithet", *LATIN_COLUMNS), "species"),
    **{
        spelling.format(rank): rank
        for rank in RANKS
        for spelling in ("{}name", "{}sciname", "{}scientific", "taxon{}name")
    },
    "infraspecificepithet": "subspecies",
    "order1": "order",
}
_NUMBERED = re.compile(r"(?:level|rank|l)(\d+)")


def rank_columns(header: Iterable[str]) -> dict[str, str]:
    """Each rank's column, from the top rank down, whatever their order in the file. Empty unless there are several."""
    columns = {column_key(column): column for column in header}
    for other, rank in _STANDS_IN_FOR.items():
        if other in columns:
            columns.setdefault(rank, columns[other])
    numbered = sorted((int(match[1]), key) for key in columns if (match := _NUMBERED.fullmatch(key)))
    # Beside biological ranks, a "category" is more likely the Red List's.
    schemes = [RANKS, [key for _, key in numbered], (*_CATEGORIES, *RANKS), ("supercategory", "name")]
    found = ({rank: columns[rank] for rank in scheme if rank in columns} for scheme in schemes)
    return next((ranks for ranks in found if len(ranks) > 1), {})


def is_checklist(header: Iterable[str]) -> bool:
    keys = set(map(column_key, header))
    return bool(rank_columns(header) or keys & set(LATIN_COLUMNS) or ("name" in keys and keys & set(PARENT_IDS)))


def read_ranks(sheet: pd.DataFrame) -> Merged:
    """The tree, in which each row ends at the node that it is about."""
    columns = rank_columns(sheet.columns)
    if "category" in columns and set(sheet[columns["category"]].str.lower()) & {"species"}:
        columns = {}  # eBird's kinds of rows
    table, latin = _cells_by_rank(sheet, columns), first_column(sheet, LATIN_COLUMNS)

    species_column = column_key(columns.get("species", ""))
    if species_column in LATIN_COLUMNS:
        table = table.drop(columns="species", errors="ignore")
    names, is_latin = [""] * len(sheet), False
    if "species" in table:
        table, is_latin = _with_whole_species_names(table)
        _report_lone_epithets(table)
        names = table.species.tolist() if is_latin else names
    if any(latin) and set(columns) <= set(RANKS) and species_column in (*LATIN_COLUMNS, "specificepithet", ""):
        names, is_latin = [_name(whole) or joined for whole, joined in zip(latin, names, strict=True)], True
    elif "species" not in table and "name" not in table:
        plain = list(map(_name, first_column(sheet, ("name",))))
        is_latin = "genus" in table and any(map(str.startswith, plain, table.genus + " "))
        names = plain if is_latin or any(first_column(sheet, PARENT_IDS)) else names

    numbers = [RANK.get(rank, position - table.shape[1]) for position, rank in enumerate(table)]
    entries = [
        Entry(line, {number: cell for number, cell in zip(numbers, cells, strict=True) if cell}, name)
        for (line, *cells), name in zip(table.itertuples(), names, strict=True)
    ]
    complete_entries(entries, sheet, is_latin=is_latin)
    rank_names = RANK_NAMES | dict(zip(numbers, map(_rank_name, table), strict=True))
    return merge_lineages(_lineages(entries, str(sheet.index.name)), rank_names)


def _cells_by_rank(sheet: pd.DataFrame, columns: dict[str, str]) -> pd.DataFrame:
    """A column for each rank that is in use, without placeholders, and with the gaps of an outline filled."""
    clean = cache(_name)
    table = pd.DataFrame(
        {rank: sheet[column].map(clean) for rank, column in columns.items()}, sheet.index, dtype=object
    )
    table = table.loc[:, (table != "").any()]
    if "order" in table and table.order.str.isdigit().all() and table.order.is_unique:
        table = table.drop(columns="order")  # it numbers the rows
    if table.empty:
        return table
    log.info("%s has the ranks %s.", sheet.index.name, ", ".join(map(_rank_name, table)))
    # In an outline, higher ranks are written only where they change, as merged cells leave them in a CSV file.
    top = table.iloc[:, 0]
    if not (top.iloc[0] and top[top != ""].is_unique and (top == "").mean() >= 0.5):
        return table
    log.info("It names each %s once, so blanks that start a row repeat the row above.", _rank_name(str(top.name)))
    has_begun = (table != "").cummax(axis=1)
    filled_down = table.where(has_begun)[has_begun.any(axis=1)].ffill()
    return filled_down.reindex(table.index, fill_value="")  # a row without any name stays so


def _name(cell: str) -> str:
    return "" if is_placeholder(cell) else " ".join(cell.split())


def _rank_name(key: str) -> str:
    return f"level {match[1]}" if (match := _NUMBERED.fullmatch(key)) else key


def _with_whole_species_names(table: pd.DataFrame) -> tuple[pd.DataFrame, bool]:
    """Epithets become binomials, so that two genera may share one, and a binomial supplies a missing genus.

    Also says whether the names are scientific ones.
    """
    table = table.copy()
    if "genus" not in table:
        table.insert(list(table).index("subgenus" if "subgenus" in table else "species"), "genus", "")
    first_words = table.species.map(lambda name: name.partition(" ")[0] if " " in name else "")
    table["genus"] = table.genus.mask((table.genus == "") & first_words.isin(set(table.genus)), first_words)
    table["genus"] = table.genus.groupby(table.genus.map(name_key)).transform("first")  # one spelling for each

    # A column of common names may be in lower case too, but few of those are single words.
    named = [(genus, name) for genus, name in zip(table.genus, table.species, strict=True) if genus and name]
    latin = sum(genus[0].isupper() and (" " not in name or _without(genus, name) != name) for genus, name in named)
    if 2 * latin <= len(named):
        return table, False
    above = table.genus
    for rank in [rank for rank in ("species", "subspecies", "variety") if rank in table]:
        table[rank] = [_joined(*pair) for pair in zip(above, table[rank], strict=True)]
        above = table[rank].where(table[rank] != "", above)
    return table, 2 * sum(" " in name for name in table.species) > len(named)


def _report_lone_epithets(table: pd.DataFrame) -> None:
    """A bare "canus" among binomials may lack its genus, or be a class like "empty"."""
    lone = table.species[(table.genus == "") & table.species.map(lambda name: name.isalpha() and name.islower())]
    if len(lone) and any(map(str.startswith, table.species, table.genus + " ")):
        note = 'Line %d: "%s" has no genus, so it is taken for a whole name. If it is an epithet, fill in its genus.%s'
        log.info(note, lone.index[0], lone.iloc[0], and_more(len(lone), "such name"))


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


def _lineages(entries: list[Entry], file_name: str) -> list[Lineage]:
    plain = [_without_repeats(entry.lineage()) for entry in entries]
    taxa = [lineage for entry, lineage in zip(entries, plain, strict=True) if entry.is_taxon]
    paths = {lineage[: depth + 1] for lineage in taxa for depth in range(len(lineage))}
    path_to = {(path[-1][0], name_key(path[-1][1])): path for path in sorted(paths)}
    inner = {(rank, name_key(name)) for path in paths for rank, name in path[-2:-1]}
    lineages = []
    for entry, lineage in zip(entries, plain, strict=True):
        if not entry.is_taxon:
            known = (path_to.get((rank, name_key(name))) for rank, name in reversed(lineage))
            lineage = lineage if lineage in paths else next(filter(None, known), ())
        elif lineage and (lineage[-1][0], name_key(lineage[-1][1])) in inner:
            lineage += _namesake_leaf(entry, *lineage[-1], file_name)
        lineages.append(lineage)
    return lineages


def _without_repeats(lineage: Lineage) -> Lineage:
    """A name that is repeated to the right, or "Larus sp." under Larus, says nothing new."""
    kept, seen, above = [], {""}, ""
    for rank, name in lineage:
        key = name_key(name)
        if key != above and determined_part(name) not in seen:
            kept.append((rank, name))
            above = key
            seen |= {key, without_qualifier(key)}
    return tuple(kept)


def _namesake_leaf(entry: Entry, rank: float, name: str, file_name: str) -> Lineage:
    """The member that a row names like its group, which has others. Above a genus, such a row is only filled up."""
    repeats = [(lower, cell) for lower, cell in entry.lineage() if lower > rank and name_key(cell) == name_key(name)]
    if repeats and rank == GENUS and repeats[-1][0] == SPECIES:
        raise InputError(
            f'{file_name}, line {entry.line}: "{name}" is both a species and the genus of other species. If two things '
            f'share the name, rename one, as in "{name} (species)", here and in the labels. If not, empty that cell.'
        )
    is_latin = rank >= 0 and name.isalpha() and name.istitle()
    return () if is_latin else tuple(repeats[:1])
