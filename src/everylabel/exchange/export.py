"""The course of `everylabel export`: from a survey and its model to a file that the user's own tool opens."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from types import ModuleType

import pandas as pd

from everylabel.common.errors import InputError, suggest
from everylabel.common.outputs import OutputFolder, require_writable
from everylabel.common.spreadsheet import column_key, read_sheet
from everylabel.common.text import reading_as
from everylabel.datasets.archives import as_folder
from everylabel.exchange.account import counted
from everylabel.exchange.origin import ORIGINAL, Origin
from everylabel.exchange.photographs import link
from everylabel.exchange.results import Result, Results, Written
from everylabel.exchange.survey import survey_images
from everylabel.exchange.tools import camtrap_dp, ecotaxa, label_studio, megadetector
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import LabelMatcher
from everylabel.model.folder import HIERARCHY, REFINED, read_card, unchanging

FORMATS = {"camtrap-dp": camtrap_dp, "ecotaxa": ecotaxa, "label-studio": label_studio, "megadetector": megadetector}
_OTHER_NAMES = {"camtrap": camtrap_dp, "timelapse": megadetector}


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
    encoding: str | None = None,
) -> Exported:
    """Writes what `model` says of the survey's images into `out`, a folder or, if it ends in .json or .tsv, a file.

    The format is that which the survey was converted from, unless `format` names one of `FORMATS`. An image gets its
    refined label, which is only as precise as the model is sure, or with `best_leaf` its likeliest leaf.
    """
    survey, model, out = Path(survey), Path(model), Path(out)
    if not survey.is_dir():
        raise InputError(f"{survey} is not a folder. Give the folder of the survey that the model was fitted on.")
    origin = Origin.read(survey)
    writer = _writer(format, origin, survey)
    is_file = out.suffix.lower() in (".json", ".tsv") and not out.is_dir()
    require_writable(out.parent if is_file else out)
    with unchanging(model):
        read_card(model)
        tree, refined = Hierarchy.read(model / HIERARCHY), _read_refined(model, best_leaf)
        fitted = datetime.fromtimestamp((model / REFINED).stat().st_mtime, UTC)
    goes_back = origin is not None and origin.tool == writer.TITLE
    with reading_as(encoding):
        rows, account = _results(refined, tree, survey, origin, needs_keys=goes_back)
    with _originals(survey, origin if goes_back else None) as originals:
        written = writer.write(Results(rows, tree, survey, origin, originals, fitted))
        files = _write_file(written, out, writer.TITLE) if is_file else _write_folder(written, out, survey)
    if unsure := sum(not row.node for row in rows):
        account.append(
            f"{counted(unsure, 'image')} got no class, since the model is not sure enough of any. "
            "--best-leaf writes the likeliest all the same."
        )
    table = pd.DataFrame(
        [(row.image, row.node, row.confidence) for row in rows], columns=["image", "label", "confidence"]
    )
    first, *others = written.account
    return Exported("\n".join([f"{writer.TITLE}: {first}", *others, *account]), table, files)


def _writer(format: str | None, origin: Origin | None, survey: Path) -> ModuleType:
    if format:
        names = {column_key(name): writer for name, writer in (FORMATS | _OTHER_NAMES).items()}
        if writer := names.get(column_key(format.lower())):
            return writer
        raise InputError(f'"{format}" is no format that can be written.{suggest(format, FORMATS)}')
    writers = {writer.TITLE: writer for writer in FORMATS.values()}
    writers |= dict.fromkeys(megadetector.TOOLS_WITH_OWN_PATHS, megadetector)
    if origin and origin.tool in writers:
        return writers[origin.tool]
    cause = (
        f"came from {origin.tool}, whose format cannot be written" if origin else "does not say which tool it came from"
    )
    remedy = "" if origin else " If an earlier release converted it, convert it again."
    raise InputError(f"{survey} {cause}. Choose --format ecotaxa, label-studio or megadetector.{remedy}")


def _read_refined(model: Path, best_leaf: bool) -> pd.DataFrame:
    """With the columns image, given, node and confidence."""
    if not (model / REFINED).exists():
        raise InputError(f"{model} has no {REFINED}, which holds the results. Fit again, with the default method.")
    node, confidence = ("best_leaf", "best_leaf_probability") if best_leaf else ("refined", "confidence")
    sheet = read_sheet(model / REFINED, ["image", "given", node, confidence])
    numbers = pd.to_numeric(sheet[confidence].str.replace(",", "."), errors="coerce")
    if len(wrong := sheet[confidence][~numbers.between(0, 1)]):
        raise InputError(f'{REFINED}, line {wrong.index[0]}: "{wrong.iloc[0]}" is no probability. Fit again.')
    return sheet[["image", "given"]].assign(node=sheet[node], confidence=numbers.astype(float))


def _results(
    refined: pd.DataFrame, tree: Hierarchy, survey: Path, origin: Origin | None, *, needs_keys: bool
) -> tuple[list[Result], list[str]]:
    """With `needs_keys`, only for the images that came with the export."""
    images, keys = survey_images(survey).drop_duplicates("image").set_index("image"), origin.keys if origin else {}
    is_known = refined.image.isin(images.index) & (refined.image.isin(set(keys)) | (not needs_keys))
    if not is_known.any():
        raise InputError(
            f'{survey} has none of the images in the model\'s {REFINED}, such as "{refined.image.iloc[0]}". '
            "Fit the model on this survey, as it is now."
        )
    account = []
    if len(strangers := refined.image[~is_known]):
        account.append(
            f'Left out: {counted(len(strangers), "image")} that the export lacks, such as "{strangers.iloc[0]}".'
        )
    if missing := len(images) - is_known.sum():
        account.append(f"{counted(missing, 'image')} of the survey had no part in the fit, and got no class.")
    refined = refined[is_known]
    names = ["", *tree.nodes[1:]]  # the root says nothing
    given = [names[max(node, 0)] for node in LabelMatcher(tree).match(refined.given)]  # nor does an unknown label
    nodes = [names[node] for node in tree.index(refined.node)]
    files, urls = (images[column].loc[refined.image] for column in ("file", "url"))
    own_keys = [keys.get(image, image) for image in refined.image]
    rows = list(map(Result, refined.image, files, urls, own_keys, given, nodes, refined.confidence))
    return rows, account


@contextmanager
def _originals(survey: Path, origin: Origin | None) -> Iterator[list[Path]]:
    """The tables that the survey came from. Within the block they are read in the encoding that they were before."""
    if origin is None:
        yield []
        return
    if not (survey / ORIGINAL).exists():
        raise InputError(f"{survey} has lost its {ORIGINAL}, which holds the export. Run `everylabel convert` again.")
    with as_folder(survey / ORIGINAL) as folder, reading_as(origin.encoding):
        yield [folder / name for name in origin.files]


def _write_folder(written: Written, out: Path, survey: Path) -> list[Path]:
    folder = OutputFolder(out, "export", written.texts)
    for name, source in written.links.items():
        link(source, out / name, copy=not source.is_relative_to(survey))  # the others were unpacked for a moment
    folder.write(written.texts)
    return [out / name for name in written.texts]


def _write_file(written: Written, out: Path, title: str) -> list[Path]:
    """Only the file that holds the results, for formats in which that is enough."""
    (name, text), *others = written.texts.items()
    if Path(name).suffix != out.suffix.lower() or (others and title != label_studio.TITLE):
        raise InputError(f"{title} is not written as one {out.suffix} file. Give a folder for --out.")
    if others:
        written.account.append(f"{out.name} is that {name}. For {others[0][0]} as well, give a folder for --out.")
    OutputFolder(out.parent, "export", [out.name]).write({out.name: text})
    return [out]
