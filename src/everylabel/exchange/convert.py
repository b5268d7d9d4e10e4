"""The course of `everylabel convert`: from a tool's export or a model's output to a folder that `fit` reads."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

import pandas as pd

from everylabel.common.archives import as_folder, is_archive
from everylabel.common.files import require_writable
from everylabel.common.messages import InputError
from everylabel.common.spreadsheet import find_sheet, read_sheet
from everylabel.common.text import reading_as
from everylabel.exchange.boxes import box_sheet
from everylabel.exchange.classes import checklist_sheet, classes_of, hierarchy_sheet, join_classes, paths_in_tool
from everylabel.exchange.folder import ConvertedFolder, Origin
from everylabel.exchange.labels import Export, Label, folder_prefixes
from everylabel.exchange.photographs import Photographs
from everylabel.exchange.recognition import read_contents
from everylabel.exchange.suggestions import (
    account_of_boxes,
    account_of_suggestions,
    add_to_survey,
    as_suggestions,
    suggestion_sheet,
)
from everylabel.exchange.tidying import Fates, fate_sheet, tidy
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.taxonomy import from_frame
from everylabel.survey.deployments import as_deployments

_LEAST_BOXED = 0.9  # of the images that show something; with fewer, a model would compare close-ups with whole frames


@dataclass
class Conversion:
    """The tables of a survey. A checklist gives only the hierarchy, and an addition only suggestions and boxes."""

    account: str
    hierarchy: pd.DataFrame = field(default_factory=pd.DataFrame)  # child, parent, and where known rank and synonyms
    # image, label, and where known annotator, group, sequence, time, count and the tool's ids
    labels: pd.DataFrame = field(default_factory=pd.DataFrame)
    images: pd.DataFrame = field(default_factory=pd.DataFrame)  # image, and where known url and file_name
    left_out: pd.DataFrame = field(default_factory=pd.DataFrame)  # source, image, label, reason
    merged: pd.DataFrame = field(default_factory=pd.DataFrame)  # likewise
    suggestions: pd.DataFrame = field(default_factory=pd.DataFrame)  # image, label, score, source
    boxes: pd.DataFrame = field(default_factory=pd.DataFrame)  # image, x, y, width, height, category, score, source
    mixed: pd.DataFrame = field(default_factory=pd.DataFrame)  # image, label, group, time, count
    deployments: pd.DataFrame = field(default_factory=pd.DataFrame)  # camera, start, end, latitude, longitude


def convert(
    source: str | Path,
    out: str | Path | None = None,
    *,
    hierarchy: str | Path | None = None,
    question: str | None = None,
    join: Mapping[str, str] | None = None,
    fetch: bool = False,
    fetch_speed: float = 1,
    encoding: str | None = None,
) -> Conversion:
    """Converts the file, folder or archive `source`. Without `out`, nothing is written.

    If `source` is a model's output and `out` a survey already, only its suggestions.csv and boxes.csv are written.
    `hierarchy` is a checklist, `question` names the one whose answers are the labels, and `join` maps names of classes
    to those that they count as. `fetch` downloads the images, at `fetch_speed` times the usual limits. `encoding` is
    that of tables which are not in UTF-8.
    """
    source, target = Path(source), None if out is None else Path(out)
    _require_options(source, target, fetch, fetch_speed)
    is_one_file = source.is_file() and not is_archive(source)
    with reading_as(encoding), nullcontext(source) if is_one_file else as_folder(source) as unpacked:
        by_people, outputs, own_checklist = read_contents(unpacked, source, question)
        export = by_people or next(iter(outputs), None)
        if export and join:
            join_classes([by_people] if by_people else outputs, join)
        if export and not by_people and target and _is_survey_to_add_to(target, export, has_new_list=bool(hierarchy)):
            suggestions, boxes, account = add_to_survey(outputs, target)
            account += [f"{target} keeps its own hierarchy, so --hierarchy is not used."] * bool(hierarchy)
            return Conversion("\n".join(account), suggestions=suggestions, boxes=boxes)

        folder = ConvertedFolder(target) if target else None
        checklist = Hierarchy.read(path) if (path := hierarchy or own_checklist) else None
        if export:
            speed = fetch_speed if fetch else None
            finder = Photographs(unpacked, target, is_archive=unpacked != source, fetch_speed=speed)
            result, origin = _as_survey(export, outputs, checklist, finder)
            origin.question, origin.encoding = question, encoding
        else:
            assert checklist
            result, origin = _of_checklist(checklist), None
        if folder:
            if len(result.deployments) and "deployments" not in folder.stems:
                result.account += f"\n{target} keeps your own table of deployments."
            folder.write(result.account, vars(result), origin, export.originals if export else [])
    return result


def _require_options(source: Path, target: Path | None, fetch: bool, fetch_speed: float) -> None:
    if fetch and not target:
        raise InputError("Fetching needs a folder to fetch into. Give `out`.")
    if not fetch_speed > 0:
        raise InputError(f"--fetch-speed is {fetch_speed:g}, and must be above 0.")
    if target and source.is_dir() and target.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{target} lies within {source}, which is only read. Choose an --out beside it.")
    if target:
        require_writable(target)


def _is_survey_to_add_to(folder: Path, output: Export, *, has_new_list: bool) -> bool:
    """A survey that was made from this model's output is made anew if the user now brings a list."""
    if not (folder.is_dir() and find_sheet(folder, "hierarchy")):
        return False
    origin = Origin.read(folder)
    return not (has_new_list and origin and origin.tool == output.title)


def _of_checklist(tree: Hierarchy) -> Conversion:
    account = (
        f"Checklist: {len(tree.leaves):,} leaves among {len(tree):,} nodes, with {len(tree.other_names):,} other names."
        "\nIt holds no labels. Put your labels.csv beside hierarchy.csv."
    )
    return Conversion(account, checklist_sheet(tree))


def _as_survey(
    export: Export, outputs: list[Export], checklist: Hierarchy | None, finder: Photographs
) -> tuple[Conversion, Origin]:
    """Settles the labels and classes, brings the images into the folder, and fills the sheets with their names there.

    `export` holds people's labels or, if there are none, is the first of the models' `outputs`.
    """
    if export.is_model_output:
        (fates, hierarchy, account), paths = _without_labels(outputs, checklist, finder), dict[str, list[str]]()
    else:
        fates, hierarchy, account, paths = _with_labels(export, checklist, finder)
    images = list({label.key: label for label in fates.kept}.values())
    names, image_sheet, on_images = finder.bring(images)
    suggestions = suggestion_sheet(fates.suggested, names)
    account += account_of_suggestions(suggestions)
    boxes, on_boxes = _own_boxes(export, fates, names)
    if outputs:
        known_as = [[names[label.key], label.image, label.file_name] for label in images]
        tree = Hierarchy.from_taxonomy(from_frame(hierarchy, name := Path("hierarchy.csv")), name)
        added, found, on_outputs = as_suggestions(outputs, tree, known_as)
        suggestions = pd.concat([suggestions, added], ignore_index=True) if len(suggestions) else added
        boxes = pd.concat([boxes, found], ignore_index=True)
        account += on_outputs
    deployments, on_deployments = _deployments(export, {label.group for label in fates.kept})
    result = Conversion(
        "\n".join(account + on_boxes + account_of_boxes(boxes) + on_deployments + on_images),
        hierarchy,
        fates.label_sheet(names),
        image_sheet,
        fate_sheet(fates.left_out),
        fate_sheet(fates.merged),
        suggestions,
        boxes,
        fates.mixed_sheet(),
        deployments,
    )
    keys = {name: key for key, name in names.items()}
    files = [folder + file.name for file, folder in folder_prefixes(export.originals).items()]
    return result, Origin(export.title, files, keys, paths, sorted({*suggestions.source, *boxes.source}))


def _with_labels(
    export: Export, checklist: Hierarchy | None, finder: Photographs
) -> tuple[Fates, pd.DataFrame, list[str], dict[str, list[str]]]:
    """What becomes of people's labels, hierarchy.csv, an account, and the tool's own path to each class."""
    classes, labels = classes_of(finder.search(export.labels), checklist)
    fates = tidy(labels)
    account = [f"{export.title}: {export.source}", *fates.account()]
    if not any(label.node for label in fates.kept + fates.suggested):
        raise InputError("\n".join(["No label of the export can be used.", *account]))
    hierarchy = hierarchy_sheet(classes, fates.kept, fates.suggested)
    return fates, hierarchy, account + export.all_notes() + classes.notes, paths_in_tool(classes, labels)


def _without_labels(
    outputs: list[Export], checklist: Hierarchy | None, finder: Photographs
) -> tuple[Fates, pd.DataFrame, list[str]]:
    """The models' images, hierarchy.csv and an account. Without a checklist, the classes are those put first."""
    best: dict[tuple[str, str], Label] = {}
    for label in (label for output in outputs for label in output.labels if not label.left_out):
        best[label.key, label.source] = max(best.get((label.key, label.source), label), label, key=attrgetter("score"))
    if not best:
        raise InputError(f"The output of {outputs[0].title} has a result for no image.")
    images = {key: label.without_model() for (key, _), label in best.items()}
    fates = tidy(finder.search(list(images.values())))
    account = [f"A new survey of {len(images):,} images. Nobody has labelled them."]
    if checklist:
        return fates, checklist_sheet(checklist), account
    classes, labels = classes_of(list(best.values()))
    if not classes.parents:
        raise InputError(f"The output of {outputs[0].title} names no class. Give your list with --hierarchy.")
    hierarchy = hierarchy_sheet(classes, labels, [])
    account.append("Its classes are those that the model puts first. Give your own list with --hierarchy.")
    return fates, hierarchy, account + classes.notes


def _own_boxes(export: Export, fates: Fates, names: Mapping[str, str]) -> tuple[pd.DataFrame, list[str]]:
    """The boxes that come with people's labels, and a note if they are too few."""
    boxed = [] if export.is_model_output else [label for label in export.labels if label.boxes]
    showing = {label.key for label in fates.kept if boxed and label.node and label.kind != "blank"}
    if len(showing & {label.key for label in boxed}) >= _LEAST_BOXED * len(showing):
        return box_sheet(boxed, names, export.title), []
    return box_sheet([], names, ""), ["The export's boxes are not used, since many of its labelled images have none."]


def _deployments(export: Export, cameras: set[str]) -> tuple[pd.DataFrame, list[str]]:
    """deployments.csv, and lines for the account.

    It has only the `cameras` that the survey has images of. The others' videos or images are missing from it, so
    their days would pass for days on which nothing came.
    """
    if not export.deployments:
        return pd.DataFrame(), []
    path, columns = export.deployments
    try:
        table = read_sheet(path, ["deployment_id", *columns])
        is_seen = table.deployment_id.isin(cameras - {""})
        sheet = as_deployments(table[is_seen], table.deployment_id[is_seen])
    except InputError as error:
        return pd.DataFrame(), [f"Warning: the export's deployments are not used. {error}"]
    unseen = f" Left out: {(~is_seen).sum():,} of which the survey has no image." * (not is_seen.all())
    account = f"Deployments: {len(sheet):,}, for the cameras' effort and places.{unseen}"
    return sheet.dropna(axis=1, how="all"), [account]
