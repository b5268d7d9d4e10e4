"""What a survey holds, and where it may mislead."""

from collections.abc import Iterator

import numpy as np

from everylabel.hierarchy.graph import ADDED_ROOT, Hierarchy, Indices
from everylabel.hierarchy.labels import rules_out_a_leaf
from everylabel.report.wording import counted
from everylabel.survey import Survey


def summarise(tree: Hierarchy, survey: Survey, most_named: int) -> str:
    """What `fit` prints before it starts. No list in the summary has more than `most_named` names."""
    has_added_root = tree.nodes[0] == ADDED_ROOT  # it is none of the user's groups
    classes, groups = len(tree.leaves), len(tree) - len(tree.leaves) - has_added_root
    in_groups = f" in {counted(groups, 'wider group')}" if groups else ""
    lines = [f"Hierarchy: {counted(classes, 'class', 'classes')}{in_groups}"]
    if has_added_root and groups:
        tops = [tree.nodes[top] for top in tree.children[[0]].indices]
        lines.append(_listed("Names at the top of the hierarchy, with nothing above them", tops, most_named))
    lines += _image_lines(survey, most_named)
    if rules_out_a_leaf(tree, survey.labels[~survey.is_test]).any():
        lines += _label_lines(tree, survey, most_named)
    else:
        lines.append("No training image has a label yet.")
    return "\n".join([*lines, *_test_lines(tree, survey)])


def in_both_splits(survey: Survey, numbers: Indices) -> int:
    """How many groups or bursts have both training and test images. `numbers` says which each image belongs to."""
    return len(np.intersect1d(numbers[survey.is_test], numbers[~survey.is_test]))


def _listed(title: str, names: list[str], most_named: int) -> str:
    rest = f", and {len(names) - most_named:,} more" if len(names) > most_named else ""
    return f"{title}: {len(names):,}\n  {', '.join(names[:most_named])}{rest}"


def _image_lines(survey: Survey, most_named: int) -> Iterator[str]:
    yield f"Images: {(~survey.is_test).sum():,} for training, {survey.is_test.sum():,} for testing"
    if by_folder := survey.is_inferred("label").sum():
        yield f"Images that are labelled by the name of their folder: {by_folder:,}"
    yield from _capture_lines(survey, most_named)
    if survey.boxes:
        yield from _box_lines(survey)
    for own in survey.suggestions:
        yield f"Images with suggestions from {own.source}: {(own.scores.sum(axis=1) > 0).sum():,}"


def _capture_lines(survey: Survey, most_named: int) -> Iterator[str]:
    """Where and when the images were taken, and how that is known."""
    typed = survey.metadata
    has_time, has_group, has_sequence = (typed[column] != "" for column in ("time", "group", "sequence"))

    def origin(column: str, other: str) -> str:
        is_found = survey.is_inferred(column)
        origins = {f"the column “{column}”": typed[column][~is_found].any(), other: is_found.any()}
        return " and ".join(words for words, holds in origins.items() if holds)

    if has_time.any():
        first, last = typed.time[has_time].agg(["min", "max"]).str.partition(" ")[0]
        yield f"Images with a time, by {origin('time', 'their EXIF tags')}: {has_time.sum():,} ({first} to {last})"
    else:
        yield "No image has a time, in a column “time” or in EXIF tags."
    if has_group.any():
        sizes = [f"{name} ({size:,})" for name, size in typed.group[has_group].value_counts().sort_index().items()]
        yield _listed(f"Groups of images, such as cameras, by {origin('group', 'their folders')}", sizes, most_named)
    if has_sequence.any():
        count = len(np.unique(survey.sequences[has_sequence]))
        yield f"Bursts, by {origin('sequence', 'the times')}: {count:,}, with {has_sequence.sum():,} images"


def _box_lines(survey: Survey) -> Iterator[str]:
    yield f"Images whose features come from a box: {survey.has_box.sum():,}"
    if others := survey.metadata.image[~survey.was_searched].tolist():
        yield f"  In folders without any box, which the detector may have missed: {len(others):,}, such as {others[0]}"


def _label_lines(tree: Hierarchy, survey: Survey, most_named: int) -> Iterator[str]:
    per_node = np.bincount(survey.labels[~survey.is_test], minlength=len(tree))
    yield "Training labels by their depth in the hierarchy. A precise label names a class, and not a wider group."
    yield from _depth_rows(tree, per_node)
    if lacking := [tree.nodes[leaf] for leaf in tree.leaf_nodes if not per_node[leaf]]:
        yield _listed("Classes that no label names", lacking, most_named)
    if 2 * len(lacking) > len(tree.leaves):
        yield "  Coarsely labelled images may be taken for them. If they do not occur in your data, add --prune."
    parents = sorted(np.flatnonzero(np.diff(tree.children.indptr) == 1), key=lambda node: -per_node[node])
    only_children = tree.children.indices[tree.children.indptr[parents]]
    if pairs := [f"{tree.nodes[own]} ({tree.nodes[child]})" for own, child in zip(parents, only_children, strict=True)]:
        yield _listed("Groups with a single member, so that both names mean the same to the model", pairs, most_named)


def _test_lines(tree: Hierarchy, survey: Survey) -> Iterator[str]:
    if unscored := (survey.is_test & ~tree.is_leaf[survey.labels]).sum():
        yield f"Test images with no precise label, which do not count towards the accuracy: {unscored:,}"
    for title, numbers in (("Groups", survey.groups), ("Bursts", survey.sequences)):
        if shared := in_both_splits(survey, numbers):
            yield f"{title} in both the training and the test split, which make the accuracy too high: {shared:,}"


def _depth_rows(tree: Hierarchy, per_node: np.ndarray) -> list[str]:
    rows = ["  depth   labels   share  precise  commonest"]
    for depth in range(tree.depth.max() + 1):
        counts = np.where(tree.depth == depth, per_node, 0)
        total, commonest = counts.sum(), tree.nodes[counts.argmax()] if counts.any() else ""
        commonest = "(no label)" if commonest == ADDED_ROOT else commonest
        share = total / max(1, per_node.sum())
        rows.append(f"  {depth:5} {total:8,} {share:7.1%} {counts[tree.is_leaf].sum():8,}  {commonest}".rstrip())
    return rows
