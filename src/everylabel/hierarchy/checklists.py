"""What a published checklist says beside its columns of ranks: scientific names, synonyms, parents by id."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import pandas as pd

from everylabel.common.cells import first_column
from everylabel.common.messages import InputError, and_more, log
from everylabel.common.spreadsheet import fold, name_key
from everylabel.hierarchy.lineages import GENUS, RANK, SPECIES, SUBSPECIES, Lineage, by_rank
from everylabel.hierarchy.names import (
    BELOW_GENUS,
    determined_part,
    has_one_genus,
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


@dataclass(eq=False)
class Entry:
    """A row of a checklist."""

    line: int
    cells: dict[float, str]  # its lineage, by rank
    name: str  # as written in the column that names the row
    rank: str = ""  # where a column states it
    parent: "Entry | None" = None
    has_children: bool = False
    is_taxon: bool = True  # otherwise only another name, for the lowest of its cells that is one

    def lineage(self) -> Lineage:
        return tuple(sorted(self.cells.items()))

    def above(self, rank: float) -> dict[float, str]:
        return {upper: name for upper, name in self.cells.items() if upper < rank}


def complete_entries(entries: list[Entry], sheet: pd.DataFrame, *, is_latin: bool) -> None:
    """Puts each entry's own name into its cells, and marks those that are no taxa."""
    file_name, ids, ranks = str(sheet.index.name), _keys(sheet, _IDS), first_column(sheet, ("taxonrank", "rank"))
    by_id = {key: entry for key, entry in zip(ids, entries, strict=True) if key}
    by_name = {entry.name: entry for entry in entries if entry.name}
    links = zip(entries, ranks, _keys(sheet, PARENT_IDS), first_column(sheet, ("parentnameusage",)), strict=True)
    for entry, rank, key, name in links:
        entry.rank = fold(rank)
        if (parent := by_id.get(key) or by_name.get(name)) and parent is not entry:
            entry.parent, parent.has_children = parent, True
    accepted = _synonyms(entries, sheet, by_id, by_name)
    if is_latin:
        for entry, author in zip(entries, first_column(sheet, ("scientificnameauthorship",)), strict=True):
            entry.name = entry.name.removesuffix(f" {author}")
        _place_names(entries, first_column(sheet, ("category",)).map(fold))
    _follow_parents(entries, file_name, is_latin=is_latin)
    for entry, taxon in accepted:
        entry.cells = taxon.cells
    if is_latin:
        _settle_sole_subspecies(entries, file_name, is_published=any(ids) or any(ranks))


def _keys(sheet: pd.DataFrame, columns: tuple[str, ...]) -> list[str]:
    return [cell and name_key(cell) for cell in first_column(sheet, columns)]


def _synonyms(
    entries: list[Entry], sheet: pd.DataFrame, by_id: dict[str, Entry], by_name: dict[str, Entry]
) -> list[tuple[Entry, Entry]]:
    """Each synonym with its accepted entry. One that only spells out its accepted name is renamed."""
    pairs, orphans = [], []
    columns = _keys(sheet, _IDS), _keys(sheet, _ACCEPTED_IDS), first_column(sheet, _ACCEPTED_NAMES)
    statuses = first_column(sheet, ("taxonomicstatus", "taxonstatus", "status"))
    for entry, status, own, key, name in zip(entries, statuses, *columns, strict=True):
        if not (key not in ("", own) or name not in ("", entry.name) or _NOT_ACCEPTED.search(status.lower())):
            continue
        if (taxon := by_id.get(key) or by_name.get(name)) and taxon is not entry:
            entry.is_taxon = False
            pairs.append((entry, taxon))
        elif name:
            entry.name, entry.cells = name, entry.above(GENUS)
        else:
            entry.is_taxon, entry.cells = False, entry.above(GENUS)
            orphans.append(entry)
    if orphans:
        fault = '%s, line %d: "%s" is a synonym of a name that the file lacks, so it counts as a coarse label.%s'
        log.warning(fault, sheet.index.name, orphans[0].line, orphans[0].name, and_more(len(orphans), "such synonym"))
    return pairs


def _place_names(entries: list[Entry], categories: pd.Series) -> None:
    parsed = [parse_scientific(entry.name) for entry in entries]
    spellings = defaultdict(set)
    for entry, (words, _) in zip(entries, parsed, strict=True):
        spellings[" ".join(words)].add(entry.name)
    known = {name: rank for entry in entries for rank, name in entry.cells.items() if rank < SPECIES}
    known = {words[0]: GENUS for words, _ in parsed if len(words) > 1} | known
    with_column, parts_of_genera = set(known.values()), _place_parts_of_genera(entries)
    for entry, (words, rest), category in zip(entries, parsed, categories, strict=True):
        if not entry.name or not entry.is_taxon or entry in parts_of_genera:
            continue
        if category in _WITHIN_SPECIES | _ACROSS_SPECIES or _UNCERTAIN.search(entry.name):
            _place_uncertain(entry, category)
        elif len(words) > 1:
            above = entry.above(SPECIES)
            entry.cells = (entry.cells if len(words) == 2 else {}) | by_rank(words) | above
            if rest and not is_authorship(rest) and len(spellings[" ".join(words)]) > 1 and not entry.rank:
                entry.cells[RANK["form"]] = entry.name  # such as "(juvenile)"
        elif words and (not rest or is_authorship(rest) or RANK.get(entry.rank, SPECIES) < SPECIES):
            key = name_key(words[0])
            own = next((level for level, name in entry.cells.items() if name_key(without_qualifier(name)) == key), None)
            # A taxon with children but no rank, such as Biota, is no species.
            unranked = max(entry.cells, default=-1) + _UNRANKED_STEP if entry.has_children else SPECIES
            level = RANK.get(entry.rank, known.get(words[0], unranked) if own is None else own)
            entry.cells = entry.above(level) | {level: entry.cells[level] if level == own else words[0]}
            # No species can be known to lie in a subfamily that has no column.
            entry.is_taxon = level in with_column or level >= SPECIES or entry.has_children
        else:
            first, _, others = entry.name.partition(" ")
            if others[:1].islower() and known.get(first, GENUS) == GENUS:
                entry.cells.setdefault(GENUS, first)
            entry.cells[SPECIES] = entry.name


def _place_parts_of_genera(entries: list[Entry]) -> set[Entry]:
    """Places the rows of subgenera and sections, and gives them. Species that name such a row go under it."""
    own_rows, members, placed = [], defaultdict(list), set()
    for entry in entries:
        part, cell = part_of_genus(entry.name), entry.cells.get(RANK["subgenus"], "")
        if part and entry.rank in (*BELOW_GENUS, "") and not part.has_epithet:
            own_rows.append((entry, part))
        elif part := part or part_of_genus(cell):
            members[part.genus, part.name].append(entry)
        elif cell:
            members[entry.cells.get(GENUS, entry.name.partition(" ")[0]), cell].append(entry)
    for entry, part in own_rows:
        species = members[part.genus, part.name]
        has_members = bool(species) or entry.has_children
        if entry.is_taxon and (entry.rank or has_members):  # otherwise the brackets may hold an author
            level = RANK[entry.rank or part.rank]
            entry.cells = {GENUS: part.genus} | entry.above(level) | {level: part.whole_name}
            entry.is_taxon = has_members  # as a leaf, it would stand beside its own species
            for member in species:
                member.cells[level] = part.whole_name
            placed.add(entry)
    return placed


def _place_uncertain(entry: Entry, category: str) -> None:
    """A row for "A/B", a hybrid or a "sp." means a taxon above; one for a group within a species means that."""
    text = without_brackets(entry.name)
    first, second, *_ = (*text.split(), "", "")
    cells = {rank: name for rank, name in entry.cells.items() if rank <= GENUS}
    if named := [rank for rank, name in cells.items() if name_key(name) == determined_part(text)]:
        cells = {rank: name for rank, name in cells.items() if rank <= named[0]}
    elif has_one_genus(text):
        cells.setdefault(GENUS, first)
    else:
        cells.pop(GENUS, None)
    is_within = is_epithet(second) and (category in _WITHIN_SPECIES or not re.search(" or | x |/[A-Z]", text))
    entry.cells = cells | ({SPECIES: f"{first} {second}"} if is_within and category not in _ACROSS_SPECIES else {})
    entry.is_taxon = SPECIES in entry.cells and "[un" not in entry.name  # undescribed, unrecognized


def _follow_parents(entries: list[Entry], file_name: str, *, is_latin: bool) -> None:
    """An entry whose parent is in the file lies under that one, whatever its columns say."""
    try:
        top_down = list(TopologicalSorter({own: [own.parent] if own.parent else [] for own in entries}).static_order())
    except CycleError as cycle:
        raise InputError(f"{file_name}, line {cycle.args[1][0].line}: this taxon is among its own ancestors.") from None
    for entry in top_down:
        if entry.name and not is_latin:
            entry.cells[RANK.get(entry.rank, max(entry.cells, default=-1) + _UNRANKED_STEP)] = entry.name
        if entry.parent and (above := entry.parent.cells) and entry.cells and entry.is_taxon:
            own = max(entry.cells)
            level = max(own, max(above) + _UNRANKED_STEP)
            entry.cells = entry.above(min(own, *above)) | above | {level: entry.cells[own]}


def _settle_sole_subspecies(entries: list[Entry], file_name: str, *, is_published: bool) -> None:
    """A subspecies that is the only child of a listed species would take all its images.

    Someone who types both the wolf and the dog wants two classes, so the species' row becomes a leaf of its own. A
    published list has a row for every taxon, whether or not anybody tells it apart, so there the two become one.
    """
    taxa = [entry for entry in entries if entry.is_taxon and SPECIES in entry.cells]
    listed = {entry.cells[SPECIES] for entry in taxa if max(entry.cells) == SPECIES}
    below = Counter(species for species, _ in {(entry.cells[SPECIES], entry.cells[max(entry.cells)]) for entry in taxa})
    folded = []
    for entry in (entry for entry in taxa if entry.cells[SPECIES] in listed and below[entry.cells[SPECIES]] == 2):
        if is_published and max(entry.cells) > SPECIES:
            entry.cells = entry.above(SPECIES) | {SPECIES: entry.cells[SPECIES]}
            folded.append(entry)
        elif not is_published and max(entry.cells) == SPECIES:
            entry.cells[SUBSPECIES] = entry.cells[SPECIES]
    if folded:
        first, fault = folded[0], '%s, line %d: "%s" is the only subspecies listed, so it counts as "%s".%s'
        log.warning(fault, file_name, first.line, first.name, first.cells[SPECIES], and_more(len(folded), "such row"))
