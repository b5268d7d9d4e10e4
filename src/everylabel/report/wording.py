"""Puts findings into words, by the templates: for the terminal, for the cells of a table and for the report."""

import math
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from everylabel.common.messages import and_more, counted, flowing, listed
from everylabel.features.image_set import FEATURES_FILE
from everylabel.hierarchy.graph import ADDED_ROOT, Hierarchy, Indices, rules_out_a_leaf
from everylabel.inference.classifier import BURST, MEANS, RIDGE
from everylabel.report import classes
from everylabel.survey import Survey

_MOST_NAMED = 4
_END = "\0"  # of a remark in plain text; no name can hold it


def printed(macro: str, **values: Any) -> str:
    """A macro of terminal.jinja, without empty lines."""
    text = getattr(templates(as_html=False).get_template("terminal.jinja").module, macro)(**values)
    return "\n".join(line.rstrip() for line in text.split("\n") if line.strip())


def sentence(macro: str, **values: Any) -> str:
    """A macro of sentences.jinja, as one line of plain text."""
    return flowing(getattr(templates(as_html=False).get_template("sentences.jinja").module, macro)(**values))


def summarise(tree: Hierarchy, survey: Survey, most_named: int) -> str:
    """What a survey holds, and where it may mislead. No list in the summary has more than `most_named` names."""
    has_added_root = tree.nodes[0] == ADDED_ROOT  # it is none of the user's groups
    groups = len(tree) - len(tree.leaves) - int(has_added_root)
    tops = [tree.nodes[top] for top in tree.children[[0]].indices] if has_added_root and groups else []
    given = survey.labels[~survey.is_test]
    use = _use_of_labels(tree, given) if rules_out_a_leaf(tree, given).any() else None
    unscored = (survey.is_test & ~tree.is_leaf[survey.labels]).sum()
    contents = {"groups": groups, "tops": tops, "use": use, "unscored": unscored}
    return printed("summary", tree=tree, survey=survey, most=most_named, **contents)


def _use_of_labels(tree: Hierarchy, labels: Indices) -> dict[str, Any]:
    """The labels at each of the `depths`, the leaves `lacking` any, and the `pairs` of a group and its only member."""
    per_node, depths = np.bincount(labels, minlength=len(tree)), []
    for depth in range(tree.depth.max() + 1):
        counts = np.where(tree.depth == depth, per_node, 0)
        commonest = tree.nodes[counts.argmax()].replace(ADDED_ROOT, "(no label)") if counts.any() else ""
        depths.append((depth, counts.sum(), counts.sum() / len(labels), counts[tree.is_leaf].sum(), commonest))
    lacking = [tree.nodes[leaf] for leaf in tree.leaf_nodes if not per_node[leaf]]
    parents = sorted(np.flatnonzero(np.diff(tree.children.indptr) == 1), key=lambda node: -per_node[node])
    only_children = tree.children.indices[tree.children.indptr[parents]]
    pairs = [f"{tree.nodes[own]} ({tree.nodes[child]})" for own, child in zip(parents, only_children, strict=True)]
    return {"depths": depths, "lacking": lacking, "pairs": pairs}


def share(percent: float) -> str:
    """A measured percentage, which is never 100% unless it is exactly that."""
    return f"{min(percent, 99.9):.1f}%" if 99 < percent < 100 else f"{percent:.0f}%"


def probability(value: float) -> str:
    """An estimate, which is never shown as a certainty."""
    return "over 99%" if value > 0.99 else f"{value:.0%}"


def remarks(text: str, indent: str = "") -> str:
    """A macro of sentences.jinja with a line for each of its remarks."""
    return f"\n{indent}".join(flowing(remark) for remark in text.split(_END) if remark.strip())


@cache
def templates(*, as_html: bool) -> Environment:
    pages = Environment(loader=PackageLoader(__package__), autoescape=as_html, undefined=StrictUndefined)
    pages.filters |= {"count": "{:,.0f}".format, "counted": counted, "share": share}
    pages.filters |= {"probability": probability, "flowing": flowing, "remarks": remarks, "exp": math.exp}
    pages.filters["by_gain"] = lambda sources: sorted(sources, key=lambda source: -(source.gain or 0))
    pages.filters["with_count"] = lambda pair: "{} ({:,})".format(*pair)
    pages.filters |= {"listed": listed, "some": partial(listed, most=_MOST_NAMED), "and_more": and_more}
    pages.tests["known"] = pd.notna
    pages.globals |= {"criteria": classes, "end": " " if as_html else _END}
    pages.globals |= {"MEANS": MEANS, "RIDGE": RIDGE, "BURST": BURST, "FEATURES_FILE": FEATURES_FILE}
    return pages
