"""suggestions.csv: what models say of a survey's images, in the survey's own names for images and classes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from everylabel.common.errors import InputError
from everylabel.common.spreadsheet import find_sheet, read_sheet, write_csv
from everylabel.exchange.account import account_of_suggestions, counted, listed
from everylabel.exchange.labels import Export, Label
from everylabel.exchange.survey import read_survey_hierarchy, survey_images
from everylabel.exchange.taxa import TaxonMatcher
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.lineages import Lineage
from everylabel.survey.paths import match_images, paths_of

SUGGESTIONS = "suggestions.csv"
COLUMNS = ["image", "label", "score", "source"]
_DIGITS = 6


def suggestion_sheet(suggested: Iterable[tuple[Label, str]], names: Mapping[str, str]) -> pd.DataFrame:
    """From models' labels with their nodes, and the images' names by key.

    Two boxes of one class count as the surer one, and two classes that are one node add up. A source's scores for an
    image are scaled down if their sum passes 1, as it does with boxes of several species.
    """
    surest = defaultdict[tuple[str, str, str, Lineage], float](float)
    for label, node in suggested:
        key = names[label.key], label.source, node, label.lineage
        surest[key] = max(surest[key], label.score)
    scores, totals = defaultdict[tuple[str, str, str], float](float), defaultdict[tuple[str, str], float](float)
    for (image, source, node, _), score in surest.items():
        scores[image, source, node] += score
        totals[image, source] += score
    rows = [
        (image, node, round(score / max(1, totals[image, source]), _DIGITS), source)
        for (image, source, node), score in scores.items()
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def read_earlier(folder: Path) -> pd.DataFrame:
    """The suggestions that a folder has already, with any further columns."""
    path = find_sheet(folder, "suggestions") if folder.is_dir() else None
    if path is None:
        return pd.DataFrame(columns=COLUMNS, dtype=object)
    if path.name != SUGGESTIONS:
        raise InputError(f"Suggestions cannot be added to {path}. Save it as {SUGGESTIONS}, and move the other away.")
    sheet = read_sheet(path, COLUMNS[:3])
    return sheet.reindex(columns=list(dict.fromkeys([*COLUMNS, *sheet])), fill_value="")


def write_suggestions(folder: Path, earlier: pd.DataFrame, new: pd.DataFrame) -> None:
    """What a source now says of an image replaces what it said before. All other rows stay."""
    replaced = set(zip(new.image, new.source, strict=True))
    stays = [pair not in replaced for pair in zip(earlier.image, earlier.source, strict=True)]
    whole = pd.concat([earlier.loc[stays].astype(object), new.astype(object)])
    if len(whole):
        write_csv(folder / SUGGESTIONS, whole)
    else:
        (folder / SUGGESTIONS).unlink(missing_ok=True)


def add_to_survey(outputs: list[Export], survey: Path) -> tuple[pd.DataFrame, list[str]]:
    """Writes the survey's suggestions.csv, and no other file. Gives the new rows, and an account."""
    tree, earlier, images = read_survey_hierarchy(survey), read_earlier(survey), survey_images(survey)
    known_as = paths_of(zip(images.image, images.file, images.file_name, images.url, strict=True))
    suggestions, account = as_suggestions(outputs, tree, known_as)
    write_suggestions(survey, earlier, suggestions)
    return suggestions, [*account, f"Of the files in {survey}, only {SUGGESTIONS} has changed."]


def as_suggestions(
    outputs: list[Export], tree: Hierarchy, known_as: Mapping[str, set[str]]
) -> tuple[pd.DataFrame, list[str]]:
    """The rows of suggestions.csv, and an account. `known_as` is as `match_images` takes it."""
    taxa, sheets, account = TaxonMatcher(tree), [], []
    for output in outputs:
        account += [f"{output.title}: {output.source}", *output.notes]
        faults = Counter(label.left_out for label in output.labels if label.left_out)
        account += [f"Left out: {counted(count, 'row')}, since {fault}" for fault, count in faults.items()]
        usable = [label for label in output.labels if not label.left_out]
        paths = list(dict.fromkeys(label.key for label in usable))
        names = match_images(paths, known_as)
        if strangers := [path for path in paths if path not in names]:
            account.append(
                f'Left out: {counted(len(strangers), "image")}, such as "{strangers[0]}", since no image of the survey '
                "has that name, or several do"
            )
        suggested, raised, unlisted = [], defaultdict[str, float](float), defaultdict[str, float](float)
        for label in (label for label in usable if label.key in names and label.lineage):
            node, is_exact = taxa.nearest(label.lineage, label.common_name)
            if node:
                suggested.append((label, node))
            if not is_exact:
                name = label.lineage[-1][1]
                (raised if node else unlisted)[f"{name} as {node}" if node else name] += label.score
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
        account += account_of_suggestions(sheets[-1])
    return pd.concat(sheets, ignore_index=True), account


def _likeliest_first(scores: dict[str, float]) -> list[str]:
    return sorted(scores, key=lambda name: -scores[name])
