"""What a fit has changed since the one before it in the same folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from everylabel.common.files import damage_reported, read_json
from everylabel.common.spreadsheet import read_sheet
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import LabelMatcher
from everylabel.model.folder import CARD, CHANGES, REFINED, unchanging

_COUNTS = {
    "trusted": "Annotators named by --trust",
    "training_images": "Training images",
    "boxes": "Images with a box",
    "answers": "Answers",
    "flagged": "Probably wrong",
}


@dataclass(frozen=True)
class Changes:
    table: pd.DataFrame  # a row per image whose refined label differs
    sentences: list[str]


def changes_since(
    folder: Path, tree: Hierarchy, refined: pd.DataFrame, facts: dict[str, Any], answered: set[str]
) -> Changes | None:
    """The changes, or None where the folder holds no earlier fit. The folder must have passed `require_replaceable`."""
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
        answered=np.where(table.image.isin(answered), "true", "false"),
    )

    kinds = ", ".join(f"{count:,} {kind}" for kind, count in table.change.value_counts().items())
    sentences = [f"Refined labels that changed: {len(table):,}" + (f" ({kinds}), listed in {CHANGES}" if kinds else "")]
    with damage_reported(folder / CARD, "Copy the model again, or fit into a new folder."):
        old = _in_words(card)
    new = _in_words(facts)
    sentences += [f"{title}: {old[title]} before, {new[title]} now" for title in new if old[title] != new[title]]
    return Changes(table, sentences)


def _in_words(card: dict[str, Any]) -> dict[str, str]:
    """A card's counts and its main options, since a new option may have changed more than the answers did."""
    scored, backbone = card.get("accuracy"), card.get("backbone")
    return {
        "Features": f"{backbone['name']} at {backbone['image_size']} px" if backbone else "features.npy",
        "Method": card.get("method", ""),
        **{title: f"{card.get(key, 0):,}" for key, title in _COUNTS.items()},
        "Accuracy": f"{scored['top1']:.1f}% on {scored['images']:,} {scored['on']}" if scored else "not measured",
    }
