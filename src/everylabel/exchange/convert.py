"""The course of `everylabel convert`: from a tool's export or a model's output to a folder that `fit` reads."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any

import pandas as pd

from everylabel.common.archives import as_folder, is_archive
from everylabel.common.files import require_writable
from everylabel.common.messages import InputError
from everylabel.common.spreadsheet import find_sheet, read_sheet
from everylabel.common.text import reading_as
from everylabel.exchange.classes import Classes, checklist_sheet, join_classes
from everylabel.exchange.folder import BY_SOURCE, ConvertedFolder, Origin, add_rows
from everylabel.exchange.labels import Export, Label, folder_prefixes
from everylabel.exchange.options import ConvertOptions
from everylabel.exchange.photographs import Photographs
from everylabel.exchange.recognition import read_contents
from everylabel.exchange.tidying import Fates
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import TaxonMatcher
from everylabel.hierarchy.taxonomy import from_frame
from everylabel.report.wording import printed
from everylabel.survey.deployments import as_deployments
from everylabel.survey.paths import match_images
from everylabel.survey.sources import Sources, listed_images

_LEAST_BOXED = 0.9  # of the images that show something; with fewer, a model would compare close-ups with whole frames
_DIGITS = 6  # of a score


@dataclass
class Conversion:
    """The tables of a survey. A checklist gives only the hierarchy, and an addition only suggestions and boxes."""

    account: str = ""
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

    def tell(self, *lines: str) -> None:
        """Adds to the account those lines that are not empty."""
        self.account = "\n".join(filter(None, [self.account, *lines]))


def convert(
    source: str | Path, out: str | Path | None = None, *, join: Mapping[str, str] | None = None, **given: Any
) -> Conversion:
    """Converts the file, folder or archive `source`. Without `out`, nothing is written.

    If `source` is a model's output and `out` a survey already, only its suggestions.csv and boxes.csv are written.
    `join` maps names of classes to those that they count as. `given` are any of the `ConvertOptions`.
    """
    source, target, options = Path(source), None if out is None else Path(out), ConvertOptions.of(given)
    if options.fetch and not target:
        raise InputError("Fetching needs a folder to fetch into. Give `out`.")
    if target:
        if source.is_dir() and target.resolve().is_relative_to(source.resolve()):
            raise InputError(f"{target} lies within {source}, which is only read. Choose an --out beside it.")
        require_writable(target)
    is_one_file = source.is_file() and not is_archive(source)
    with reading_as(options.encoding), nullcontext(source) if is_one_file else as_folder(source) as unpacked:
        exports, own_checklist = read_contents(unpacked, source, options.question)
        if exports and join:
            join_classes(exports if exports[0].is_model_output else exports[:1], join)
        if exports and target and _is_survey_to_add_to(target, exports[0], has_new_list=bool(options.hierarchy)):
            result, tree = Conversion(), Hierarchy.read(Sources(target).hierarchy_path)
            _add_outputs(result, exports, tree, listed_images(target).to_numpy().tolist())
            add_rows(target, result.suggestions, result.boxes)
            result.tell(printed("addition", survey=target, found=result.boxes, has_new_list=bool(options.hierarchy)))
            return result

        folder = ConvertedFolder(target) if target else None
        checklist = Hierarchy.read(path) if (path := options.hierarchy or own_checklist) else None
        if checklist and not exports:
            result, origin = Conversion(printed("checklist", tree=checklist), checklist_sheet(checklist)), None
        else:
            finder = Photographs(unpacked, target, options, is_archive=unpacked != source)
            result, origin = _as_survey(exports, checklist, finder)
            origin.question, origin.encoding = options.question, options.encoding
        if folder:
            if len(result.deployments) and "deployments" not in folder.stems:
                result.tell(f"{target} keeps your own table of deployments.")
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
    result, paths = Conversion(), {}
    if export.is_model_output:
        fates = _start_without_labels(result, outputs, checklist, finder)
    else:
        classes = Classes(finder.search(export.labels), checklist)
        fates = Fates(classes.labels)
        result.tell(f"{export.title}: {export.source}", fates.account())
        if not any(label.node for label in fates.kept + fates.suggested):
            raise InputError(f"No label of the export can be used.\n{result.account}")
        result.hierarchy, paths = classes.sheet(fates.kept, fates.suggested), classes.paths_in_tool()
        result.tell(printed("export_notes", export=export), *classes.notes)
    images = list({label.key: label for label in fates.kept}.values())
    names, result.images, on_images = finder.bring(images)
    result.labels, result.mixed, result.left_out, result.merged = fates.sheets(names)
    result.suggestions = _suggestion_sheet(fates.suggested, names)
    result.tell(printed("suggestions", sheet=result.suggestions))

    boxed = [] if export.is_model_output else [label for label in export.labels if label.boxes]
    showing = {label.key for label in fates.kept if boxed and label.node and label.kind != "blank"}
    too_few = len(showing & {label.key for label in boxed}) < _LEAST_BOXED * len(showing)
    result.boxes = _box_sheet([] if too_few else boxed, names, export.title)
    if outputs:
        tree = Hierarchy.from_taxonomy(from_frame(result.hierarchy, name := Path("hierarchy.csv")), name)
        _add_outputs(result, outputs, tree, [[names[label.key], label.image, label.file_name] for label in images])
    result.tell(printed("boxes", sheet=result.boxes, too_few=too_few))
    if export.deployments:
        _add_deployments(result, *export.deployments, cameras={label.group for label in fates.kept} - {""})
    result.tell(on_images)

    keys = {name: key for key, name in names.items()}
    files = [folder + file.name for file, folder in folder_prefixes(export.originals).items()]
    return result, Origin(export.title, files, keys, paths, sorted({*result.suggestions.source, *result.boxes.source}))


def _start_without_labels(
    result: Conversion, outputs: list[Export], checklist: Hierarchy | None, finder: Photographs
) -> Fates:
    """Gives the models' images, and sets the hierarchy. Without a checklist, the classes are those put first."""
    best: dict[tuple[str, str], Label] = {}
    for label in (label for output in outputs for label in output.labels if not label.left_out):
        best[label.key, label.source] = max(best.get((label.key, label.source), label), label, key=attrgetter("score"))
    if not best:
        raise InputError(f"The output of {outputs[0].title} has a result for no image.")
    images = {key: label.without_model() for (key, _), label in best.items()}
    result.tell(f"A new survey of {len(images):,} images. Nobody has labelled them.")
    if checklist:
        result.hierarchy = checklist_sheet(checklist)
    else:
        classes = Classes(list(best.values()))
        if not classes.parents:
            raise InputError(f"The output of {outputs[0].title} names no class. Give your list with --hierarchy.")
        result.hierarchy = classes.sheet(classes.labels, [])
        advice = "Its classes are those that the model puts first. Give your own list with --hierarchy."
        result.tell(advice, *classes.notes)
    return Fates(finder.search(list(images.values())))


def _add_outputs(result: Conversion, outputs: list[Export], tree: Hierarchy, images: list[list[str]]) -> None:
    """Adds models' suggestions and boxes, under the survey's own names. `images` are as `match_images` takes them."""
    taxa = TaxonMatcher(tree)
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
        sheet, strangers = _suggestion_sheet(suggested, names), [path for path in paths if path not in names]
        faults = Counter(label.left_out for label in output.labels if label.left_out)
        losses = {"faults": faults, "strangers": strangers, "raised": raised, "unlisted": unlisted}
        result.tell(printed("model_output", output=output, sheet=sheet, **losses))
        if not suggested:
            raise InputError(f"No result of {output.title} fits both an image and a class.\n{result.account}")
        result.suggestions = pd.concat([result.suggestions, sheet], ignore_index=True)
        result.boxes = pd.concat([result.boxes, _box_sheet(usable, names, output.title)], ignore_index=True)


def _suggestion_sheet(suggested: list[Label], names: Mapping[str, str]) -> pd.DataFrame:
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


def _box_sheet(labels: list[Label], names: Mapping[str, str], tool: str) -> pd.DataFrame:
    """boxes.csv, for the images that have a name. Boxes that people drew have the tool as their source."""
    named = (label for label in labels if label.key in names)
    rows = dict.fromkeys((names[label.key], *box, label.source or tool) for label in named for box in label.boxes)
    return pd.DataFrame(list(rows), columns=BY_SOURCE["boxes"], dtype=object)


def _add_deployments(result: Conversion, path: Path, columns: list[str], cameras: set[str]) -> None:
    """Adds those of the `cameras`, which the survey has images of.

    The others' videos or images are missing from it, so their days would pass for days on which nothing came.
    """
    try:
        table = read_sheet(path, ["deployment_id", *columns])
        seen = table[table.deployment_id.isin(cameras)]
        result.deployments = as_deployments(seen, seen.deployment_id).dropna(axis=1, how="all")
        result.tell(printed("deployments", kept=len(seen), unseen=len(table) - len(seen)))
    except InputError as error:
        result.tell(f"Warning: the export's deployments are not used. {error}")
