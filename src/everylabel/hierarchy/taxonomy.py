"""Reads a taxonomy as someone keeps or publishes it: `child, parent`, a checklist, a list of names, or JSON.

How a file was understood goes to the log, and so does what may be a mistake in it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from everylabel.common.cells import first_column, refuse
from everylabel.common.messages import InputError, and_more, log
from everylabel.common.spreadsheet import BLANKS, column_key, name_key, read_column, read_sheet
from everylabel.hierarchy.checklists import LATIN_COLUMNS
from everylabel.hierarchy.conventions import ADDED_ROOT, MAX_NODES, kind_of
from everylabel.hierarchy.lineages import Merged, merge_lineages, unranked
from everylabel.hierarchy.names import determined_part
from everylabel.hierarchy.ranks import is_checklist, rank_columns, read_ranks

_OTHER_NAMES = (
    *("commonname", "englishname", "vernacularname", "primarycomname", "comname", "speciescode", "synonym", "synonyms"),
    *LATIN_COLUMNS,
)
_OTHER_LAYOUTS = (
    ", nor one with a column per rank (such as family, genus, species; or level 1, level 2), "
    "and it is no single column of names"
)
_SHORTEST_MISSPELT = 5  # letters; shorter names differ by one all the time

# In a list of names.
_WORDS_FOR_CLASSES = r"species|tax(on|a)|class(es)?|labels?|categor(y|ies)|names?"
_HEADER = re.compile(
    rf"((common|english|vernacular|latin|scientific|target|my) )?({_WORDS_FOR_CLASSES})( ?(names?|list))?"
    r"|child|genus|family|arten|art|espèces?|especies?|soort(en)?"
)
_TITLE = re.compile(r"#.*|.*:|.*\b(check ?)?list\b.*|sep=.?|```.*")
# Columns that may stand beside the names. Any other might say what lies under what, and must not be passed over.
_BESIDE = re.compile(
    r"id|no|nr|number|n|count|(species)?code|notes?|comments?|remarks?|description|synonyms?"
    r"|(common|english|vernacular)name"
)
_BULLET = re.compile(r"^([-*•]|\d+[.)]) +")
_HEADER_WITHIN = 5  # lines that are not empty

# In JSON.
_NAME_KEYS = ("name", "labelname", "label", "value", "title", "text", "id")
_CHILDREN_KEYS = ("children", "subcategory", "subcategories", "childs", "items")
_WRAPPERS = ("categories", "results", "taxa", "items")

Pairs = list[tuple[str, str]]


class Taxonomy(NamedTuple):
    edges: Pairs  # child, parent
    ranks: dict[str, str]
    other_names: Pairs  # a common name or synonym, and its node


def read_taxonomy(path: Path, parsed: Any) -> Taxonomy:
    """Reads a table in any layout. For a JSON file, `parsed` is its value."""
    if path.suffix.lower() == ".json":
        return _from_json(parsed, path)
    try:
        sheet = read_sheet(
            path, ["child", "parent"], also_accept=_has_layout, alternative=_OTHER_LAYOUTS, max_rows=MAX_NODES
        )
    except InputError:
        if (lines := read_column(path, max_rows=MAX_NODES)) is None:
            raise
        return _from_list(lines, path)
    return _from_columns(sheet, path)


def from_frame(sheet: pd.DataFrame, name: Path) -> Taxonomy:
    """The taxonomy in a table of any layout that is in memory."""
    if _has_layout(list(sheet)):
        return _from_columns(sheet, name)
    if len(sheet.columns) != 1:
        raise InputError(f"{name} has no header with the columns child, parent{_OTHER_LAYOUTS}.")
    return _from_list(sheet.iloc[:, 0].tolist(), name)


def states_a_tree(header: Iterable[str]) -> bool:
    """Whether a table with these columns says what lies under what."""
    return {"child", "parent"} <= set(header) or is_checklist(header)


def column_of_names(header: Iterable[str]) -> str:
    """The column that lists the classes, if the others hold only notes and other names for them."""
    columns = list(filter(None, header))
    others = [column for column in columns if not _BESIDE.fullmatch(column_key(column))]
    is_list = len(columns) > 1 and len(others) == 1 and _HEADER.fullmatch(name_key(others[0]))
    return others[0] if is_list else ""


def _has_layout(header: list[str]) -> bool:
    return states_a_tree(header) or bool(column_of_names(header))


def _from_columns(sheet: pd.DataFrame, path: Path) -> Taxonomy:
    if sheet.empty:
        raise InputError(f"{path.name} has no rows below its header.")
    if not states_a_tree(list(sheet)):
        sheet = sheet.rename(columns={column_of_names(list(sheet)): "child"}).assign(parent="")
    if {"child", "parent"} <= set(sheet):
        pairs = _read_pairs(sheet)
        nodes, stated = [node for node, _ in pairs], first_column(sheet, ("rank",))
        ranks = {node: rank.lower() for node, rank in zip(nodes, stated, strict=True) if rank}
        return Taxonomy(_edges(pairs, path), ranks, _other_names(sheet, nodes, "child"))
    merged = read_ranks(sheet)
    # A row with only the common name "empty" or "human" is a class at the top, and no other name for the root.
    for row, name in enumerate(first_column(sheet, _OTHER_NAMES)):
        if not merged.ends[row] and kind_of(name) != "animal":
            merged.ends[row] = name
            merged.parents.setdefault(name, "")
    return _from_merged(merged, path, _other_names(sheet, merged.ends, rank_columns(sheet).get("species", "")))


def _other_names(sheet: pd.DataFrame, nodes: list[str], spelled: str) -> Pairs:
    """The other names in each row, with the row's node. The column `spelled` has the row's own name as it was typed."""
    other_names = (
        (name, node or ADDED_ROOT)
        for column in sheet
        if column_key(column) in _OTHER_NAMES or column == spelled
        for cell, node in zip(sheet[column].tolist(), nodes, strict=True)
        if cell != node and (column != spelled or (len(cell.split()) > 1 and node))
        for name in map(str.strip, [cell] if column_key(column) in LATIN_COLUMNS else cell.split(";"))
        if name.lower() not in BLANKS
    )
    return list(dict.fromkeys(other_names))


def _from_merged(merged: Merged, path: Path, other_names: Pairs) -> Taxonomy:
    for warning in merged.warnings:
        log.warning("%s: %s", path.name, warning)
    edges = _edges(list(merged.parents.items()), path)
    return Taxonomy(edges, merged.rank_names, list(dict.fromkeys(other_names + merged.numbered)))


def _edges(pairs: Pairs, path: Path) -> Pairs:
    """The edges for pairs in which a top node's parent is empty."""
    edges = list(dict.fromkeys((child, parent) for child, parent in pairs if parent))
    linked = {node for edge in edges for node in edge}
    edges += [(top, ADDED_ROOT) for top in dict.fromkeys(child for child, _ in pairs) if top not in linked]
    _report_stray_roots(edges, path)
    return edges


def _report_stray_roots(edges: Pairs, path: Path) -> None:
    """Warns of top nodes that differ from another node only in punctuation, or from another group in one letter."""
    children, parents = {child for child, _ in edges}, dict.fromkeys(parent for _, parent in edges)
    tops = [parent for parent in parents if parent not in children and parent != ADDED_ROOT]
    if len(tops) < 2:
        return

    def likenesses(name: str) -> list[str]:
        letters = re.sub(r"[\W_]", "", name.casefold())
        may_be_misspelt = name in parents and letters.isalpha() and len(letters) >= _SHORTEST_MISSPELT
        return [letters, *(letters[:cut] + letters[cut + 1 :] for cut in range(len(letters)) if may_be_misspelt)]

    top_like = {likeness: top for top in tops for likeness in likenesses(top) if likeness}
    nodes = dict.fromkeys(node for edge in edges for node in edge)
    strays = {top: node for node in nodes for top in map(top_like.get, likenesses(node)) if top and top != node}
    if strays:
        fault = '%s: "%s" has no parent, so it is a second root. If it is meant to be "%s", spell them alike.%s'
        log.warning(fault, path.name, *next(iter(strays.items())), and_more(len(strays), "such root"))


def _read_pairs(sheet: pd.DataFrame) -> Pairs:
    """For each row, the node that it is about and its parent, which is empty for a top node."""
    refuse(sheet[sheet.child == ""], "the child is empty. Fill it in, or remove the row.")
    pairs = list(zip(sheet.child, _spelled_as_children(sheet.child.tolist(), sheet.parent.tolist()), strict=True))

    # Some exports make the top node its own parent.
    placed = {child for child, parent in pairs if parent not in ("", child)}
    has_children = {parent for child, parent in pairs if parent not in ("", child)}
    other_tops = has_children - placed - {child for child, parent in pairs if child == parent}
    inner_nodes = placed | (has_children if other_tops else set())
    refuse(
        sheet.child[[child == parent and child in inner_nodes for child, parent in pairs]],
        '"{0}" is its own parent, which makes a cycle. Remove the row or, if two things share the name, rename one, '
        'as in "{0} (species)", here and in the labels.',
    )

    # A row for "Larus sp." adds no class beside Larus.
    inner = {name_key(parent): parent for _, parent in pairs if parent}
    kept = []
    for child, parent in pairs:
        genus = None if name_key(child) in inner else determined_part(child)
        subject = child if genus is None else inner.get(genus or name_key(parent), child)
        says_more = subject != parent and (subject == child or subject not in placed)
        kept.append((subject, parent if says_more else ""))
    return kept


def _spelled_as_children(children: list[str], parents: list[str]) -> list[str]:
    """A parent typed as "larus" or 12.0 is the child "Larus" or 12, not another top node."""
    spellings = defaultdict(set)
    for child in children:
        spellings[name_key(child)].add(child)
    pairs, tops = set(zip(children, parents, strict=True)), dict[str, str]()

    def spelled(parent: str) -> str:
        key = name_key(parent)
        if parent in spellings[key]:
            return parent
        if key in BLANKS or key == "none":
            return ""
        alike = [child for child in spellings[key] if (child, parent) not in pairs]  # gorilla may lie under Gorilla
        return alike[0] if len(alike) == 1 else tops.setdefault(key, parent)

    return list(map(spelled, parents))


def _from_list(lines: list[str], path: Path) -> Taxonomy:
    start, by_key = _first_name(lines), dict[str, str]()
    for line in lines[start:]:
        name = _BULLET.sub("", " ".join(line.split()))
        if name.lower() not in BLANKS and not name.startswith("# "):
            by_key.setdefault(name_key(name), name)
    names, heading = list(by_key.values()), list(filter(None, lines[:start]))
    if len(names) < 2:
        raise InputError(f"{path.name} lists fewer than two classes. Give each name a line of its own.")
    below = f' below the heading "{heading[-1]}"' if heading else ""
    log.info(f'{path.name} is a list of {len(names):,} classes{below}, from "{names[0]}" to "{names[-1]}".')
    return Taxonomy([(name, ADDED_ROOT) for name in names], {}, [])


def _first_name(lines: list[str]) -> int:
    """Where a list's names start. A header is a word such as "species". Above it, or in its place, may be a title."""
    filled = [number for number, line in enumerate(lines) if line]
    start = 0
    for number, following in pairwise(filled[: _HEADER_WITHIN + 1]):
        key = name_key(lines[number])
        if _HEADER.fullmatch(key):
            return following
        # Where empty lines also divide the names, the first of them marks no title.
        stands_apart = following > number + 1 and all(lines[following:])
        heads_a_header = " " in key and re.fullmatch(_WORDS_FOR_CLASSES, name_key(lines[following]))
        if not (_TITLE.fullmatch(key) or (stands_apart and " " in key) or heads_a_header):
            break
        start = following
    return start


def is_tree(value: Any) -> bool:
    """Whether some JSON has one of the layouts that are read."""
    return _rows_or_paths(value) is not None


def _from_json(value: Any, path: Path) -> Taxonomy:
    found = _rows_or_paths(value)
    if found is None:
        raise InputError(
            f'{path.name} holds no tree of a known layout. Give nested objects with a "name" and "children", or '
            "records with a field per rank, or save it as a CSV file with the columns child and parent."
        )
    if isinstance(found, pd.DataFrame):
        return _from_columns(found.rename_axis(path.name), path)
    return _from_merged(merge_lineages(list(map(unranked, found)), {}), path, [])


def _rows_or_paths(value: Any) -> pd.DataFrame | list[tuple[str, ...]] | None:
    """Flat records as a sheet, or else the path to each node of a nested tree. None if the JSON holds neither."""
    rows = value.get(_key(value, _WRAPPERS)) if isinstance(value, dict) and not _key(value, _NAME_KEYS) else value
    if rows and isinstance(rows, list) and all(isinstance(row, dict) and not _key(row, _CHILDREN_KEYS) for row in rows):
        cells = [{key.lower(): str(cell).strip() for key, cell in row.items() if cell is not None} for row in rows]
        sheet = pd.DataFrame(cells, pd.RangeIndex(1, len(rows) + 1), dtype=object).fillna("")
        if "child" not in sheet and "parent" in sheet:
            has_ids = "id" in sheet and sheet.parent.isin(set(sheet.id)).any() and "name" in sheet
            sheet = sheet.rename(columns={"parent": "parent_id"} if has_ids else {"name": "child"})
        return sheet if states_a_tree(list(sheet)) else None
    try:
        paths = list(_nested_paths(value))
    except (RecursionError, ValueError):
        return None
    return paths if paths and all(map(all, paths)) else None


def _nested_paths(value: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The path to each node, from objects with a name and children, or from names mapped to what lies under them.

    Anything else is a ValueError.
    """
    if isinstance(value, list):
        for item in value:
            yield from _nested_paths(item, above)
    elif not isinstance(value, dict):
        yield (*above, str(value).strip())
    elif (name := _key(value, _NAME_KEYS)) and not isinstance(value[name], dict | list):
        yield (path := (*above, str(value[name]).strip()))
        yield from _nested_paths(value.get(_key(value, _CHILDREN_KEYS)) or [], path)
    elif not above and (wrapper := _key(value, (*_CHILDREN_KEYS, *_WRAPPERS))):
        yield from _nested_paths(value[wrapper])
    else:
        for name, below in value.items():
            if not isinstance(below, dict | list | None):
                raise ValueError(name)
            yield (path := (*above, name.strip()))
            yield from _nested_paths(below or [], path)


def _key(value: dict[str, Any], wanted: tuple[str, ...]) -> str:
    keys = {key.lower(): key for key in value}
    return next((keys[key] for key in wanted if key in keys), "")
