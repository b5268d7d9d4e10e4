"""What a fit has changed since the one before it in the same folder."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from everylabel.common.files import damage_reported, read_json
from everylabel.common.spreadsheet import read_sheet
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import LabelMatcher
from everylabel.model.folder import CARD, REFINED, unchanging
from everylabel.report.terminal import printed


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
