"""The course of `everylabel convert`: from a tool's export or a model's output to a folder that `fit` reads."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path

import pandas as pd

from everylabel.common.archives import as_folder, is_archive
from everylabel.common.errors import InputError
from everylabel.common.outputs import require_writable
from everylabel.common.spreadsheet import find_sheet
from everylabel.common.text import reading_as
from everylabel.exchange.account import account_of_boxes, account_of_labels, account_of_suggestions
from everylabel.exchange.boxes import are_mostly_boxed, box_sheet
from everylabel.exchange.checklist import place_in
from everylabel.exchange.classes import (
    checklist_sheet,
    classes_of,
    hierarchy_sheet,
    paths_in_tool,
    set_species_beside_subspecies,
    tree_of,
)
from everylabel.exchange.folder import (
    ConvertedFolder,
    deployment_sheet,
    fate_sheet,
    image_sheet,
    label_sheet,
    mixed_sheet,
)
from everylabel.exchange.joining import joined, note_on_lookalikes
from everylabel.exchange.labels import Export, Label
from everylabel.exchange.origin import Origin, archive_names
from everylabel.exchange.photographs import ImageFinder
from everylabel.exchange.recognition import read_contents
from everylabel.exchange.suggestions import add_to_survey, as_suggestions, suggestion_sheet
from everylabel.exchange.tidying import Fates, tidy
from everylabel.hierarchy import Hierarchy
from everylabel.survey.paths import paths_of


@dataclass(frozen=True)
class Conversion:
    """Of a checklist there is only the hierarchy, and of what is added to a survey only suggestions and boxes."""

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


@dataclass(frozen=True)
class _Survey:
    """An export once its labels and classes are settled, and before its images have their names."""

    export: Export
    fates: Fates
    hierarchy: pd.DataFrame
    paths: dict[str, list[str]]  # as `Origin` has them
    account: list[str]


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

    `hierarchy` is a checklist, and `join` maps names of classes to those that they count as. If `source` is a model's
    output and `out` a survey already, only its suggestions.csv and boxes.csv are written.
    """
    source, target = Path(source), None if out is None else Path(out)
    _require_options(source, target, fetch, fetch_speed)
    is_one_file = source.is_file() and not is_archive(source)
    with reading_as(encoding), nullcontext(source) if is_one_file else as_folder(source) as unpacked:
        contents = read_contents(unpacked, source, question)
        outputs = contents.model_outputs
        if contents.export:
            (export,) = joined([contents.export], join or {})
        elif outputs:
            outputs = joined(outputs, join or {})
            if target and _is_survey_to_add_to(target, outputs[0], has_new_list=bool(hierarchy)):
                suggestions, boxes, account = add_to_survey(outputs, target)
                account += [f"{target} keeps its own hierarchy, so --hierarchy is not used."] * bool(hierarchy)
                return Conversion("\n".join(account), suggestions=suggestions, boxes=boxes)

        folder = ConvertedFolder(target) if target else None
        checklist = Hierarchy.read(path) if (path := hierarchy or contents.checklist) else None
        finder = ImageFinder(
            unpacked, target, is_archive=unpacked != source, fetch_speed=fetch_speed if fetch else None
        )
        if contents.export or outputs:
            survey = (
                _of_export(export, checklist, finder) if contents.export else _of_outputs(outputs, checklist, finder)
            )
            result, origin = _with_images(survey, outputs, finder)
            if folder:
                origin = replace(origin, question=question, encoding=encoding)
                if folder.has_own_deployments and len(result.deployments):
                    result = replace(result, account=f"{result.account}\n{target} keeps your own table of deployments.")
                folder.write(result.account, vars(result), origin, survey.export.originals)
        else:
            assert checklist
            result = _of_checklist(checklist)
            if folder:
                folder.write(result.account, vars(result), None, [])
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


def _of_export(export: Export, checklist: Hierarchy | None, finder: ImageFinder) -> _Survey:
    labels = finder.search(export.labels)
    classes, nodes = classes_of(labels)
    nodes = place_in(checklist, classes, nodes) if checklist else nodes
    fates = tidy(labels, nodes)
    account = [f"{export.title}: {export.source}", *account_of_labels(fates)]
    labelled, suggested = ([node for _, node in rows if node] for rows in (fates.kept, fates.suggested))
    if not (labelled or suggested):
        raise InputError("\n".join(["No label of the export can be used.", *account]))
    set_species_beside_subspecies(classes, labelled + suggested)
    hierarchy = hierarchy_sheet(classes, labelled, suggested)
    account += filter(None, [*export.notes, note_on_lookalikes(export), *classes.notes])
    return _Survey(export, fates, hierarchy, paths_in_tool(classes, labels, nodes), account)


def _of_outputs(outputs: list[Export], checklist: Hierarchy | None, finder: ImageFinder) -> _Survey:
    """A survey without labels. Without a checklist, its classes are those that a model puts first for some image."""
    best: dict[tuple[str, str], Label] = {}
    for label in (label for output in outputs for label in output.labels if not label.left_out):
        best[label.key, label.source] = max(best.get((label.key, label.source), label), label, key=attrgetter("score"))
    if not best:
        raise InputError(f"The output of {outputs[0].title} has a result for no image.")
    images = {key: label.without_model() for (key, _), label in best.items()}
    fates = tidy(finder.search(list(images.values())), [""] * len(images))
    account = [f"A new survey of {len(images):,} images. Nobody has labelled them."]
    if checklist:
        return _Survey(outputs[0], fates, checklist_sheet(checklist), {}, account)
    classes, nodes = classes_of(list(best.values()))
    if not any(nodes):
        raise InputError(f"The output of {outputs[0].title} names no class. Give your list with --hierarchy.")
    set_species_beside_subspecies(classes, nodes)
    hierarchy = hierarchy_sheet(classes, nodes, ())
    account.append("Its classes are those that the model puts first. Give your own list with --hierarchy.")
    return _Survey(outputs[0], fates, hierarchy, {}, account + classes.notes)


def _with_images(survey: _Survey, outputs: list[Export], finder: ImageFinder) -> tuple[Conversion, Origin]:
    """Brings the images into the folder, and fills the sheets with their names there."""
    fates, account = survey.fates, list(survey.account)
    images = list({label.key: label for label, _ in fates.kept}.values())
    named = finder.bring(images)
    suggestions = suggestion_sheet(fates.suggested, named.names)
    account += account_of_suggestions(suggestions)
    boxes, on_boxes = _own_boxes(survey, named.names)
    if outputs:
        known_as = paths_of((named.names[label.key], label.image, label.file_name) for label in images)
        added, found, on_outputs = as_suggestions(outputs, tree_of(survey.hierarchy), known_as)
        suggestions = pd.concat([suggestions, added], ignore_index=True) if len(suggestions) else added
        boxes = pd.concat([boxes, found], ignore_index=True)
        account += on_outputs
    deployments, on_deployments = deployment_sheet(survey.export, {label.group for label, _ in fates.kept})
    result = Conversion(
        "\n".join(account + on_boxes + account_of_boxes(boxes) + on_deployments + named.account),
        survey.hierarchy,
        label_sheet(fates.kept, named.names),
        image_sheet(images, named.names, named.original_names),
        fate_sheet(fates.left_out),
        fate_sheet(fates.merged),
        suggestions,
        boxes,
        mixed_sheet(fates.left_out),
        deployments,
    )
    keys = {name: key for key, name in named.names.items()}
    files = archive_names(survey.export.originals)
    return result, Origin(survey.export.title, files, keys, survey.paths, sorted({*suggestions.source, *boxes.source}))


def _own_boxes(survey: _Survey, names: Mapping[str, str]) -> tuple[pd.DataFrame, list[str]]:
    """Those that come with people's labels, and a note if they are too few."""
    labels = [] if survey.export.is_model_output else [label for label in survey.export.labels if label.boxes]
    if not labels or are_mostly_boxed(survey.fates.kept, {label.key for label in labels}):
        return box_sheet(labels, names, survey.export.title), []
    return box_sheet([], names, ""), ["The export's boxes are not used, since many of its labelled images have none."]
