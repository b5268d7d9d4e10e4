"""The commands as Python functions: folders or data frames in, data frames out. `everylabel` exports them."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import fill
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from everylabel.common.messages import InputError, log
from everylabel.common.spreadsheet import frame_as_sheet, write_csv
from everylabel.common.text import reading_as
from everylabel.exchange.convert import convert as run_convert
from everylabel.exchange.export import export as run_export
from everylabel.exchange.options import ConvertOptions, ExportOptions
from everylabel.features.image_set import check_features
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.taxonomy import from_frame
from everylabel.model.fit import fit as run_fit
from everylabel.model.options import FitOptions, Options, PredictOptions, VotesOptions, options_for
from everylabel.model.predict import predict as predicted_rows
from everylabel.model.votes import votes as run_votes
from everylabel.survey.sources import Sources

Place = str | Path
Taxa: TypeAlias = Hierarchy | pd.DataFrame | Place
Function = TypeVar("Function", bound=Callable[..., pd.DataFrame])


def _listing(options: type[Options]) -> Callable[[Function], Function]:
    """Ends a function's docstring with the help of each of its `**options`."""

    def decorate(function: Function) -> Function:
        entries = [" ".join(f"{name}: {field.description}".split()) for name, field in options.model_fields.items()]
        lines = [fill(entry, 110, initial_indent=" " * 8, subsequent_indent=" " * 12) for entry in entries]
        function.__doc__ = "\n".join([function.__doc__ or "", "    Options:", *lines])
        return function

    return decorate


@_listing(FitOptions)
def fit(
    data: Place | pd.DataFrame,
    out: Place | None = None,
    *,
    hierarchy: Taxa | None = None,
    images: Place | None = None,
    features: ArrayLike | None = None,
    suggestions: pd.DataFrame | None = None,
    boxes: pd.DataFrame | None = None,
    forget: str | Iterable[str] = (),
    **options: Any,
) -> pd.DataFrame:
    """Fits a model to a survey.

    Args:
        data: A survey's folder or archive, or a data frame with the columns of labels.csv, which lists all images.
        out: The model's folder. Without one, nothing is kept.
        hierarchy: The classes. A data frame needs them, and so does a folder without a hierarchy.csv.
        images: For a data frame, the folder that its photographs are in.
        features: For a data frame, a row of numbers for each of its rows, or for each distinct image.
        suggestions: For a data frame, another model's scores, with the columns of suggestions.csv.
        boxes: For a data frame, where the animals are, with the columns of boxes.csv.
        forget: The names of options that are not to be kept from the last fit in `out`, or "all".
        **options: The command's options, as in `names=True`, `trust="Ada"` or `next_images=100` for --next.

    Returns:
        The table of refined.csv or, with `next_images` and nothing to learn from, the first questions.
    """
    chosen = options_for(Path(out) if out else None, options, forget)
    if isinstance(data, pd.DataFrame) and hierarchy is None:
        raise InputError("Give the classes with `hierarchy`: a file, a data frame or a Hierarchy.")
    with reading_as(chosen.encoding), TemporaryDirectory() as scratch:
        survey = _survey(data, "labels", hierarchy, images, features, suggestions=suggestions, boxes=boxes)
        result = run_fit(survey, Path(out or scratch), chosen)
    if isinstance(result, pd.DataFrame):
        return _with_own_ids(result, data)
    flags = {column: result.refined[column] == "true" for column in ("probably_wrong", "reviewed")}
    return _with_own_ids(result.refined.assign(**flags), data)


@_listing(VotesOptions)
def votes(
    data: Place | pd.DataFrame,
    out: Place | None = None,
    *,
    hierarchy: Taxa | None = None,
    images: Place | None = None,
    features: ArrayLike | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Finds consensus labels for images whose votes are few, wrong or disputed.

    Args:
        data: A folder or archive with a votes.csv, or a data frame with its columns.
        out: A folder for the labels and the other tables. Without one, nothing is written.
        hierarchy: The classes, if votes may be coarse. By default, they are those that the votes name.
        images: For a data frame, the folder that its photographs are in.
        features: For a data frame, a row of numbers for each of its rows, or for each distinct image.
        **options: The command's options, as in `trust="Ada"`, `votes_only=True` or `next_images=100` for --next.

    Returns:
        A row per image, with its label and the confidence in it.
    """
    chosen = VotesOptions.of(options)
    with reading_as(chosen.encoding):
        labels, _ = run_votes(_survey(data, "votes", hierarchy, images, features), Path(out) if out else None, chosen)
    return _with_own_ids(labels, data)


@_listing(PredictOptions)
def predict(model: Place, images: Place | Iterable[Place] | pd.DataFrame | ArrayLike, **options: Any) -> pd.DataFrame:
    """Names new images.

    Args:
        model: A folder that `fit` has made.
        images: Files or folders, features, or a data frame with paths in `image` and perhaps bursts in `sequence`.
        **options: The command's options, as in `top=3`, `confidence=0.8` or `cache="features"`.

    Returns:
        A row per image, with the columns that the command writes.
    """
    given: Any = images["image"] if isinstance(images, pd.DataFrame) and "image" in images else images
    given = [given] if isinstance(given, Place) else list(given) if isinstance(given, Iterator) else given
    if not len(given):
        raise InputError("There are no images to predict for.")
    are_paths = np.ndim(given) == 1 and all(isinstance(item, Place) for item in given)
    inputs = list(map(Path, given)) if are_paths else check_features(given)
    columns, rows, _ = predicted_rows(Path(model), inputs, PredictOptions.of(options), _sequences(images))
    return pd.DataFrame(rows, columns=columns)


@_listing(ConvertOptions)
def convert(source: Place | pd.DataFrame, out: Place | None = None, **options: Any) -> pd.DataFrame:
    """Reads a tool's export, a checklist or a model's output.

    Args:
        source: A file, a folder or an archive, or a data frame with the columns of an export.
        out: The folder to write for `fit`, or the survey that a model's output is added to. Without one, nothing is.
        **options: The command's options, as in `hierarchy="checklist.csv"` or `join={"GRFF": "GIRAFFE"}`.

    Returns:
        The export's labels, the checklist's hierarchy, or the model's suggestions.
    """
    with TemporaryDirectory() as scratch:
        if isinstance(source, pd.DataFrame):
            write_csv(Path(scratch, "export.csv"), source)
            source = Path(scratch, "export.csv")
        result = run_convert(source, out, **options)
    log.info("%s", result.account)
    return next(sheet for sheet in (result.labels, result.hierarchy, result.suggestions) if len(sheet))


@_listing(ExportOptions)
def export(survey: Place, model: Place, out: Place, **options: Any) -> pd.DataFrame:
    """Writes a model's results in a tool's format.

    Args:
        survey: The folder of the survey.
        model: The folder of the model that was fitted on it.
        out: A folder for the files, or one .json or .tsv file.
        **options: The command's options, as in `format="megadetector"`, `best_leaf=True` or `minutes=60`.

    Returns:
        Each image's label and confidence.
    """
    result = run_export(survey, model, out, **options)
    log.info("%s", result.account)
    return result.results


def _survey(
    data: Place | pd.DataFrame,
    stem: str,
    hierarchy: Taxa | None,
    images: Place | None,
    features: ArrayLike | None,
    **tables: pd.DataFrame | None,
) -> Path | Sources:
    """The survey that the arguments describe. `stem` names the table that a data frame in `data` stands for."""
    tree = None if hierarchy is None else _as_hierarchy(hierarchy)
    if not isinstance(data, pd.DataFrame):
        if any(part is not None for part in (images, features, *tables.values())):
            raise InputError("`images`, `features` and further tables go with a data frame. A folder holds its own.")
        return Sources(_folder(data), tree) if tree else Path(data)
    frames = {stem: data.reset_index() if data.index.name == "image" and "image" not in data else data}
    frames |= {name: table for name, table in tables.items() if table is not None}
    matrix = None if features is None else check_features(features)
    return Sources(None if images is None else _folder(images), tree, frames, matrix)


def _folder(place: Place) -> Path:
    if not Path(place).is_dir():
        raise InputError(f"{place} is not a folder.")
    return Path(place)


def _as_hierarchy(hierarchy: Taxa) -> Hierarchy:
    if not isinstance(hierarchy, pd.DataFrame):
        return hierarchy if isinstance(hierarchy, Hierarchy) else Hierarchy.read(hierarchy)
    name = Path("The data frame of the hierarchy")
    return Hierarchy.from_taxonomy(from_frame(frame_as_sheet(hierarchy, name), name), name)


def _with_own_ids(result: pd.DataFrame, data: Place | pd.DataFrame) -> pd.DataFrame:
    """Images that were given as numbers or paths come back as such, so that the two frames can be merged."""
    own = {str(name): name for name in data.get("image", ())} if isinstance(data, pd.DataFrame) else {}
    return result.assign(image=[own.get(name, name) for name in result.image])


def _sequences(images: object) -> dict[Path, str]:
    if not (isinstance(images, pd.DataFrame) and {"image", "sequence"} <= set(images)):
        return {}
    named = images[["image", "sequence"]].dropna().astype(str)
    return {Path(image): sequence for image, sequence in named.to_numpy() if sequence}
