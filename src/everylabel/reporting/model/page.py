"""report.html: a model's report as one page, which needs no other file and no network."""

from base64 import b64encode
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from everylabel.common.errors import InputError
from everylabel.model.outcomes import wilson_interval
from everylabel.reporting.model import classes as criteria
from everylabel.reporting.model.findings import Findings
from everylabel.reporting.model.pictures import jpeg
from everylabel.reporting.model.verdict import verdict

MOST_CLASSES, MOST_ANNOTATORS, MOST_CONFUSIONS, GALLERY = 300, 50, 8, 18
_CURVE_POINTS, _LEAST_ON_CURVE = 100, 10


def report_page(found: Findings) -> str:
    pages = Environment(loader=PackageLoader(__package__, ""), autoescape=True, undefined=StrictUndefined)
    pages.filters["count"] = "{:,}".format
    pages.tests["known"] = pd.notna
    rows = _refined_rows(found)
    wrong = rows[found.posterior.flagged].sort_values("wrong_probability", ascending=False, kind="stable")
    refined = rows[rows.is_refined].sample(frac=1, random_state=0)
    return pages.get_template("report.html").render(
        found=found,
        facts=found.facts,
        verdict=verdict(found),
        criteria=criteria,
        verdict_counts=found.classes.verdict.value_counts(),
        classes=_class_rows(found, rows),
        curve=_curve(found),
        most_annotators=MOST_ANNOTATORS,
        confusions=found.confusions.head(MOST_CONFUSIONS).to_dict("records"),
        wrong=_gallery(found, wrong),
        refined=_gallery(found, refined),
        refined_count=len(refined),
    )


def _refined_rows(found: Findings) -> pd.DataFrame:
    rows, given = found.refined.reset_index(drop=True), found.posterior.given
    nodes, leaf_counts = found.tree.index(rows.refined), np.diff(found.tree.leaves_under.indptr)
    return rows.assign(
        is_refined=found.tree.covers(given, nodes) & (leaf_counts[nodes] < leaf_counts[given]),
        is_named=found.tree.leaf_column[given] == found.posterior.columns[:, 0],
    )


def _class_rows(found: Findings, rows: pd.DataFrame) -> list[dict[str, Any]]:
    """The worst first, each with the surest image that is labelled as it."""
    table = found.classes[found.classes.verdict != criteria.ABSENT]
    order = table.verdict.map(criteria.VERDICTS.index), table[["recall", "precision"]].min(axis=1), -table.images
    table = table.iloc[np.lexsort(order[::-1])[:MOST_CLASSES]]
    surest = rows[rows.is_named].sort_values("best_leaf_probability", kind="stable")
    example = dict(zip(surest.best_leaf, surest.index, strict=True))
    return [
        row
        | {
            "picture": _picture(found, example[row["class"]], 96) if row["class"] in example else "",
            "labels": {key[7:].replace("_", " "): row[key] for key in row if key.startswith("labels_") and row[key]},
        }
        for row in table.to_dict("records")
    ]


def _gallery(found: Findings, rows: pd.DataFrame) -> list[dict[str, Any]]:
    """In the given order, but no class gets a second place before the others have had one."""
    shown = rows.iloc[np.argsort(rows.groupby("best_leaf").cumcount().to_numpy(), kind="stable")[:GALLERY]]
    return [row.to_dict() | {"picture": _picture(found, position, 300)} for position, row in shown.iterrows()]


def _picture(found: Findings, row: int, size: int) -> str:
    """Empty where there are only features."""
    file = found.images.root / found.images.names[row]
    try:
        return f"data:image/jpeg;base64,{b64encode(jpeg(file, size)).decode()}"
    except InputError:
        return ""


def _curve(found: Findings) -> dict[str, Any] | None:
    """Accuracy among the surest images against their share, in percent, and where the plot's axis starts."""
    is_right = found.outcomes.is_right[np.argsort(-found.outcomes.confidence, kind="stable")]
    if len(is_right) < 2 * _LEAST_ON_CURVE:
        return None
    counts = np.unique(np.linspace(max(_LEAST_ON_CURVE, len(is_right) / 20), len(is_right), _CURVE_POINTS).astype(int))
    hits = np.cumsum(is_right)[counts - 1]
    low, high = wilson_interval(hits, counts)
    lowest = min([*low, *found.coverage.accuracy])
    return {
        "points": np.column_stack([100 * counts / len(is_right), 100 * hits / counts, low, high]).tolist(),
        "floor": max(floor for floor in (0, 50, 75, 80, 90, 95) if floor <= lowest),
    }
