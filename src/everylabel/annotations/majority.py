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
    weights = np.where(annotations.is_trusted, len(annotations), 1)
    given = sparse.csr_array((weights, (annotations.image, annotations.label)), shape=(len(labels), len(tree)))
    image, node = given.tocoo().coords
    support = given[image].multiply(tree.ancestors[node]).sum(axis=1)
    most = np.zeros(len(labels), support.dtype)
    np.maximum.at(most, image, support)
    image, node = image[support == most[image]], node[support == most[image]]
    labels[image] = node
    while (is_apart := ~tree.covers(labels[image], node)).any():
        image, node = image[is_apart], node[is_apart]
        labels[image] = tree.lowest_common_ancestor(labels[image], node)
    return labels
