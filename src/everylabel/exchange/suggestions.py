"""suggestions.csv and boxes.csv: what models say of a survey's images, in the survey's own names."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from everylabel.common.messages import InputError
from everylabel.common.spreadsheet import find_sheet, read_sheet, write_csv
from everylabel.exchange.labels import Export, Label, Region
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import TaxonMatcher
from everylabel.report.wording import printed
from everylabel.survey.paths import match_images
from everylabel.survey.sources import Sources, listed_images

# The sheets to which each source adds its own rows.
BY_SOURCE = {"suggestions": ["image", "label", "score", "source"], "boxes": ["image", *Region._fields, "source"]}
_DIGITS = 6


def suggestion_sheet(suggested: Iterable[Label], names: Mapping[str, str]) -> pd.DataFrame:
    """suggestions.csv, from models' labels with their nodes, and the images' names by key.

    Two boxes of one class count as the surer one, and two classes that are one node add up. A source's scores for an
    image are scaled down if their sum passes 1, as it does with boxes of several species.
    """
    said = [(names[label.key], label.node, label.score, label.source, label.lineage) for label in suggested]
    rows = pd.DataFrame(said, columns=[*BY_SOURCE["suggestions"], "lineage"], dtype=object).astype({"score": float})
    surest = rows.groupby(["image", "source", "label", "lineage"], sort=False).score.max()
    scores = surest.groupby(["image", "source", "label"], sort=False).sum()
    scores /= scores.groupby(["image", "source"]).transform("sum").clip(lower=1)
    return scores.round(_DIGITS).reset_index()[BY_SOURCE["suggestions"]]


def box_sheet(labels: Iterable[Label], names: Mapping[str, str], tool: str) -> pd.DataFrame:
    """boxes.csv, for the images that have a name. Boxes that people drew have the tool as their source."""
    named = (label for label in labels if label.key in names)
    rows = dict.fromkeys((names[label.key], *box, label.source or tool) for label in named for box in label.boxes)
    return pd.DataFrame(list(rows), columns=BY_SOURCE["boxes"], dtype=object)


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


def add_to_survey(outputs: list[Export], survey: Path, *, has_new_list: bool) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """Writes the survey's suggestions.csv and boxes.csv, and no other file. Gives their new rows, and an account."""
    tree, images = Hierarchy.read(Sources(survey).hierarchy_path), listed_images(survey)
    suggestions, found, account = as_suggestions(outputs, tree, images.to_numpy().tolist())
    new = {"suggestions": suggestions} | ({"boxes": found} if len(found) else {})
    earlier = {stem: read_earlier(survey, stem) for stem in new}
    for stem, sheet in new.items():
        replace_rows(survey / f"{stem}.csv", earlier[stem], sheet, suggestions)
    account.append(printed("addition", survey=survey, found=found, has_new_list=has_new_list))
    return suggestions, found, "\n".join(account)


def as_suggestions(
    outputs: list[Export], tree: Hierarchy, images: list[list[str]]
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The rows of suggestions.csv and of boxes.csv, and an account. `images` are as `match_images` takes them."""
    taxa, sheets, found, account = TaxonMatcher(tree), [], [], []
    for output in outputs:
        usable = [label for label in output.labels if not label.left_out]
        paths = list(dict.fromkeys(label.key for label in usable))
        names = match_images(paths, images)
        # The classes that count as a taxon above, and those that have no place on the list, with their total scores.
        suggested, raised, unlisted = [], defaultdict[str, float](float), defaultdict[str, float](float)
        for label in (label for label in usable if label.key in names and label.lineage):
            node, is_exact = taxa.nearest(label.lineage, label.common_name)
            if node:
                suggested.append(label._replace(node=node))
            if not is_exact:
                (raised if node else unlisted)[f"{label.name} as {node}" if node else label.name] += label.score
        sheets.append(suggestion_sheet(suggested, names))
        found.append(box_sheet(usable, names, output.title))
        faults = Counter(label.left_out for label in output.labels if label.left_out)
        strangers = [path for path in paths if path not in names]
        losses = {"faults": faults, "strangers": strangers, "raised": raised, "unlisted": unlisted}
        account.append(printed("model_output", output=output, sheet=sheets[-1], **losses))
        if not suggested:
            raise InputError("\n".join([f"No result of {output.title} fits both an image and a class.", *account]))
    return pd.concat(sheets, ignore_index=True), pd.concat(found, ignore_index=True), account
