"""What a model's folder asks about: the audit's sample, and next.csv or else the labels that the model doubts most."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from everylabel.common.log import log
from everylabel.common.spreadsheet import read_sheet
from everylabel.counts import AUDIT
from everylabel.model.folder import NEXT, SEPARATOR
from everylabel.review.collection import Collection

CANDIDATES = 5
_MOST_DOUBTED = 200
_SURE = 0.9


@dataclass(frozen=True)
class Question:
    image: str
    candidates: list[str] = field(default_factory=list)
    reason: str = ""


def read_audit(folder: Path, collection: Collection) -> list[str]:
    """The audit's images, by today's names, in the order in which to ask. Empty without an audit."""
    if not (folder / AUDIT).exists():
        return []
    audit = read_sheet(folder / AUDIT, ["image"])
    rows = zip(audit.image, collection.finder.rows(audit), strict=True)
    return list(dict.fromkeys(collection.names[row] if row >= 0 else name for name, row in rows))


def read_questions(folder: Path, collection: Collection) -> list[Question]:
    """The model's questions, in the order in which to ask."""
    return _listed(folder / NEXT, collection) if (folder / NEXT).exists() else _doubted(collection)


def _listed(path: Path, collection: Collection) -> list[Question]:
    rows = read_sheet(path, ["image"]).reindex(columns=["image", "candidates", "reason"], fill_value="")
    # A name may hold the separator itself.
    whole = sorted((name for name in collection.tree.nodes if SEPARATOR in name), key=len, reverse=True)
    name = re.compile(f"({'|'.join([*map(re.escape, whole), '.+?'])})(?:{re.escape(SEPARATOR)}|$)")
    return [Question(image, name.findall(names), reason) for image, names, reason in rows.itertuples(index=False)]


def _doubted(collection: Collection) -> list[Question]:
    """Probably wrong labels, then a typical image of each leaf that no label names, then the least sure."""
    log.info("The fit had no --next, which chooses better questions. The page asks about the most doubtful labels.")
    rows = collection.refined.assign(node=collection.matcher.match(collection.refined.best_leaf))
    wrong = rows[rows.wrong_probability > 0.5].sort_values("wrong_probability", ascending=False, kind="stable")
    rows = rows.sort_values("best_leaf_probability", kind="stable")
    typical = rows[rows.node >= 0].drop_duplicates("node", keep="last")
    named = collection.matcher.match(rows.given)
    kinds = {
        "Probably wrong: the image looks like something else.": wrong,
        "Typical of a class that no label names.": typical[~typical.node.isin(named)],
        "Unsure: neither the label nor the image settles it.": rows[rows.best_leaf_probability < _SURE],
    }
    asked = pd.concat([part.assign(reason=reason) for reason, part in kinds.items()]).drop_duplicates("image")
    return [
        Question(row.image, collection.likely_classes(row.image, CANDIDATES), row.reason)
        for row in asked.head(_MOST_DOUBTED).itertuples()
    ]
