"""annotators.csv and confusions.csv, which `fit` and `votes` both write."""

import numpy as np
import pandas as pd

from everylabel.annotations.table import Annotations
from everylabel.hierarchy import Hierarchy
from everylabel.inference import Posterior

_LEAST_CONFUSED = 0.5  # expected annotations


def annotator_sheet(
    tree: Hierarchy, annotations: Annotations, posterior: Posterior, *, saw_images: bool
) -> pd.DataFrame:
    """A row per annotator, the least trusted first. Those whose annotations nothing can check get no accuracy."""
    chosen = tree.leaf_nodes[posterior.columns[annotations.image, 0]]
    cast = pd.DataFrame({"annotator": annotations.annotator, "label": annotations.label, "chosen": chosen})
    cast["agrees"] = tree.covers(annotations.label, chosen)
    cast["checked"] = (annotations.per_image[annotations.image] > 1) | saw_images
    by_annotator = cast.groupby("annotator")
    has_checks = by_annotator.checked.any()
    mistakes = cast[~cast.agrees].groupby(["annotator", "label", "chosen"]).size().rename("times").reset_index()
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


def confusion_sheet(tree: Hierarchy, annotations: Annotations, posterior: Posterior) -> pd.DataFrame:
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
