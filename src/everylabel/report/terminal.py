"""What `fit` and `votes` print. The sentences are in templates/terminal.jinja, with a macro for each text."""

from typing import Any

import numpy as np

from everylabel.hierarchy.graph import ADDED_ROOT, Hierarchy, Indices, rules_out_a_leaf
from everylabel.report.commands import commands_as_typed
from everylabel.report.findings import Findings
from everylabel.report.verdict import Verdict
from everylabel.report.wording import templates
from everylabel.survey import Survey


def printed(macro: str, **values: Any) -> str:
    """The text of a macro, without empty lines."""
    text = getattr(templates(as_html=False).get_template("terminal.jinja").module, macro)(**values)
    return "\n".join(line.rstrip() for line in text.split("\n") if line.strip())


def outcome(found: Findings) -> str:
    """What `fit` prints when it is done."""
    return printed("fit_outcome", found=found, verdict=Verdict(found), commands=commands_as_typed(found))


def summarise(tree: Hierarchy, survey: Survey, most_named: int) -> str:
    """What a survey holds, and where it may mislead. No list in the summary has more than `most_named` names."""
    has_added_root = tree.nodes[0] == ADDED_ROOT  # it is none of the user's groups
    groups = len(tree) - len(tree.leaves) - has_added_root
    tops = [tree.nodes[top] for top in tree.children[[0]].indices] if has_added_root and groups else []
    unscored = (survey.is_test & ~tree.is_leaf[survey.labels]).sum()
    parts = [
        printed("hierarchy", tree=tree, groups=groups, tops=tops, most=most_named),
        printed("images", survey=survey, most=most_named),
        _label_summary(tree, survey.labels[~survey.is_test], most_named),
        printed("test_split", survey=survey, unscored=unscored),
    ]
    return "\n".join(filter(None, parts))


def _label_summary(tree: Hierarchy, labels: Indices, most_named: int) -> str:
    if not rules_out_a_leaf(tree, labels).any():
        return printed("no_labels")
    per_node, depths = np.bincount(labels, minlength=len(tree)), []
    for depth in range(tree.depth.max() + 1):
        counts = np.where(tree.depth == depth, per_node, 0)
        commonest = tree.nodes[counts.argmax()].replace(ADDED_ROOT, "(no label)") if counts.any() else ""
        depths.append((depth, counts.sum(), counts.sum() / len(labels), counts[tree.is_leaf].sum(), commonest))
    lacking = [tree.nodes[leaf] for leaf in tree.leaf_nodes if not per_node[leaf]]
    parents = sorted(np.flatnonzero(np.diff(tree.children.indptr) == 1), key=lambda node: -per_node[node])
    only_children = tree.children.indices[tree.children.indptr[parents]]
    pairs = [f"{tree.nodes[own]} ({tree.nodes[child]})" for own, child in zip(parents, only_children, strict=True)]
    return printed("labels", tree=tree, depths=depths, lacking=lacking, pairs=pairs, most=most_named)
