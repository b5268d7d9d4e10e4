"""The course of `everylabel export`: from a survey and its model to a file that the user's own tool opens."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from everylabel.common.files import OutputFolder, require_writable
from everylabel.common.messages import InputError, suggest
from everylabel.common.spreadsheet import column_key
from everylabel.common.text import reading_as
from everylabel.exchange.folder import Origin
from everylabel.exchange.options import ExportOptions
from everylabel.exchange.photographs import link
from everylabel.exchange.results import Results, Written
from everylabel.exchange.tools import TOOLS, label_studio
from everylabel.report.wording import printed

FORMATS = {name: tool for tool in TOOLS for name in getattr(tool, "WRITERS", ())}
# By the title of the tool that a survey came from, its default format.
_OWN_FORMATS = {tool.TITLE: name for name, tool in reversed(FORMATS.items())}
_OWN_FORMATS |= {tool.TITLE: tool.GOES_BACK_AS for tool in TOOLS if hasattr(tool, "GOES_BACK_AS")}
_OTHER_NAMES = {"camtrap": "camtrap-dp", "timelapse": "megadetector"}


class Exported(NamedTuple):
    account: str
    results: pd.DataFrame  # image, label and confidence. The label is empty where the model is unsure of every class.


def export(survey: str | Path, model: str | Path, out: str | Path, **given: Any) -> Exported:
    """Writes what `model` says of the survey's images into `out`, a folder or, if it ends in .json or .tsv, a file.

    An image gets its refined label, which is only as precise as the model is sure. `given` are any `ExportOptions`.
    """
    survey, model, out, options = Path(survey), Path(model), Path(out), ExportOptions.of(given)
    if not survey.is_dir():
        raise InputError(f"{survey} is not a folder. Give the folder of the survey that the model was fitted on.")
    origin = Origin.read(survey)
    format = _named_format(options.format) if options.format else _format_of_origin(origin, survey)
    tool = FORMATS[format]
    is_file = out.suffix.lower() in (".json", ".tsv") and not out.is_dir()
    folder = out.parent if is_file else out
    require_writable(folder)
    with reading_as(options.encoding), ExitStack() as unpacked:
        results = Results(survey, model, origin.keys if origin else {}, options)
        rows = pd.DataFrame(results.rows).rename(columns={"node": "label"})
        if origin and _OWN_FORMATS.get(origin.tool) in tool.WRITERS:
            results.origin = origin
            results.originals = unpacked.enter_context(origin.tables(survey)) if origin.files else {}
        written = tool.WRITERS[format](results)
        _write(_as_one_file(written, out, tool.TITLE) if is_file else written, folder, survey)
    if written.is_per_image:
        written.account.append(printed("without_class", rows=rows, fitted=results.refined.index))
    account = "\n".join(filter(None, written.account))
    return Exported(f"{tool.TITLE}: {account}", rows[["image", "label", "confidence"]])


def _format_of_origin(origin: Origin | None, survey: Path) -> str:
    choice = f"Choose --format from: {', '.join(FORMATS)}."
    if origin is None:
        remedy = "If an earlier release converted it, convert it again."
        raise InputError(f"{survey} does not say which tool it came from. {choice} {remedy}")
    if origin.tool not in _OWN_FORMATS:
        raise InputError(f"{survey} came from {origin.tool}, whose format cannot be written. {choice}")
    return _OWN_FORMATS[origin.tool]


def _named_format(format: str) -> str:
    names = {column_key(name): _OTHER_NAMES.get(name, name) for name in (*FORMATS, *_OTHER_NAMES)}
    if name := names.get(column_key(format.lower())):
        return name
    raise InputError(f'"{format}" is no format that can be written.{suggest(format, FORMATS)}')


def _write(written: Written, out: Path, survey: Path) -> None:
    if written.links and out.resolve().is_relative_to(survey.resolve()):
        raise InputError(f"{out} lies within the survey, whose next fit would count each image twice. Choose another.")
    folder = OutputFolder(out, "export", [*written.texts, *written.replaces])
    for name, source in written.links.items():
        link(source, out / name, copy=not source.is_relative_to(survey))  # the others were unpacked for a moment
    folder.write(written.texts)


def _as_one_file(written: Written, out: Path, title: str) -> Written:
    """Only the file that holds the results, for formats in which that is enough."""
    (name, text), *others = written.texts.items()
    if Path(name).suffix != out.suffix.lower() or (others and title != label_studio.TITLE):
        raise InputError(f"{title} is not written as one {out.suffix} file. Give a folder for --out.")
    if others:
        written.account.append(f"{out.name} is that {name}. For {others[0][0]} as well, give a folder for --out.")
    return Written({out.name: text}, written.account)
