"""The legal states of a hierarchy and exclusion graph (Deng et al. 2014)."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from everylabel.common.messages import InputError
from everylabel.hierarchy.graph import Hierarchy

MAX_STATES = 50_000


def legal_states(tree: Hierarchy) -> sparse.csr_array:
    """A row per ancestor-closed set of nodes in which every two share a descendant. The first row is the empty set."""
    states: list[tuple[int, ...]] = [()]
    if len(tree) < MAX_STATES:  # each node has at least a state of its own
        for state in _nonempty_states(tree):
            states.append(state)
            if len(states) > MAX_STATES:
                break
    if not 1 < len(states) <= MAX_STATES:
        raise InputError(
            f"This hierarchy has more than {MAX_STATES:,} legal states, the limit of hex. Use chillax or marginal."
        )
    nodes, starts = np.array([node for state in states for node in state]), np.cumsum([0, *map(len, states)])
    return sparse.csr_array((np.ones(len(nodes), bool), nodes, starts), shape=(len(states), len(tree)))


def _nonempty_states(tree: Hierarchy) -> Iterator[tuple[int, ...]]:
    """Grows each state by nodes of rising index, so that none is reached twice."""
    parents, children, leaves = (_row_sets(relation) for relation in (tree.parents, tree.children, tree.leaves_under))
    pending: list[tuple[tuple[int, ...], list[int]]] = [((), [0])]
    while pending:
        state, candidates = pending.pop()
        for position, node in enumerate(candidates):
            grown = (*state, node)
            yield grown
            unlocked = [child for child in children[node] if parents[child].issubset(grown)]
            # In a tree no two siblings can join; skipping them keeps wide nodes cheap.
            rivals = candidates[position + 1 :] if tree.parents.nnz >= len(tree) else []
            joining = [other for other in rivals if not leaves[other].isdisjoint(leaves[node])]
            joining += [child for child in unlocked if not any(leaves[child].isdisjoint(leaves[on]) for on in grown)]
            pending.append((grown, sorted(joining)))


def _row_sets(relation: sparse.csr_array) -> list[set[int]]:
    return [set(row.tolist()) for row in np.split(relation.indices, relation.indptr[1:-1])]
