"""What `convert` tells of its work: what was kept, merged and left out, why, and what a fit still lacks."""

from collections import Counter, defaultdict

import pandas as pd

from everylabel.common.errors import and_more
from everylabel.common.file_names import is_address
from everylabel.exchange.labels import Label
from everylabel.exchange.tidying import Fates
from everylabel.survey.suggestions import OWN_SOURCE

_MOST_LISTED = 6


def account_of_labels(fates: Fates) -> list[str]:
    labelled = [(label, node) for label, node in fates.kept if node]
    images, annotators = {label.key for label, _ in labelled}, {label.annotator for label, _ in labelled} - {""}
    by = f", by {counted(len(annotators), 'annotator')}" * bool(annotators)
    classes = counted(len({node for _, node in labelled}), "class", "es")
    lines = [f"Kept: {counted(len(labelled), 'label')} of {counted(len(images), 'image')}{by}, in {classes}"]
    empty = [(label, node, label.why_empty) for label, node in fates.kept if not node]
    for title, rows in (("Kept without a label", empty), ("Merged", fates.merged), ("Left out", fates.left_out)):
        by_reason = defaultdict[str, list[Label]](list)
        for label, _, reason in rows:
            by_reason[reason].append(label)
        lines += [
            f"{title}: {counted(len(own), 'row')} of {counted(len({label.key for label in own}), 'image')}, since "
            f"{reason} (such as {own[0].place})"
            for reason, own in by_reason.items()
        ]
    return lines + ["left_out.csv lists each row that was left out."] * bool(fates.left_out)


def account_of_suggestions(sheet: pd.DataFrame) -> list[str]:
    lines = [
        f"Suggestions by {source}: {counted(len(own), 'row')} for {counted(own.image.nunique(), 'image')}, in "
        + counted(own.label.nunique(), "class", "es")
        for source, own in sheet.groupby("source", sort=False)
    ]
    if (sheet.source == OWN_SOURCE).any():
        lines.append(
            f"Warning: the suggestions by {OWN_SOURCE} were learned from these labels, so they would vouch for them. "
            "Delete their rows from suggestions.csv before another fit."
        )
    return lines


def account_of_boxes(sheet: pd.DataFrame) -> list[str]:
    line = f"Boxes: {len(sheet):,} in {counted(sheet.image.nunique(), 'image')}. A fit looks at the part around them."
    return [line] if len(sheet) else []


def account_of_images(
    here: int, lacking: list[str], faults: Counter[str], contested: list[str], original_names: list[str]
) -> list[str]:
    """`contested` are files that several images' names lead to, and `original_names` those of lacking images."""
    addresses = sum(map(is_address, lacking))
    counts = {"on this disk": here, "only as web addresses": addresses, "not found": len(lacking) - addresses}
    lines = ["Images: " + ", ".join(f"{count:,} {state}" for state, count in counts.items() if count)]
    lines += [f"  Not fetched: {count:,}, since {fault}" for fault, count in faults.items()]
    if contested:
        lines.append(
            f"Warning: the names of several images lead to the one file {contested[0]}, so it is used for none. Put "
            f"each camera's files into a folder of its own.{and_more(len(contested), 'such file')}"
        )
    if not lacking:
        return lines
    can_fetch = any(name.lower().startswith(("http://", "https://")) for name in lacking)
    named = f" under the names that images.csv has as file_name (such as {original_names[0]})" if original_names else ""
    ways = ["run this again with --fetch"] * can_fetch + [f"put the files into images/ in the new folder{named}"]
    lines.append(
        f"`everylabel fit` needs those that are not here: {', '.join(ways)}, or add a features.npy with a row per "
        + "row of images.csv."
        + " `fit --skip-broken` goes on without them." * bool(here)
        + " `votes --votes-only` needs none."
    )
    return lines


def counted(count: int, noun: str, plural: str = "s") -> str:
    return f"{count:,} {noun}{plural * (count != 1)}"


def listed(names: list[str]) -> str:
    return ", ".join(names[:_MOST_LISTED]) + and_more(len(names) - _MOST_LISTED + 1, "name")
