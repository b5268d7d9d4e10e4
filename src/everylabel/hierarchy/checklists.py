"""What a published checklist says beside its columns of ranks: scientific names, synonyms, parents by id."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from everylabel.common.errors import InputError, and_more
from everylabel.common.spreadsheet import BLANKS, column_key, fold, name_key
from everylabel.hierarchy.lineages import GENUS, RANK, SPECIES, SUBSPECIES, Lineage
from everylabel.hierarchy.names import (
    BELOW_GENUS,
    PartOfGenus,
    determined_part,
    is_authorship,
    is_epithet,
    parse_scientific,
    part_of_genus,
    without_brackets,
    without_qualifier,
)

LATIN_COLUMNS = ("scientificname", "sciname", "latinname", "canonicalname")
PARENT_IDS = ("parentnameusageid", "parentid", "parenttaxonid", "parentkey")
_IDS = ("taxonid", "id", "key")
_ACCEPTED_IDS = ("acceptednameusageid", "acceptedid", "acceptedkey")
_ACCEPTED_NAMES = ("acceptednameusage", "acceptedscientificname", "scientificnameaccepted", "acceptedname")
_NOT_ACCEPTED = re.compile("synonym|misapplied|unaccepted|not accepted|invalid")
# The categories of eBird and Clements that are no species.
_WITHIN_SPECIES = {"issf", "form", "domestic", "intergrade", "subspecies", "group (monotypic)", "group (polytypic)"}
_ACROSS_SPECIES = {"slash", "spuh", "hybrid"}
_UNCERTAIN = re.compile(r"/| or | (cf|aff)\.? | spp?\.? \(")
_UNRANKED_STEP = 2**-10

Cells = dict[float, str]


@dataclass
class Entry:
    """A row of a checklist."""

    line: int
    cells: Cells  # its lineage, by rank
    name: str = ""  # as written in the column that names the row
    is_taxon: bool = True  # otherwise only another name, for the lowest of its cells that is one

    def lineage(self) -> Lineage:
        return tuple(sorted(self.cells.items()))


def first_column(sheet: pd.DataFrame, keys: tuple[str, ...]) -> list[str]:
    """The cells of the first of these columns that the sheet has, with blanks empty. All empty if it has none."""
    columns = {column_key(column): column for column in sheet}
    cells = next((sheet[columns[key]].tolist() for key in keys if key in columns), [""] * len(sheet))
    blanks = {cell for cell in set(cells) if cell.lower() in BLANKS}
    return ["" if cell in blanks else cell for cell in cells]


def complete_entries(entries: list[Entry], sheet: pd.DataFrame, path: Path, *, is_latin: bool) -> list[str]:
    """Puts each entry's own name into its cells, and marks those that are no taxa. Returns warnings."""
    ids, ranks = _keys(sheet, _IDS), [fold(rank) for rank in first_column(sheet, ("taxonrank", "rank"))]
    by_id = {key: entry for key, entry in zip(ids, entries, strict=True) if key}
    by_name = {entry.name: entry for entry in entries if entry.name}
    links = zip(_keys(sheet, PARENT_IDS), first_column(sheet, ("parentnameusage",)), strict=True)
    parents = [by_id.get(key) or by_name.get(name) for key, name in links]
    accepted, warnings = _synonyms(entries, sheet, ids, by_id, by_name, path)
    if is_latin:
        for entry, author in zip(entries, first_column(sheet, ("scientificnameauthorship",)), strict=True):
            entry.name = entry.name.removesuffix(f" {author}")
        _place_names(entries, ranks, [fold(cell) for cell in first_column(sheet, ("category",))], parents)
    _follow_parents(entries, ranks, parents, path, is_latin=is_latin)
    for entry, taxon in accepted:
        entry.cells = taxon.cells
    if not is_latin:
        return warnings
    is_published = any(ids) or any(ranks)
    if is_published:
        return warnings + _fold_into_species(_sole_subspecies(entries))
    _set_beside_species(_sole_subspecies(entries), entries)
    return warnings


def _keys(sheet: pd.DataFrame, columns: tuple[str, ...]) -> list[str]:
    return [cell and name_key(cell) for cell in first_column(sheet, columns)]


def _synonyms(
    entries: list[Entry],
    sheet: pd.DataFrame,
    ids: list[str],
    by_id: dict[str, Entry],
    by_name: dict[str, Entry],
    path: Path,
) -> tuple[list[tuple[Entry, Entry]], list[str]]:
    """Each synonym with its accepted entry. One that only spells out its accepted name is renamed."""
    pairs, orphans = [], []
    columns = _keys(sheet, _ACCEPTED_IDS), first_column(sheet, _ACCEPTED_NAMES)
    statuses = first_column(sheet, ("taxonomicstatus", "taxonstatus", "status"))
    for entry, own, status, key, name in zip(entries, ids, statuses, *columns, strict=True):
        if not (key not in ("", own) or name not in ("", entry.name) or _NOT_ACCEPTED.search(status.lower())):
            continue
        if (taxon := by_id.get(key) or by_name.get(name)) and taxon is not entry:
            entry.is_taxon = False
            pairs.append((entry, taxon))
        elif name:
            entry.name = name
            entry.cells = {rank: cell for rank, cell in entry.cells.items() if rank < GENUS}
        else:
            entry.is_taxon, entry.cells = False, {rank: cell for rank, cell in entry.cells.items() if rank < GENUS}
            orphans.append(entry)
    if not orphans:
        return pairs, []
    return pairs, [
        f'on line {orphans[0].line}, "{orphans[0].name}" is a synonym of a name that {path.name} lacks, so it counts '
        f"as a coarse label.{and_more(len(orphans), 'such synonym')}"
    ]


def _place_names(entries: list[Entry], ranks: list[str], categories: list[str], parents: list[Entry | None]) -> None:
    parsed = [parse_scientific(entry.name) for entry in entries]
    spellings = defaultdict(set)
    for entry, (words, _) in zip(entries, parsed, strict=True):
        spellings[" ".join(words)].add(entry.name)
    known = {name: rank for entry in entries for rank, name in entry.cells.items() if rank < SPECIES}
    known = {words[0]: GENUS for words, _ in parsed if len(words) > 1} | known
    with_column, with_children = set(known.values()), set(map(id, parents))
    parts_of_genera = _place_parts_of_genera(entries, ranks, with_children)
    for entry, (words, rest), rank, category in zip(entries, parsed, ranks, categories, strict=True):
        if not entry.name or not entry.is_taxon or id(entry) in parts_of_genera:
            continue
        if category in _WITHIN_SPECIES | _ACROSS_SPECIES or _UNCERTAIN.search(entry.name):
            _place_uncertain(entry, category)
        elif len(words) > 1:
            entry.cells.setdefault(GENUS, words[0])
            entry.cells[SPECIES] = " ".join(words[:2])
            if len(words) > 2:
                entry.cells = {level: name for level, name in entry.cells.items() if level <= SPECIES}
                entry.cells[SUBSPECIES] = " ".join(words)
            if rest and not is_authorship(rest) and len(spellings[" ".join(words)]) > 1 and not rank:
                entry.cells[RANK["form"]] = entry.name  # such as "(juvenile)"
        elif words and (not rest or is_authorship(rest) or RANK.get(rank, SPECIES) < SPECIES):
            above = {level: without_qualifier(name) for level, name in entry.cells.items()}
            own = next((level for level, name in above.items() if name_key(name) == name_key(words[0])), None)
            # A taxon with children but no rank, such as Biota, is no species.
            unranked = max(above, default=-1) + _UNRANKED_STEP if id(entry) in with_children else SPECIES
            level = RANK.get(rank, known.get(words[0], unranked) if own is None else own)
            cell = entry.cells[level] if level == own else words[0]
            entry.cells = {upper: name for upper, name in entry.cells.items() if upper < level} | {level: cell}
            # No species can be known to lie in a subfamily that has no column.
            entry.is_taxon = level in with_column or level >= SPECIES or id(entry) in with_children
        else:
            first, _, others = entry.name.partition(" ")
            if others[:1].islower() and known.get(first, GENUS) == GENUS:
                entry.cells.setdefault(GENUS, first)
            entry.cells[SPECIES] = entry.name


def _place_parts_of_genera(entries: list[Entry], ranks: list[str], with_children: set[int]) -> set[int]:
    """Places the rows of subgenera and sections, and gives their ids. Species that name such a row go under it."""
    own_rows: list[tuple[Entry, PartOfGenus, str]] = []
    members = defaultdict(list)
    for entry, rank in zip(entries, ranks, strict=True):
        part, cell = part_of_genus(entry.name), entry.cells.get(RANK["subgenus"], "")
        if part and rank in (*BELOW_GENUS, "") and not is_epithet(part.rest.partition(" ")[0]):
            own_rows.append((entry, part, rank))
        elif part := part or part_of_genus(cell):
            members[part.genus, part.name].append(entry)
        elif cell:
            members[entry.cells.get(GENUS, entry.name.partition(" ")[0]), cell].append(entry)
    placed = set()
    for entry, part, rank in own_rows:
        species = members[part.genus, part.name]
        has_members = bool(species) or id(entry) in with_children
        if entry.is_taxon and (rank or has_members):  # otherwise the brackets may hold an author
            level = RANK[rank or part.rank]
            above = {upper: name for upper, name in entry.cells.items() if upper < level}
            entry.cells = {GENUS: part.genus} | above | {level: part.whole_name}
            entry.is_taxon = has_members  # as a leaf, it would stand beside its own species
            for member in species:
                member.cells[level] = part.whole_name
            placed.add(id(entry))
    return placed


def _place_uncertain(entry: Entry, category: str) -> None:
    """A row for "A/B", a hybrid or a "sp." means a taxon above; one for a group within a species means that."""
    text = without_brackets(entry.name)
    first, second, *_ = (*text.split(), "", "")
    cells = {rank: name for rank, name in entry.cells.items() if rank <= GENUS}
    if named := [rank for rank, name in cells.items() if name_key(name) == determined_part(text)]:
        cells = {rank: name for rank, name in cells.items() if rank <= named[0]}
    elif len(set(re.findall(r"[A-Z][a-z]+", text))) == 1:
        cells.setdefault(GENUS, first)
    else:
        cells.pop(GENUS, None)
    is_within = is_epithet(second) and (category in _WITHIN_SPECIES or not re.search(" or | x |/[A-Z]", text))
    entry.cells = cells | ({SPECIES: f"{first} {second}"} if is_within and category not in _ACROSS_SPECIES else {})
    entry.is_taxon = SPECIES in entry.cells and "[un" not in entry.name  # undescribed, unrecognized


def _follow_parents(
    entries: list[Entry], ranks: list[str], parents: list[Entry | None], path: Path, *, is_latin: bool
) -> None:
    """An entry whose parent is in the file lies under that one, whatever its columns say."""
    rows = {id(entry): row for row, entry in enumerate(entries)}
    is_done = [False] * len(entries)
    for start in range(len(entries)):
        waiting: dict[int, None] = {}
        row: int | None = start
        while row is not None and not is_done[row]:
            if row in waiting:
                raise InputError(f"{path.name}, line {entries[row].line}: this taxon is among its own ancestors.")
            waiting[row] = None
            row = None if parents[row] is entries[row] else rows.get(id(parents[row]))
        for row in reversed(waiting):
            entry, parent, is_done[row] = entries[row], parents[row], True
            if entry.name and not is_latin:
                entry.cells[RANK.get(ranks[row], max(entry.cells, default=-1) + _UNRANKED_STEP)] = entry.name
            if parent and parent is not entry and parent.cells and entry.cells and entry.is_taxon:
                own, lowest = max(entry.cells), max(parent.cells)
                above = {rank: name for rank, name in entry.cells.items() if rank < min(own, min(parent.cells))}
                entry.cells = above | parent.cells | {max(own, lowest + _UNRANKED_STEP): entry.cells[own]}


def _sole_subspecies(entries: list[Entry]) -> list[Entry]:
    """The subspecies that are the only child of a listed species, and so would take all its images."""
    taxa = [entry for entry in entries if entry.is_taxon and SPECIES in entry.cells]
    listed = {entry.cells[SPECIES] for entry in taxa if max(entry.cells) == SPECIES}
    below = Counter(species for species, _ in {(entry.cells[SPECIES], entry.cells[max(entry.cells)]) for entry in taxa})
    subspecies = (entry for entry in taxa if max(entry.cells) > SPECIES)
    return [entry for entry in subspecies if entry.cells[SPECIES] in listed and below[entry.cells[SPECIES]] == 2]


def _set_beside_species(sole: list[Entry], entries: list[Entry]) -> None:
    """Someone who types both the wolf and the dog wants two classes. The species' row becomes a leaf of its own."""
    species = {entry.cells[SPECIES] for entry in sole}
    for entry in entries:
        if entry.is_taxon and entry.cells.get(SPECIES) in species and max(entry.cells) == SPECIES:
            entry.cells[SUBSPECIES] = entry.cells[SPECIES]


def _fold_into_species(sole: list[Entry]) -> list[str]:
    """A published list has a row for every taxon, whether or not anybody tells it apart."""
    for entry in sole:
        entry.cells = {rank: name for rank, name in entry.cells.items() if rank <= SPECIES}
    if not sole:
        return []
    return [
        f'on line {sole[0].line}, "{sole[0].name}" is the only subspecies listed, so it counts as '
        f'"{sole[0].cells[SPECIES]}".{and_more(len(sole), "such row")}'
    ]
