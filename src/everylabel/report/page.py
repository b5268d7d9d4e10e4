"""report.html: a model's report as one page, which needs no other file and no network."""

from typing import Any

import numpy as np
import pandas as pd

from everylabel.counts import COUNTS
from everylabel.counts.records import Records
from everylabel.hierarchy.graph import path_to, rank_of
from everylabel.report import galleries
from everylabel.report.commands import commands_in_model_folder
from everylabel.report.findings import Findings
from everylabel.report.verdict import Verdict
from everylabel.report.wording import templates

MOST_CLASSES, MOST_ANNOTATORS, MOST_CONFUSIONS = 300, 50, 8
_CURVE_POINTS, _LEAST_ON_CURVE = 100, 10
_THUMBNAIL = 96  # pixels
_WIDE_INTERVAL = 10  # points; beyond it, the audit's headline gives the interval and no single figure
_LEAST_DAYS = 1  # with less effort, a rate would say nothing


def report_page(found: Findings) -> str:
    refined, refined_count = galleries.refined_labels(found)
    template = templates(as_html=True).get_template("report.html")
    return template.render(
        found=found,
        facts=found.facts,
        verdict=Verdict(found),
        commands=commands_in_model_folder(found),
        wide_interval=_WIDE_INTERVAL,
        counts=_count_rows(found),
        rates=_rate_rows(found.records)[:MOST_CLASSES] if found.records else [],
        verdict_counts=found.classes.verdict.value_counts(),
        classes=_class_rows(found),
        clusters=galleries.unlisted_clusters(found),
        wrong=galleries.wrong_labels(found),
        at_once=galleries.GALLERY,
        refined=refined,
        refined_count=refined_count,
        most_annotators=MOST_ANNOTATORS,
        most_confusions=MOST_CONFUSIONS,
        curve=_curve(found),
    )


def _count_rows(found: Findings) -> list[dict[str, Any]]:
    """The leaves and what is not on the list, the commonest first."""
    counts = found.sheets[COUNTS]
    leaves = counts[~counts["class"].isin(set(found.tree.nodes) - set(found.tree.leaves))]
    numbers = leaves.reindex(columns=["count", "low", "high", "events", "events_low", "events_high"])
    table = numbers.apply(pd.to_numeric, errors="coerce").assign(name=leaves["class"])
    return table.sort_values("count", ascending=False, kind="stable").head(MOST_CLASSES).to_dict("records")


def _class_rows(found: Findings) -> list[dict[str, Any]]:
    """Each class with the surest image that is labelled as it, or failing that, the surest that is taken for it."""
    tree, posterior = found.tree, found.posterior
    likeliest, probabilities = posterior.columns[:, 0], posterior.probabilities[:, 0]
    is_named = tree.leaf_column[posterior.given] == likeliest
    # Of leaves that nothing tells apart, the first is the likeliest, but the image may well show another.
    is_usable = (is_named | (probabilities > 0.5)) & ~found.may_show_a_person
    best_last = [own for own in np.lexsort((probabilities, is_named)) if is_usable[own]]
    examples = dict(zip(likeliest[best_last], best_last, strict=True))
    return [
        row
        | {
            "picture": galleries.picture(found, examples[leaf], _THUMBNAIL) if leaf in examples else "",
            "labels": _labels_in_words(found, tree.leaf_nodes[leaf], row),
        }
        for leaf, row in found.worst_first.head(MOST_CLASSES).to_dict("index").items()
    ]


def _labels_in_words(found: Findings, leaf: int, row: dict[str, Any]) -> list[str]:
    """The columns `labels_RANK` of classes.csv, as in "9 by name" and "8 only as Laridae"."""
    tree = found.tree
    phrases = {rank_of(tree, node): f"only as {tree.nodes[node]}" for node in path_to(tree, leaf)}
    phrases |= {rank_of(tree, leaf): "by name", "disputed": "disputed", "none": "unlabelled"}
    phrases = {f"labels_{rank.replace(' ', '_')}": phrase for rank, phrase in phrases.items()}
    counts = {column: count for column, count in row.items() if column.startswith("labels_") and count}
    return [f"{count:,} {phrases.get(column, 'as another group')}" for column, count in counts.items()]


def _curve(found: Findings) -> dict[str, Any] | None:
    """Accuracy among the surest images against their share, in percent, and where the plot's axis starts."""
    is_right = found.outcomes.is_right[np.argsort(-found.outcomes.confidence, kind="stable")]
    if len(is_right) < 2 * _LEAST_ON_CURVE:
        return None
    counts = np.unique(np.linspace(max(_LEAST_ON_CURVE, len(is_right) / 20), len(is_right), _CURVE_POINTS).astype(int))
    hits = np.cumsum(is_right)[counts - 1]
    low, high = found.interval(hits, counts)
    lowest = min([*low, *found.coverage.accuracy])
    return {
        "points": np.column_stack([100 * counts / len(is_right), 100 * hits / counts, low, high]).tolist(),
        "floor": max(floor for floor in (0, 50, 75, 80, 90, 95) if floor <= lowest),
    }


def _rate_rows(records: Records) -> list[dict[str, Any]]:
    """Each species' records per 100 camera days, and by the hour of the day. The commonest species comes first."""
    rows = [
        {
            "name": species,
            "records": len(own),
            "confirmed": int(own.confirmed.sum()),
            "cameras": own.camera.nunique(),
            "rate": 100 * len(own) / records.days if records.days >= _LEAST_DAYS else None,
            "hours": np.bincount(own.start.dt.hour, minlength=24).tolist(),
        }
        for species, own in records.table.groupby("species")
    ]
    return sorted(rows, key=lambda row: -row["records"])
