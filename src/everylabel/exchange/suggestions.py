"""suggestions.csv: what models say of a survey's images, in the survey's own names for images and classes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from everylabel.common.messages import InputError, counted, listed
from everylabel.common.spreadsheet import find_sheet, read_sheet, write_csv
from everylabel.exchange import boxes
from everylabel.exchange.labels import Export, Label, as_table
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import TaxonMatcher
from everylabel.survey.model_outputs import OWN_SOURCE
from everylabel.survey.paths import match_images
from everylabel.survey.sources import Sources, listed_images

COLUMNS = ["image", "label", "score", "source"]
BY_SOURCE = {"suggestions": COLUMNS, "boxes": boxes.COLUMNS}  # the sheets to which each source adds its own rows
_DIGITS = 6


def suggestion_sheet(suggested: Iterable[Label], names: Mapping[str, str]) -> pd.DataFrame:
    """suggestions.csv, from models' labels with their nodes, and the images' names by key.

    Two boxes of one class count as the surer one, and two classes that are one node add up. A source's scores for an
    image are scaled down if their sum passes 1, as it does with boxes of several species.
    """
    rows = as_table(suggested)
    rows = rows.assign(image=rows.key.map(names), label=rows.node, score=rows.score.astype(float))
    surest = rows.groupby(["image", "source", "label", "lineage"], sort=False).score.max()
    scores = surest.groupby(["image", "source", "label"], sort=False).sum()
    scores /= scores.groupby(["image", "source"]).transform("sum").clip(lower=1)
    return scores.round(_DIGITS).reset_index()[COLUMNS]


def read_earlier(folder: Path, stem: str) -> pd.DataFrame:
    """The rows that a folder has already in one of `BY_SOURCE`, with any further columns."""
    path, columns = find_sheet(folder, stem) if folder.is_dir() else None, BY_SOURCE[stem]
    if path is None:
        return pd.DataFrame(columns=columns, dtype=object)
    if path.name != f"{stem}.csv":
        raise InputError(f"Nothing can be added to {path}. Save it as {stem}.csv, and move the other away.")
    sheet = read_sheet(path, columns[:3])
    return sheet.reindex(columns=list(dict.fromkeys([*columns, *sheet])), fill_value="")


def replace_rows(path: Path, earlier: pd.DataFrame, new: pd.DataFrame, seen: pd.DataFrame) -> None:
    """What a source now says of an image that it has `seen` replaces what it said before. All other rows stay."""
    replaced = {pair for sheet in (new, seen) for pair in zip(sheet.image, sheet.source, strict=True)}
    stays = [pair not in replaced for pair in zip(earlier.image, earlier.source, strict=True)]
    whole = pd.concat([earlier.loc[stays].astype(object), new.astype(object)])
    if len(whole):
        write_csv(path, whole)
    else:
        path.unlink(missing_ok=True)


def add_to_survey(outputs: list[Export], survey: Path) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Writes the survey's suggestions.csv and boxes.csv, and no other file. Gives their new rows, and an account."""
    tree, images = Hierarchy.read(Sources(survey).hierarchy_path), listed_images(survey)
    suggestions, found, account = as_suggestions(outputs, tree, images.to_numpy().tolist())
    new = {"suggestions": suggestions} | ({"boxes": found} if len(found) else {})
    earlier = {stem: read_earlier(survey, stem) for stem in new}
    for stem, sheet in new.items():
        replace_rows(survey / f"{stem}.csv", earlier[stem], sheet, suggestions)
    changed = " and ".join(f"{stem}.csv" for stem in new)
    return suggestions, found, [*account, *account_of_boxes(found), f"In {survey}, nothing has changed but {changed}."]


def as_suggestions(
    outputs: list[Export], tree: Hierarchy, images: list[list[str]]
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The rows of suggestions.csv and of boxes.csv, and an account. `images` are as `match_images` takes them."""
    taxa, sheets, found, account = TaxonMatcher(tree), [], [], []
    for output in outputs:
        account += [f"{output.title}: {output.source}", *output.notes]
        faults = Counter(label.left_out for label in output.labels if label.left_out)
        account += [f"Left out: {counted(count, 'row')}, since {fault}" for fault, count in faults.items()]
        usable = [label for label in output.labels if not label.left_out]
        paths = list(dict.fromkeys(label.key for label in usable))
        names = match_images(paths, images)
        if strangers := [path for path in paths if path not in names]:
            account.append(
                f'Left out: {counted(len(strangers), "image")}, such as "{strangers[0]}", since no image of the survey '
                "has that name, or several do"
            )
        suggested, raised, unlisted = [], defaultdict[str, float](float), defaultdict[str, float](float)
        for label in (label for label in usable if label.key in names and label.lineage):
            node, is_exact = taxa.nearest(label.lineage, label.common_name)
            if node:
                suggested.append(label._replace(node=node))
            if not is_exact:
                (raised if node else unlisted)[f"{label.name} as {node}" if node else label.name] += label.score
        if raised:
            account.append(f"Not on the list, and so counted as a taxon above: {listed(_likeliest_first(raised))}.")
        if unlisted:
            account.append(
                f"Not on the list, and so left out: {listed(_likeliest_first(unlisted))}. If the list has one of them "
                "under another name, add this name to its column synonyms."
            )
        if not suggested:
            raise InputError("\n".join([f"No result of {output.title} fits both an image and a class.", *account]))
        sheets.append(suggestion_sheet(suggested, names))
        found.append(boxes.box_sheet(usable, names, output.title))
        account += account_of_suggestions(sheets[-1])
    return pd.concat(sheets, ignore_index=True), pd.concat(found, ignore_index=True), account


def _likeliest_first(scores: dict[str, float]) -> list[str]:
    return sorted(scores, key=lambda name: -scores[name])


def account_of_suggestions(sheet: pd.DataFrame) -> list[str]:
    lines = [
        f"Suggestions by {source}: {counted(len(own), 'row')} for {counted(own.image.nunique(), 'image')}, in "
        + counted(own.label.nunique(), "class", "classes")
        for source, own in sheet.groupby("source", sort=False)
    ]
    if (sheet.source == OWN_SOURCE).any():
        lines.append(f"A fit leaves out those by {OWN_SOURCE}, which were learned from these labels.")
    return lines


def account_of_boxes(sheet: pd.DataFrame) -> list[str]:
    line = f"Boxes: {len(sheet):,} in {counted(sheet.image.nunique(), 'image')}. A fit looks at the part around them."
    return [line] if len(sheet) else []
