"""The course of `everylabel export`: from a survey and its model to a file that the user's own tool opens."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.common.archives import as_folder
from everylabel.common.cells import as_numbers, refuse
from everylabel.common.files import OutputFolder, require_writable
from everylabel.common.messages import InputError, and_more, counted, log, suggest
from everylabel.common.spreadsheet import column_key, read_sheet
from everylabel.common.text import reading_as
from everylabel.counts.records import MINUTES, Records, find_records, require_minutes
from everylabel.counts.sightings import read_sightings
from everylabel.exchange.boxes import region
from everylabel.exchange.folder import ORIGINAL, Origin
from everylabel.exchange.labels import NO_SCORE, Region
from everylabel.exchange.people import OF_REFINED, scores_for_export
from everylabel.exchange.photographs import link
from everylabel.exchange.results import Result, Results, Written
from everylabel.exchange.tools import TOOLS, label_studio
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import LabelMatcher
from everylabel.model.answers import read_answers
from everylabel.model.folder import HIERARCHY, REFINED, read_card, unchanging
from everylabel.survey.deployments import read_deployments
from everylabel.survey.sources import Sources, listed_images, sheet_by_image

FORMATS = {name: tool for tool in TOOLS for name in getattr(tool, "WRITERS", ())}
_OTHER_NAMES = {"camtrap": "camtrap-dp", "timelapse": "megadetector"}


@dataclass(frozen=True)
class Exported:
    account: str
    results: pd.DataFrame  # image, label and confidence. The label is empty where the model is unsure of every class.
    files: list[Path]


def export(
    survey: str | Path,
    model: str | Path,
    out: str | Path,
    *,
    format: str | None = None,
    best_leaf: bool = False,
    image_tag: str | None = None,
    minutes: float | None = None,
    encoding: str | None = None,
) -> Exported:
    """Writes what `model` says of the survey's images into `out`, a folder or, if it ends in .json or .tsv, a file.

    The format is that which the survey was converted from, unless `format` names one of `FORMATS`. An image gets its
    refined label, which is only as precise as the model is sure, or with `best_leaf` its likeliest leaf. `image_tag`
    is the name of the Image tag in a Label Studio project, for exports that do not give it. `minutes` is the
    longest gap within a record, if not that of the fit. `encoding` is that of tables which are not in UTF-8.
    """
    survey, model, out = Path(survey), Path(model), Path(out)
    if not survey.is_dir():
        raise InputError(f"{survey} is not a folder. Give the folder of the survey that the model was fitted on.")
    origin = Origin.read(survey)
    format = _named_format(format) if format else _format_of_origin(origin, survey)
    tool = FORMATS[format]
    is_file = out.suffix.lower() in (".json", ".tsv") and not out.is_dir()
    require_writable(out.parent if is_file else out)
    with reading_as(encoding):
        with unchanging(model):
            card = read_card(model)
            tree, refined = Hierarchy.read(model / HIERARCHY), _read_refined(model)
            answered = {*read_answers(model).image, *refined.index[refined.reviewed.str.lower() == "true"]}
            fitted = datetime.fromtimestamp((model / REFINED).stat().st_mtime, UTC)
        minutes = card.get("minutes", MINUTES) if minutes is None else minutes
        require_minutes(minutes)
        rows = _results(refined, tree, survey, origin, answered, best_leaf=best_leaf)

        def records() -> Records:
            sightings = read_sightings(model)
            if len(unseen := pd.Index([row.image for row in rows]).difference(sightings.image)):
                log.warning(
                    'warning: "%s" had no part in the fit, and makes no record.%s If you have added or renamed images '
                    "since, fit again, or the rates are too low.",
                    *(unseen[0], and_more(len(unseen), "such image")),
                )
            return find_records(sightings, read_deployments(Sources(survey), sightings.group), minutes)

        goes_back = origin is not None and FORMATS.get(_own_format(origin)) is tool
        with _originals(survey, origin if goes_back else None) as originals:
            written = tool.WRITERS[format](Results(rows, tree, survey, origin, originals, fitted, records, image_tag))
            files = _write_file(written, out, tool.TITLE) if is_file else _write_folder(written, out, survey)
    first, *others = written.account + _account(rows, refined) * written.is_per_image
    table = pd.DataFrame(rows)[["image", "node", "confidence"]].rename(columns={"node": "label"})
    return Exported("\n".join([f"{tool.TITLE}: {first}", *others]), table, files)


def _named_format(format: str) -> str:
    names = {column_key(name): _OTHER_NAMES.get(name, name) for name in (*FORMATS, *_OTHER_NAMES)}
    if name := names.get(column_key(format.lower())):
        return name
    raise InputError(f'"{format}" is no format that can be written.{suggest(format, FORMATS)}')


def _own_format(origin: Origin) -> str:
    """The format for the tool that the survey came from. Empty if none can be written."""
    tool = next((tool for tool in TOOLS if origin.tool == tool.TITLE), None)
    return next(iter(getattr(tool, "WRITERS", ())), getattr(tool, "GOES_BACK_AS", ""))


def _format_of_origin(origin: Origin | None, survey: Path) -> str:
    if origin and (format := _own_format(origin)):
        return format
    cause = (
        f"came from {origin.tool}, whose format cannot be written" if origin else "does not say which tool it came from"
    )
    remedy = "" if origin else " If an earlier release converted it, convert it again."
    raise InputError(f"{survey} {cause}. Choose --format from: {', '.join(FORMATS)}.{remedy}")


def _read_refined(model: Path) -> pd.DataFrame:
    """refined.csv, indexed by image."""
    if not (model / REFINED).exists():
        raise InputError(f"{model} has no {REFINED}, which holds the results. Fit again, with the default method.")
    columns = ["image", "given", "refined", "confidence", "best_leaf", "best_leaf_probability"]
    sheet = read_sheet(model / REFINED, columns, only=["reviewed", *OF_REFINED])
    for column in ("confidence", "best_leaf_probability"):
        refuse(sheet[column][~as_numbers(sheet[column]).between(0, 1)], '"{}" is no probability. Fit again.')
        sheet[column] = as_numbers(sheet[column])
    return sheet.drop_duplicates("image").set_index("image")


def _results(
    refined: pd.DataFrame, tree: Hierarchy, survey: Path, origin: Origin | None, answered: set[str], *, best_leaf: bool
) -> list[Result]:
    """A result for each image of the survey, whether or not it had a part in the fit."""
    images, keys = listed_images(survey).drop_duplicates("image"), origin.keys if origin else {}
    if not images.image.isin(refined.index).any():
        raise InputError(
            f'{survey} has none of the images in the model\'s {REFINED}, such as "{next(iter(refined.index), "")}". '
            "Fit the model on this survey, as it is now."
        )
    labels = sheet_by_image(survey, "labels", ["label"], images).label
    undisputed = labels[labels.groupby(level=0).transform("nunique") == 1].groupby(level=0).first()
    said = refined.reindex(images.image).fillna({"refined": "", "best_leaf": ""})
    matcher = LabelMatcher(tree)
    given = matcher.match(said.given.fillna(undisputed).fillna("")).clip(min=0)
    # An answer that left as a person's label would come back as one of the survey's, and the model that an audit
    # judges would then learn from that audit.
    without_answers = matcher.match(undisputed.reindex(images.image).fillna("")).clip(min=0)
    own_labels = np.where(images.image.isin(answered), without_answers, given)
    node, confidence = ("best_leaf", "best_leaf_probability") if best_leaf else ("refined", "confidence")
    boxes = defaultdict[str, list[Region]](list)
    for image, *box, category, score in sheet_by_image(survey, "boxes", list(Region._fields), images).itertuples():
        boxes[image] += region(box, category, score or NO_SCORE)
    names = np.array(["", *tree.nodes[1:]], object)  # the root says nothing
    columns = (
        *(images.image, images.file, images.url, [keys.get(image, image) for image in images.image]),
        *(names[own_labels], names[tree.index(said[node])], said[confidence]),
        *(said.best_leaf, said.best_leaf_probability),
        scores_for_export(tree, said, given, survey, images),
        map(boxes.__getitem__, images.image),
    )
    return list(map(Result._make, zip(*columns, strict=True)))


def _account(rows: list[Result], refined: pd.DataFrame) -> list[str]:
    account = []
    if len(strangers := refined.index.difference([row.image for row in rows])):
        account.append(
            f'Left out: {counted(len(strangers), "image")} that the survey no longer has, such as "{strangers[0]}".'
        )
    if missing := sum(not row.best_leaf for row in rows):
        account.append(f"{counted(missing, 'image')} of the survey had no part in the fit, and got no class.")
    if unsure := sum(bool(row.best_leaf) and not row.node for row in rows):
        account.append(
            f"{counted(unsure, 'image')} got no class, since the model is not sure enough of any. "
            "--best-leaf writes the likeliest all the same."
        )
    return account


@contextmanager
def _originals(survey: Path, origin: Origin | None) -> Iterator[dict[str, Path]]:
    """The tables that the survey came from. Within the block they are read in the encoding that they were before."""
    if origin is None or not origin.files:
        yield {}
        return
    if not (survey / ORIGINAL).exists():
        raise InputError(f"{survey} has lost its {ORIGINAL}, which holds the export. Run `everylabel convert` again.")
    with as_folder(survey / ORIGINAL) as folder, reading_as(origin.encoding):
        yield {name: folder / name for name in origin.files}


def _write_folder(written: Written, out: Path, survey: Path) -> list[Path]:
    if written.links and out.resolve().is_relative_to(survey.resolve()):
        raise InputError(f"{out} lies within the survey, whose next fit would count each image twice. Choose another.")
    folder = OutputFolder(out, "export", [*written.texts, *written.replaces])
    for name, source in written.links.items():
        link(source, out / name, copy=not source.is_relative_to(survey))  # the others were unpacked for a moment
    folder.write(written.texts)
    return [out / name for name in written.texts]


def _write_file(written: Written, out: Path, title: str) -> list[Path]:
    """Writes only the file that holds the results, for formats in which that is enough."""
    (name, text), *others = written.texts.items()
    if Path(name).suffix != out.suffix.lower() or (others and title != label_studio.TITLE):
        raise InputError(f"{title} is not written as one {out.suffix} file. Give a folder for --out.")
    if others:
        written.account.append(f"{out.name} is that {name}. For {others[0][0]} as well, give a folder for --out.")
    OutputFolder(out.parent, "export", [out.name]).write({out.name: text})
    return [out]
