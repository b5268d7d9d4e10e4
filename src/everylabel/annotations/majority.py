"""One label per image, by counting alone."""

import numpy as np
from scipy import sparse

from everylabel.annotations.table import Annotations, Indices
from everylabel.hierarchy import Hierarchy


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
