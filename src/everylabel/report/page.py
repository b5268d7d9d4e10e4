"""report.html: a model's report as one page, which needs no other file and no network."""

from base64 import b64encode
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from everylabel.common.messages import InputError
from everylabel.counts import COUNTS
from everylabel.counts.records import Records
from everylabel.hierarchy.graph import path_to, rank_of
from everylabel.report.findings import Findings
from everylabel.report.pictures import jpeg
from everylabel.report.wording import templates

_MOST_ROWS = {"classes": 300, "annotators": 50, "confusions": 8}
# Each picture adds about 15 kB to the page. These limits keep it small enough to be sent by mail.
_MOST_PICTURES = {"at_once": 18, "wrong": 240, "clusters": 12, "per_cluster": 6}
_PICTURE, _THUMBNAIL = 260, 96  # pixels
_CURVE_POINTS, _LEAST_ON_CURVE = 100, 10
_WIDE_INTERVAL = 10  # points; beyond it, the audit's headline gives the interval and no single figure
_LEAST_DAYS = 1  # with less effort, a rate would say nothing


def report_page(found: Findings) -> str:
    """The report is passed on with its model, so it names no folder but the survey's own."""
    rows = found.refined.reset_index(drop=True)
    clusters = found.unlisted_clusters.index[: _MOST_PICTURES["clusters"]]
    template = templates(as_html=True).get_template("report.html")
    return template.render(
        found=found,
        most=_MOST_ROWS | _MOST_PICTURES,
        wide_interval=_WIDE_INTERVAL,
        commands=found.commands(_survey_from_model(found), Path()),
        counts=_count_rows(found),
        rates=_rate_rows(found.records) if found.records else [],
        classes=_class_rows(found),
        curve=_curve(found),
        picture=partial(_picture, found),
        without_folder=lambda name: Path(name).name if Path(name).is_absolute() else name,
        wrong=_wrong_labels(found, rows),
        refined=_refined_labels(found, rows),
        clusters={name: _varied(rows[rows.unlisted_cluster == name], found.posterior.bursts) for name in clusters},
    )


def _survey_from_model(found: Findings) -> Path | None:
    """The way from the model's folder to the survey, if that holds it or lies beside it."""
    data, parent = found.data and found.data.resolve(), found.out.resolve().parent
    if data == parent:
        return Path("..")
    return Path("..", data.name) if data and data.parent == parent else None


# Tables


def _count_rows(found: Findings) -> list[dict[str, Any]]:
    """The leaves and what is not on the list."""
    counts = found.sheets[COUNTS]
    leaves = counts[~counts["class"].isin(set(found.tree.nodes) - set(found.tree.leaves))]
    numbers = leaves.reindex(columns=["count", "low", "high", "events", "events_low", "events_high"])
    return _commonest_first(numbers.assign(name=leaves["class"]), "count")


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
            "picture": _picture(found, examples[leaf], _THUMBNAIL) if leaf in examples else "",
            "labels": _labels_in_words(found, tree.leaf_nodes[leaf], row),
        }
        for leaf, row in found.worst_first.head(_MOST_ROWS["classes"]).to_dict("index").items()
    ]


def _labels_in_words(found: Findings, leaf: int, row: dict[str, Any]) -> list[str]:
    """The columns `labels_RANK` of classes.csv, as in "9 by name" and "8 only as Laridae"."""
    tree = found.tree
    phrases = {rank_of(tree, node): f"only as {tree.nodes[node]}" for node in path_to(tree, leaf)}
    phrases |= {rank_of(tree, leaf): "by name", "disputed": "disputed", "none": "unlabelled"}
    phrases = {f"labels_{rank.replace(' ', '_')}": phrase for rank, phrase in phrases.items()}
    counts = {column: count for column, count in row.items() if column.startswith("labels_") and count}
    return [f"{count:,} {phrases.get(column, 'as another group')}" for column, count in counts.items()]


def _rate_rows(records: Records) -> list[dict[str, Any]]:
    """Each species' records per 100 camera days, and by the hour of the day."""
    by_species = records.table.groupby("species")
    table = by_species.agg(records=("camera", "size"), confirmed=("confirmed", "sum"), cameras=("camera", "nunique"))
    table["rate"] = 100 * table.records / records.days if records.days >= _LEAST_DAYS else np.nan
    table["hours"] = [np.bincount(starts.dt.hour, minlength=24).tolist() for _, starts in by_species.start]
    return _commonest_first(table.reset_index(), "records")


def _commonest_first(table: pd.DataFrame, column: str) -> list[dict[str, Any]]:
    return table.sort_values(column, ascending=False, kind="stable").head(_MOST_ROWS["classes"]).to_dict("records")


def _curve(found: Findings) -> dict[str, Any] | None:
    """Accuracy among the surest images against their share, in percent, and where the plot's axis starts."""
    is_right = found.outcomes.is_right[np.argsort(-found.outcomes.confidence, kind="stable")]
    if len(is_right) < 2 * _LEAST_ON_CURVE:
        return None
    counts = np.unique(np.linspace(max(_LEAST_ON_CURVE, len(is_right) / 20), len(is_right), _CURVE_POINTS).astype(int))
    points = found.with_accuracy(pd.DataFrame({"images": counts, "right": np.cumsum(is_right)[counts - 1]}))
    lowest = min([*points.low, *found.coverage.accuracy])
    return {
        "points": points.assign(share=100 * counts / len(is_right)).to_dict("records"),
        "floor": max(floor for floor in (0, 50, 75, 80, 90, 95) if floor <= lowest),
    }


# Galleries. Their rows are those of refined.csv, and keep the image's position as their index.


def _picture(found: Findings, position: int, side: int = _PICTURE) -> str:
    """A photograph as a data URL. Empty where there are only features, and if it may show a person."""
    if found.may_show_a_person[position]:
        return ""
    images = found.survey.training.images
    file = images.root / images.names[position]
    try:
        return f"data:image/jpeg;base64,{b64encode(jpeg(file, side, found.survey.boxes.get(file))).decode()}"
    except InputError:
        return ""


def _wrong_labels(found: Findings, rows: pd.DataFrame) -> pd.DataFrame:
    """The flagged labels, the likeliest to be wrong first, each with the likeliest leaf that contradicts it.

    That need not be `best_leaf`: a label can be probably wrong and still beat every single rival.
    """
    tree, posterior, flagged = found.tree, found.posterior, found.posterior.flagged
    leaves = tree.leaf_nodes[posterior.columns[flagged]]
    agrees = tree.covers(np.repeat(posterior.given[flagged], leaves.shape[1]), leaves.ravel())
    rivals = np.where(agrees.reshape(leaves.shape), 0, posterior.probabilities[flagged])
    names = [tree.nodes[own[place]] for own, place in zip(leaves, rivals.argmax(axis=1), strict=True)]
    rows = rows[flagged].assign(rival=names, rival_probability=rivals.max(axis=1))
    return rows.sort_values(["wrong_probability", "rival_probability"], ascending=False).head(_MOST_PICTURES["wrong"])


def _refined_labels(found: Findings, rows: pd.DataFrame) -> pd.DataFrame:
    """The labels that were made more precise."""
    given, nodes = found.posterior.given, found.tree.index(rows.refined)
    leaf_counts = np.diff(found.tree.leaves_under.indptr)
    is_refined = found.tree.covers(given, nodes) & (leaf_counts[nodes] < leaf_counts[given])
    return _varied(rows[is_refined], rows.best_leaf.to_numpy())


def _varied(rows: pd.DataFrame, kinds: np.ndarray) -> pd.DataFrame:
    """The rows in random order, so that a mixed lot looks mixed. No kind gets a second place before all have had one.

    `kinds` has an entry for every training image.
    """
    shuffled = rows.sample(frac=1, random_state=0)
    turns = shuffled.groupby(kinds[shuffled.index]).cumcount()
    return shuffled.iloc[np.argsort(turns.to_numpy(), kind="stable")]
