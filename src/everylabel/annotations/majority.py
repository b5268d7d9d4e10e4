"""One label per image, by counting alone: the majority, or iNaturalist's community taxon."""

import numpy as np
from scipy import sparse

from everylabel.annotations.table import Annotations
from everylabel.hierarchy.graph import Hierarchy, Indices


def majority(tree: Hierarchy, annotations: Annotations) -> Indices:
    """The given node with the most annotations at or above it. A tie goes to the lowest common ancestor.

    Experts outweigh everybody else, and an image without annotations gets the root.
    """
    labels = np.zeros(annotations.image_count, np.int64)
    if annotations.per_image.max(initial=0) <= 1:
        labels[annotations.image] = annotations.label
        return labels
    support = count_support(tree, annotations).tocoo()
    image, node = (own[support.data == support.max(axis=1).toarray()[support.row]] for own in support.coords)
    labels[image] = node
    while (is_apart := ~tree.covers(labels[image], node)).any():
        image, node = image[is_apart], node[is_apart]
        labels[image] = tree.lowest_common_ancestor(labels[image], node)
    return labels


def count_support(tree: Hierarchy, annotations: Annotations) -> sparse.csr_array:
    """Images × nodes: for each node that was given, the annotations at or above it."""
    weights, shape = np.where(annotations.is_trusted, len(annotations), 1), (annotations.image_count, len(tree))
    given = sparse.csr_array((weights, (annotations.image, annotations.label)), shape=shape)
    image, node = given.tocoo().coords
    return sparse.csr_array((given[image].multiply(tree.ancestors[node]).sum(axis=1), (image, node)), shape=shape)


def community_taxon(tree: Hierarchy, image: Indices, node: Indices, image_count: int) -> Indices:
    """Per image, the deepest node with two votes or more at or below it, and over two thirds in favour.

    A coarser vote is neutral. A lone vote stands, as it does on iNaturalist, and an image with none gets the root.
    """
    votes = sparse.csr_array((np.ones(len(image), np.int64), (image, node)), shape=(image_count, len(tree)))
    support = (votes @ tree.ancestors).tocoo()
    rows, nodes, in_favour = support.row, support.col, support.data
    at_or_above = votes[rows].multiply(tree.ancestors[nodes])
    neutral = at_or_above.sum(axis=1) - votes[rows, nodes] if len(rows) else 0
    cast = np.bincount(image, minlength=image_count)[rows]
    agreed = (in_favour >= np.minimum(cast, 2)) & (3 * in_favour > 2 * (cast - neutral))
    depth_then_node = np.zeros(image_count, np.int64)
    np.maximum.at(depth_then_node, rows[agreed], tree.depth[nodes[agreed]] * len(tree) + nodes[agreed])
    return depth_then_node % len(tree)
