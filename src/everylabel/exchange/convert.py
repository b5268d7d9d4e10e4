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
from everylabel.exchange.classes import Classes, checklist_sheet, join_classes
from everylabel.exchange.folder import ConvertedFolder, Origin
from everylabel.exchange.labels import Export, Label, folder_prefixes
from everylabel.exchange.photographs import Photographs
from everylabel.exchange.recognition import read_contents
from everylabel.exchange.suggestions import add_to_survey, as_suggestions, box_sheet, suggestion_sheet
from everylabel.exchange.tidying import Fates
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.taxonomy import from_frame
from everylabel.report.wording import printed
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
    if fetch and not target:
        raise InputError("Fetching needs a folder to fetch into. Give `out`.")
    if not fetch_speed > 0:
        raise InputError(f"--fetch-speed is {fetch_speed:g}, and must be above 0.")
    if target:
        if source.is_dir() and target.resolve().is_relative_to(source.resolve()):
            raise InputError(f"{target} lies within {source}, which is only read. Choose an --out beside it.")
        require_writable(target)
    is_one_file = source.is_file() and not is_archive(source)
    with reading_as(encoding), nullcontext(source) if is_one_file else as_folder(source) as unpacked:
        exports, own_checklist = read_contents(unpacked, source, question)
        if exports and join:
            join_classes(exports if exports[0].is_model_output else exports[:1], join)
        if exports and target and _is_survey_to_add_to(target, exports[0], has_new_list=bool(hierarchy)):
            suggestions, boxes, account = add_to_survey(exports, target, has_new_list=bool(hierarchy))
            return Conversion(account, suggestions=suggestions, boxes=boxes)

        folder = ConvertedFolder(target) if target else None
        checklist = Hierarchy.read(path) if (path := hierarchy or own_checklist) else None
        if checklist and not exports:
            result, origin = Conversion(printed("checklist", tree=checklist), checklist_sheet(checklist)), None
        else:
            speed = fetch_speed if fetch else None
            finder = Photographs(unpacked, target, is_archive=unpacked != source, fetch_speed=speed)
            result, origin = _as_survey(exports, checklist, finder)
            origin.question, origin.encoding = question, encoding
        if folder:
            if len(result.deployments) and "deployments" not in folder.stems:
                result.account += f"\n{target} keeps your own table of deployments."
            folder.write(result.account, vars(result), origin, exports[0].originals if exports else [])
    return result


def _is_survey_to_add_to(folder: Path, export: Export, *, has_new_list: bool) -> bool:
    """A survey that was made from this model's output is made anew if the user now brings a list."""
    if not (export.is_model_output and folder.is_dir() and find_sheet(folder, "hierarchy")):
        return False
    origin = Origin.read(folder)
    return not (has_new_list and origin and origin.tool == export.title)


def _as_survey(exports: list[Export], checklist: Hierarchy | None, finder: Photographs) -> tuple[Conversion, Origin]:
    """Settles the labels and classes, brings the images into the folder, and fills the sheets with their names there.

    The images are those of the first export, which holds people's labels. Without any, they are those of all models.
    """
    export, outputs = exports[0], [export for export in exports if export.is_model_output]
    if export.is_model_output:
        fates, hierarchy, on_classes = _without_labels(outputs, checklist, finder)
        paths = {}
    else:
        classes = Classes(finder.search(export.labels), checklist)
        fates = Fates(classes.labels)
        on_labels = f"{export.title}: {export.source}\n{fates.account()}"
        if not any(label.node for label in fates.kept + fates.suggested):
            raise InputError(f"No label of the export can be used.\n{on_labels}")
        hierarchy, paths = classes.sheet(fates.kept, fates.suggested), classes.paths_in_tool()
        on_classes = [on_labels, printed("export_notes", export=export), *classes.notes]
    images = list({label.key: label for label in fates.kept}.values())
    names, image_sheet, on_images = finder.bring(images)
    suggestions = suggestion_sheet(fates.suggested, names)
    account = [*on_classes, printed("suggestions", sheet=suggestions)]

    boxed = [] if export.is_model_output else [label for label in export.labels if label.boxes]
    showing = {label.key for label in fates.kept if boxed and label.node and label.kind != "blank"}
    too_few = len(showing & {label.key for label in boxed}) < _LEAST_BOXED * len(showing)
    boxes = box_sheet([] if too_few else boxed, names, export.title)
    if outputs:
        known_as = [[names[label.key], label.image, label.file_name] for label in images]
        tree = Hierarchy.from_taxonomy(from_frame(hierarchy, name := Path("hierarchy.csv")), name)
        added, found, on_outputs = as_suggestions(outputs, tree, known_as)
        suggestions = pd.concat([suggestions, added], ignore_index=True) if len(suggestions) else added
        boxes = pd.concat([boxes, found], ignore_index=True)
        account += on_outputs
    deployments, on_deployments = _deployments(export, {label.group for label in fates.kept})
    account += [printed("boxes", sheet=boxes, too_few=too_few), on_deployments, on_images]

    sheets = fates.sheets(names) | {"suggestions": suggestions, "boxes": boxes, "deployments": deployments}
    result = Conversion("\n".join(filter(None, account)), hierarchy, images=image_sheet, **sheets)
    keys = {name: key for key, name in names.items()}
    files = [folder + file.name for file, folder in folder_prefixes(export.originals).items()]
    return result, Origin(export.title, files, keys, paths, sorted({*suggestions.source, *boxes.source}))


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
    fates = Fates(finder.search(list(images.values())))
    account = [f"A new survey of {len(images):,} images. Nobody has labelled them."]
    if checklist:
        return fates, checklist_sheet(checklist), account
    classes = Classes(list(best.values()))
    if not classes.parents:
        raise InputError(f"The output of {outputs[0].title} names no class. Give your list with --hierarchy.")
    hierarchy = classes.sheet(classes.labels, [])
    account.append("Its classes are those that the model puts first. Give your own list with --hierarchy.")
    return fates, hierarchy, account + classes.notes


def _deployments(export: Export, cameras: set[str]) -> tuple[pd.DataFrame, str]:
    """deployments.csv, and a line for the account.

    It has only the `cameras` that the survey has images of. The others' videos or images are missing from it, so
    their days would pass for days on which nothing came.
    """
    if not export.deployments:
        return pd.DataFrame(), ""
    path, columns = export.deployments
    try:
        table = read_sheet(path, ["deployment_id", *columns])
        seen = table[table.deployment_id.isin(cameras - {""})]
        sheet = as_deployments(seen, seen.deployment_id)
    except InputError as error:
        return pd.DataFrame(), f"Warning: the export's deployments are not used. {error}"
    return sheet.dropna(axis=1, how="all"), printed("deployments", kept=len(seen), unseen=len(table) - len(seen))
