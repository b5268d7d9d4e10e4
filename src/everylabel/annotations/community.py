"""iNaturalist's community taxon: one label from votes at any rank. It sees no image and weighs everyone alike."""

import numpy as np
from scipy import sparse

from everylabel.hierarchy.graph import Hierarchy, Indices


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
