"""Flat classes as a case of a hierarchy."""

from collections.abc import Sequence

from everylabel.hierarchy.graph import ADDED_ROOT, Hierarchy


def flat_hierarchy(classes: Sequence[str]) -> Hierarchy:
    """The classes, in their order, as the leaves of a root."""
    root = ADDED_ROOT
    while root in classes:
        root += "'"
    return Hierarchy([root, *classes], [[], *[[0]] * len(classes)])
