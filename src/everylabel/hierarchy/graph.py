"""A rooted DAG as integer arrays in topological order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from everylabel.common.files import damage_reported, require_version, write_versioned
from everylabel.common.messages import InputError, and_more, suggest
from everylabel.common.text import read_users_json, reading_as
from everylabel.hierarchy.conventions import ADDED_ROOT, MAX_NODES

if TYPE_CHECKING:
    from everylabel.hierarchy.taxonomy import Taxonomy

MAX_LEVELS = 100
FORMAT_VERSION = 1

Indices = NDArray[np.int64]


class Hierarchy:
    """Classes and their is-a relations. Node 0 is the root, and every node comes after all its parents.

    The relations are sparse boolean matrices with a row per node, so nothing grows as nodes × nodes.
    """

    def __init__(
        self,
        nodes: Sequence[str],
        parents: Sequence[Sequence[int]],
        names: Mapping[str, str] | None = None,
        ranks: Mapping[str, str] | None = None,
        other_names: Iterable[Sequence[str]] = (),
    ):
        """Takes nodes that are already in order. `from_edges`, `flat` and `read` are the ways in."""
        self.nodes = list(nodes)
        self.names = [(names or {}).get(node, node) for node in nodes]  # for display; need not be distinct
        self._position = {node: index for index, node in enumerate(nodes)}
        self.ranks = [(ranks or {}).get(node, "") for node in nodes]  # empty where unknown
        # Common names and synonyms, each with its node.
        self.other_names = [(name, node) for name, node in other_names if node in self._position]
        starts = np.cumsum([0, *map(len, parents)])
        flat = np.array([parent for own in parents for parent in own], dtype=np.int64)
        self.parents = sparse.csr_array((np.ones(len(flat), bool), flat, starts), shape=(len(nodes), len(nodes)))
        self.children = self.parents.T.tocsr()

        self.is_leaf: NDArray[np.bool_] = np.diff(self.children.indptr) == 0
        self.leaf_nodes: Indices = np.flatnonzero(self.is_leaf)
        self.leaves = [self.nodes[node] for node in self.leaf_nodes]
        # A leaf's position in `leaves`; -1 for inner nodes.
        self.leaf_column: Indices = np.where(self.is_leaf, np.cumsum(self.is_leaf) - 1, -1)

        shortest, longest = [0] * len(nodes), [0] * len(nodes)
        for node, own in enumerate(parents[1:], start=1):
            shortest[node] = 1 + min(shortest[parent] for parent in own)
            longest[node] = 1 + max(longest[parent] for parent in own)
        self.depth: Indices = np.array(shortest)
        # Runs of nodes whose parents all lie in earlier runs. In a DAG, depth does not give such an order.
        bounds = np.searchsorted(longest, np.arange(longest[-1] + 2))
        self.levels = [slice(int(start), int(stop)) for start, stop in pairwise(bounds)]

    @classmethod
    def flat(cls, classes: Sequence[str]) -> Hierarchy:
        """The classes, in their order, as the leaves of a root."""
        root = ADDED_ROOT
        while root in classes:
            root += "'"
        return cls([root, *classes], [[], *[[0]] * len(classes)])

    @classmethod
    def from_edges(
        cls,
        edges: Iterable[tuple[str, str]],
        names: Mapping[str, str] | None = None,
        ranks: Mapping[str, str] | None = None,
        other_names: Iterable[Sequence[str]] = (),
    ) -> Hierarchy:
        """Builds the hierarchy from (child, parent) pairs in any order. Several top nodes go under an added root.

        `names` are for display and `ranks` are such as "genus", both by node. `other_names` are (synonym, node) pairs.
        """
        import networkx as nx

        seen, downward = set[str](), []
        for child, parent in edges:  # counted first, since building the graph takes ten times as long
            downward.append(edge := (str(parent), str(child)))
            seen.update(edge)
            if len(seen) > MAX_NODES:
                raise InputError(f"The hierarchy has more than {MAX_NODES:,} nodes, which is the limit.")
        graph = nx.DiGraph()
        graph.add_edges_from(downward)
        tops = [node for node, parent_count in graph.in_degree if parent_count == 0]
        if len(tops) > 1:
            graph.add_edges_from((ADDED_ROOT, top) for top in tops if top != ADDED_ROOT)
        try:
            levels = [sorted(level) for level in nx.topological_generations(graph)]
        except nx.NetworkXUnfeasible:
            cycle = [child for child, *_ in nx.find_cycle(graph.reverse(copy=False))]
            path = " is a ".join(f'"{node}"' for node in [*cycle, cycle[0]])
            raise InputError(f"The hierarchy has a cycle: {path}. Remove one of these relations.") from None
        if len(levels) > MAX_LEVELS:
            raise InputError(f"The hierarchy has {len(levels)} levels, and the limit is {MAX_LEVELS}.")
        if sum(child_count == 0 for _, child_count in graph.out_degree) < 2:
            raise InputError("The hierarchy needs at least two leaves. Are child and parent the right way round?")
        nodes = [node for level in levels for node in level]
        position = {node: index for index, node in enumerate(nodes)}
        parents = [sorted(position[parent] for parent in graph.pred[node]) for node in nodes]
        return cls(nodes, parents, names, ranks, other_names)

    @classmethod
    def read(cls, path: str | Path, *, encoding: str | None = None) -> Hierarchy:
        """Reads a spreadsheet (CSV or xlsx), another program's JSON, or the JSON that `write` makes.

        `encoding` is that of a file which is not in UTF-8, such as "cp1252".
        """
        path = Path(path)
        with reading_as(encoding):
            stored: Any = read_users_json(path) if path.suffix.lower() == ".json" else None
            if not _is_ours(stored):
                from everylabel.hierarchy.taxonomy import read_taxonomy  # jobs need only JSON, and pandas is slow

                return cls.from_taxonomy(read_taxonomy(path, stored), path)
        require_version(path, stored["version"], FORMAT_VERSION)
        optional = stored.get("names"), stored.get("ranks"), stored.get("other_names", ())
        with damage_reported(path, "Copy it again, or make it anew."):
            return cls(stored["nodes"], stored["parents"], *optional)

    @classmethod
    def from_taxonomy(cls, taxonomy: Taxonomy, path: Path) -> Hierarchy:
        """Builds the hierarchy that was read from `path`, which an error then names."""
        try:
            return cls.from_edges(taxonomy.edges, None, taxonomy.ranks, taxonomy.other_names)
        except InputError as error:
            raise InputError(f"{path.name}: {error}") from None

    def write(self, path: Path) -> None:
        """Writes the JSON that `read` takes."""
        write_versioned(path, FORMAT_VERSION, self._arguments())

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy lacks what has been cached, by which scikit-learn would think that fitting changes the tree."""
        return type(self), tuple(self._arguments().values())

    def _arguments(self) -> dict[str, Any]:
        """The arguments of the constructor, in their order."""
        return {
            "nodes": self.nodes,
            "parents": [self.parents_of(node) for node in range(len(self))],
            "names": {node: name for node, name in zip(self.nodes, self.names, strict=True) if name != node},
            "ranks": self.known_ranks(),
            "other_names": self.other_names,
        }

    def known_ranks(self) -> dict[str, str]:
        """The ranks by node, as `from_edges` takes them."""
        return {node: rank for node, rank in zip(self.nodes, self.ranks, strict=True) if rank}

    def index(self, ids: Iterable[Any]) -> Indices:
        """Node indices for string ids, or for other names that only one node has. An empty id means the root."""
        texts = [str(node) for node in ids]
        if not self._position.keys() >= set(texts):
            owners = Counter(name for name, _ in self.other_names)
            meant = {name: node for name, node in self.other_names if owners[name] == 1 and name not in self._position}
            texts = [meant.get(text, text) for text in texts]
        if unknown := list(dict.fromkeys(text for text in texts if text and text not in self._position)):
            raise InputError(
                f'"{unknown[0]}" is not in the hierarchy.{suggest(unknown[0], self.nodes)}'
                + and_more(len(unknown), "unknown label")
            )
        return np.array([self._position.get(text, 0) for text in texts], dtype=np.int64)

    def check_indices(self, labels: ArrayLike) -> Indices:
        """`labels` as a vector of node indices, or an error that says what they should be."""
        array = np.asarray(labels)
        is_valid = array.size == 0 or (array.dtype.kind in "iu" and array.min() >= 0 and array.max() < len(self))
        if array.ndim != 1 or not is_valid:
            raise InputError(f"Labels must be a vector of node indices below {len(self)}, as `Hierarchy.index` gives.")
        return array.astype(np.int64, copy=False)

    def parents_of(self, node: int) -> list[int]:
        return self.parents.indices[self.parents.indptr[node] : self.parents.indptr[node + 1]].tolist()

    def edges(self) -> list[tuple[str, str]]:
        """The (child, parent) pairs."""
        return [(self.nodes[child], self.nodes[parent]) for child, parent in zip(*self.parents.nonzero(), strict=True)]

    @cached_property
    def ancestors(self) -> sparse.csr_array:
        """Row s marks s and everything above it."""
        itself = sparse.eye_array(len(self), dtype=bool, format="csr")
        done = itself[:1]
        for level in self.levels[1:]:
            done = sparse.vstack([done, self.parents[level, : level.start] @ done + itself[level]], format="csr")
        done.sort_indices()
        return done

    @cached_property
    def leaves_under(self) -> sparse.csr_array:
        """Row s marks the leaves at or below s, with a column per entry of `leaves`."""
        return self.ancestors[self.leaf_nodes].T.tocsr()

    def covers(self, upper: ArrayLike, lower: ArrayLike) -> NDArray[np.bool_]:
        """Pair by pair: whether `upper` is `lower` or one of its ancestors."""
        return self.ancestors[np.asarray(lower), np.asarray(upper)] if np.size(lower) else np.zeros(0, bool)

    def lowest_common_ancestor(self, first: ArrayLike, second: ArrayLike) -> Indices:
        """Pair by pair: the deepest node that is, or lies above, both."""
        common = self.ancestors[np.atleast_1d(first)].multiply(self.ancestors[np.atleast_1d(second)]).tocsr()
        depth_then_node = self.depth[common.indices] * len(self) + common.indices
        return np.maximum.reduceat(depth_then_node, common.indptr[:-1]) % len(self)

    def __len__(self) -> int:
        return len(self.nodes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Hierarchy) and self.nodes == other.nodes and (self.parents != other.parents).nnz == 0

    def __hash__(self) -> int:
        return hash(tuple(self.nodes))

    def __repr__(self) -> str:
        return f"Hierarchy({len(self)} nodes, {len(self.leaves)} leaves, depth {self.depth.max()})"


def _is_ours(stored: Any) -> bool:
    """Other programs' JSON has versions too, which no upgrade of ours would help with."""
    if not (isinstance(stored, dict) and isinstance(stored.get("version"), int)):
        return False
    return len(stored) == 1 or {"nodes", "parents"} <= set(stored)


def draw_from_rows(relation: sparse.csr_array, rows: Indices, rng: np.random.Generator) -> Indices:
    """Draws for each of `rows` one of the columns that it marks, uniformly. No such row may be empty."""
    counts = np.diff(relation.indptr)[rows]
    offsets = (rng.random(len(rows)) * counts).astype(np.int64)
    return relation.indices[relation.indptr[rows] + offsets].astype(np.int64)


def padded_rows(relation: sparse.csr_array) -> tuple[Indices, NDArray[Any]]:
    """A sparse matrix as two equal rectangles: each row's columns and its values, both filled up with zeros."""
    counts = np.diff(relation.indptr)
    is_entry = np.arange(counts.max(initial=0)) < counts[:, None]
    columns, values = np.zeros(is_entry.shape, np.int64), np.zeros(is_entry.shape, relation.dtype)
    columns[is_entry], values[is_entry] = relation.indices, relation.data
    return columns, values


def rules_out_a_leaf(tree: Hierarchy, labels: Indices) -> NDArray[np.bool_]:
    """Whether each label says anything. The root does not."""
    return np.diff(tree.leaves_under.indptr)[labels] < len(tree.leaves)


def rank_of(tree: Hierarchy, node: int) -> str:
    """The rank as the taxonomy calls it. Where that names no ranks: `root`, `level 1`, `level 2`, ... and `leaf`."""
    return tree.ranks[node] or ("leaf" if tree.is_leaf[node] else f"level {tree.depth[node]}" if node else "root")


def path_to(tree: Hierarchy, node: int) -> list[int]:
    """The nodes from the top down to this one, without an added root. Of several parents it takes the lowest."""
    path = [int(node)]
    while path[0]:
        path.insert(0, max(tree.parents_of(path[0])))
    return path[1:] if node and tree.nodes[0] == ADDED_ROOT else path


def lineage(tree: Hierarchy, node: int) -> str:
    return " > ".join(tree.nodes[step] for step in path_to(tree, node))
