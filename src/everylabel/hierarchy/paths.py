"""Says where a node stands in its hierarchy, in words."""

from everylabel.hierarchy.graph import ADDED_ROOT, Hierarchy


def rank_of(tree: Hierarchy, node: int) -> str:
    """The rank as the taxonomy calls it. Where that names no ranks: `root`, `level 1`, `level 2`, ... and `leaf`."""
    return tree.ranks[node] or ("leaf" if tree.is_leaf[node] else f"level {tree.depth[node]}" if node else "root")


def path_to(tree: Hierarchy, node: int) -> list[int]:
    """The nodes from the top down to this one. Of several parents it takes the lowest."""
    path = [int(node)]
    while path[-1]:
        path.append(int(tree.parents.indices[tree.parents.indptr[path[-1]] : tree.parents.indptr[path[-1] + 1]].max()))
    is_added = tree.nodes[0] == ADDED_ROOT and len(path) > 1
    return path[-1 - is_added :: -1]


def lineage(tree: Hierarchy, node: int) -> str:
    return " > ".join(tree.nodes[step] for step in path_to(tree, node))
