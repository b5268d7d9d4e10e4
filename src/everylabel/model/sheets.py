"""What a fit has found, as tables: refined.csv, changes.csv, annotators.csv and confusions.csv."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from everylabel.annotations.table import Annotations
from everylabel.common.cells import as_numbers, refuse
from everylabel.common.files import damage_reported, read_json
from everylabel.common.messages import InputError
from everylabel.common.spreadsheet import read_sheet
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.hierarchy.labels import LabelMatcher
from everylabel.inference import Posterior
from everylabel.inference.posterior import Vector
from everylabel.model.folder import ANNOTATORS, CARD, CONFUSIONS, REFINED, unchanging
from everylabel.report.people import PERSON_SCORE
from everylabel.report.wording import printed

_NEEDED = ["image", "given", "refined", "confidence", "best_leaf", "best_leaf_probability"]  # of refined.csv
_JUDGEMENTS = ["probably_wrong", "wrong_probability", "unlisted_probability", "unlisted_cluster", PERSON_SCORE]
REFINED_COLUMNS = [*_NEEDED, *_JUDGEMENTS, "reviewed", "group", "sequence"]  # those that are read back
_LEAST_CONFUSED = 0.5  # expected annotations


def annotation_sheets(
    tree: Hierarchy, annotations: Annotations, posterior: Posterior, *, saw_images: bool
) -> dict[str, pd.DataFrame]:
    """The tables that `fit` and `votes` both write, by file name."""
    sheets = {CONFUSIONS: _confusion_sheet(tree, annotations, posterior)}
    if annotations.annotators:
        sheets[ANNOTATORS] = _annotator_sheet(tree, annotations, posterior, saw_images)
    return sheets


def _annotator_sheet(tree: Hierarchy, annotations: Annotations, posterior: Posterior, saw_images: bool) -> pd.DataFrame:
    """A row per annotator, the least trusted first. Those whose annotations nothing can check get no accuracy."""
    chosen = tree.leaf_nodes[posterior.columns[annotations.image, 0]]
    votes = pd.DataFrame({"annotator": annotations.annotator, "label": annotations.label, "chosen": chosen})
    votes["agrees"] = tree.covers(annotations.label, chosen)
    votes["checked"] = (annotations.per_image[annotations.image] > 1) | saw_images
    by_annotator = votes.groupby("annotator")
    has_checks = by_annotator.checked.any()
    mistakes = votes[~votes.agrees].groupby(["annotator", "label", "chosen"]).size().rename("times").reset_index()
    usual = mistakes.sort_values("times", ascending=False, kind="stable").drop_duplicates("annotator")
    usual, names = usual.set_index("annotator"), dict(enumerate(tree.nodes))
    sheet = pd.DataFrame(
        {
            "annotator": pd.Series(annotations.annotators),
            "votes": by_annotator.size(),
            "estimated_accuracy": pd.Series(100 * posterior.skills).where(has_checks).round(1),
            "agreement": (100 * by_annotator.agrees.mean()).where(has_checks).round(1),
            "often_says": usual.label.map(names),
            "instead_of": usual.chosen.map(names),
            "times": usual.times.astype("Int64"),
            "caution": pd.Series(100 * posterior.cautions).round(1),
            "trusted": pd.Series(np.where(np.isin(annotations.annotators, annotations.trusted), "true", "false")),
        }
    )
    return sheet.dropna(subset="votes").astype({"votes": int}).sort_values("estimated_accuracy", kind="stable")


def _confusion_sheet(tree: Hierarchy, annotations: Annotations, posterior: Posterior) -> pd.DataFrame:
    """A row per class and wrong label that it gets, the commonest first. `share` is of its annotations, in percent."""
    cells = posterior.confusions.tocoo()
    leaves, nodes = cells.coords
    frames = np.bincount(posterior.bursts)[posterior.bursts] if len(posterior.bursts) else 1
    per_leaf = (annotations.per_image / frames) @ posterior.listed()  # a burst counts once, as it does in `times`
    sheet = pd.DataFrame(
        {
            "class": np.array(tree.leaves, object)[leaves],
            "taken_for": np.array(tree.nodes, object)[nodes],
            "times": cells.data.astype(float).round(1),
            "share": (100 * cells.data / per_leaf[leaves].clip(min=1e-9)).astype(float).round(1),
        }
    )
    return sheet[cells.data >= _LEAST_CONFUSED].sort_values("times", ascending=False, kind="stable")


def refined_table(
    tree: Hierarchy, metadata: pd.DataFrame, labels: Indices, posterior: Posterior, chosen: tuple[Indices, Vector]
) -> pd.DataFrame:
    """A row per training image. `metadata` has its name and label as the user wrote them, and `chosen` its
    refined node with that node's probability."""
    nodes, reached = chosen
    sheet = pd.DataFrame(
        {
            "image": metadata.image.to_numpy(),
            "given": metadata.label.to_numpy(),
            "refined": np.array(tree.nodes, object)[nodes],
            "confidence": reached.round(4),
            "probably_wrong": np.where(posterior.flagged, "true", "false"),
            "wrong_probability": posterior.wrong.astype(float).round(4),
            "best_leaf": np.array(tree.leaves, object)[posterior.columns[:, 0]],
            "best_leaf_probability": posterior.probabilities[:, 0].astype(float).round(4),
        }
    )
    if len(posterior.unlisted):
        sheet["unlisted_probability"] = posterior.unlisted.astype(float).round(4)
        sheet["unlisted_cluster"] = _cluster_names(tree, labels, posterior.unlisted_clusters)
    return sheet.join(metadata.filter(["group", "sequence", "time"]).reset_index(drop=True))


def read_refined(folder: Path) -> pd.DataFrame:
    """refined.csv, with its probabilities as numbers. The columns that an earlier release lacks are empty."""
    if not (folder / REFINED).exists():
        raise InputError(f"{folder} has no {REFINED}, which holds the results. Fit again, with the default method.")
    sheet = read_sheet(folder / REFINED, _NEEDED, only=REFINED_COLUMNS)
    numbers = as_numbers(sheet[["confidence", "best_leaf_probability", "wrong_probability", "unlisted_probability"]])
    for column in ("confidence", "best_leaf_probability"):
        refuse(sheet[column][~numbers[column].between(0, 1)], '"{}" is no probability. Fit again.')
    return sheet.assign(**numbers)


def _cluster_names(tree: Hierarchy, labels: Indices, clusters: Indices) -> list[str]:
    """Each image's cluster, if any. "unlisted Laridae 2" is the second largest under that label."""
    members = pd.DataFrame({"cluster": clusters, "label": labels})[clusters >= 0]
    label_of = members.groupby("cluster").label.first()
    numbers = label_of.groupby(label_of).cumcount() + 1
    names = {
        own: f"unlisted {tree.nodes[label]} {numbers[own]}".replace(" (root)", "") for own, label in label_of.items()
    }
    return [names.get(cluster, "") for cluster in clusters.tolist()]


def changes_since(
    folder: Path, tree: Hierarchy, refined: pd.DataFrame, facts: dict[str, Any]
) -> tuple[pd.DataFrame, list[str]] | None:
    """changes.csv, with a row per image whose refined label differs, and sentences on what else does.

    None where the folder holds no earlier fit. It must have passed `require_replaceable`.
    """
    if not (folder / REFINED).exists():
        return None
    with unchanging(folder):
        card, earlier = read_json(folder / CARD), read_sheet(folder / REFINED, ["image", "refined"])
    both = refined[["image", "refined"]].rename(columns={"refined": "after"})
    both = earlier[["image", "refined"]].rename(columns={"refined": "before"}).merge(both, on="image")
    before, after = LabelMatcher(tree).match(both.before), tree.index(both.after)  # a new name alone is no change
    table, before, after = both[before != after], before[before != after], after[before != after]
    is_kept = before >= 0  # in the hierarchy
    relations = [is_kept & tree.covers(before.clip(0), after), is_kept & tree.covers(after, before.clip(0))]
    table = table.assign(
        change=np.select(relations, ["more precise", "coarser"], "different"),
        answered=table.image.map(refined.set_index("image").reviewed),
    )
    with damage_reported(folder / CARD, "Copy the model again, or fit into a new folder."):
        return table, printed("changes", table=table, old=card, new=facts).split("\n")
