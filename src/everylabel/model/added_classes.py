"""The classes that answers add to a hierarchy: one per name that is not on the list, and one for unusable images."""

from functools import reduce

import pandas as pd

from everylabel.common.spreadsheet import name_key
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.conventions import OTHER, UNUSABLE_CLASS
from everylabel.hierarchy.graph import path_to
from everylabel.hierarchy.labels import LabelMatcher
from everylabel.model.answers import UNLISTED, UNUSABLE

NAMELESS_CLASS = "not on the list"


def answered_classes(matcher: LabelMatcher, answers: pd.DataFrame) -> tuple[pd.Series, dict[str, str]]:
    """The class that each answer means, and the parent of each class that the hierarchy lacks.

    An answer whose label fits no node, or several, means "". The label of an unlisted answer is the group that the
    reviewer has put it in, if any.
    """
    tree = matcher.tree
    nodes = pd.Series(matcher.match(answers.label), answers.index)
    classes = pd.Series([tree.nodes[node] if node >= 0 else "" for node in nodes], answers.index, object)

    off_list = answers[(answers.off_list == UNUSABLE) | ((answers.off_list == UNLISTED) & (nodes >= 0))]
    spellings: dict[str, str] = {}
    groups: dict[str, list[int]] = {}
    for (kind, typed, label), same in off_list.groupby(["off_list", "unlisted_name", "label"], sort=False):
        group = _group(tree, matcher.match([label])[0]) if kind == UNLISTED else 0
        nameless = tree.nodes[group] + OTHER if group else NAMELESS_CLASS
        name = UNUSABLE_CLASS if kind == UNUSABLE else typed or nameless
        if len(listed := matcher.named(name)) == 1:  # the user has since added it to the hierarchy
            name = tree.nodes[listed[0]]
        else:
            name = spellings.setdefault(name_key(name), name)
            groups.setdefault(name, []).append(group)
        classes[same.index] = name
    return classes, {name: tree.nodes[_common_group(tree, own)] for name, own in groups.items()}


def with_classes(tree: Hierarchy, parents: dict[str, str]) -> Hierarchy:
    """With these further leaves, each under its parent."""
    if not parents:
        return tree
    names = dict(zip(tree.nodes, tree.names, strict=True))
    return Hierarchy.from_edges([*tree.edges(), *parents.items()], names, tree.rank_of(), tree.other_names)


def _group(tree: Hierarchy, node: int) -> int:
    """A child under a leaf would take all that leaf's images, so it goes beside the leaf."""
    return [0, *path_to(tree, node)][-2] if tree.is_leaf[node] else int(node)


def _common_group(tree: Hierarchy, groups: list[int]) -> int:
    """The root stands for an answer that names no group, which does not contradict those that do."""
    named = [group for group in groups if group] or [0]
    return reduce(lambda one, other: int(tree.lowest_common_ancestor(one, other)[0]), named)
