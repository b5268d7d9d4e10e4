"""The commands as Python functions: folders or data frames in, data frames out. `everylabel` exports them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from everylabel.common.errors import InputError
from everylabel.common.files import link_or_copy
from everylabel.common.log import log
from everylabel.common.spreadsheet import find_sheet, write_csv
from everylabel.common.text import reading_as
from everylabel.datasets.file_names import list_images
from everylabel.datasets.prepared import FEATURES_FILE
from everylabel.features.photographs import ImageOptions
from everylabel.features.projection import check_features
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.graph import ADDED_ROOT

Place = str | Path
Taxa: TypeAlias = Hierarchy | pd.DataFrame | Place


def fit(
    data: Place | pd.DataFrame,
    out: Place | None = None,
    *,
    hierarchy: Taxa | None = None,
    images: Place | None = None,
    features: ArrayLike | None = None,
    suggestions: pd.DataFrame | None = None,
    trust: str | Iterable[str] = (),
    encoding: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Fits a model into the folder `out`, or into none, and returns the refined labels.

    `data` is a folder, or a frame with the columns of labels.csv. A frame needs a `hierarchy`, and either `features`
    or the folder that its `images` are in. With a `hierarchy`, a folder without labels.csv is taken to have a subfolder
    per label. `suggestions` has the columns of suggestions.csv. `options` are the command's, as in
    `names=True, next_images=100`. With no labels, suggestions or names, `next_images` returns the first questions.
    """
    from everylabel.tasks import fit as task

    chosen = task.FitOptions(**_with_paths(options), trust=_names(trust))
    _require_options(chosen.confidence, next_images=chosen.next_images, audit=chosen.audit)
    if (
        isinstance(data, Place)
        and hierarchy is not None
        and Path(data).is_dir()
        and not find_sheet(Path(data), "labels")
    ):
        data, images = _sorted_photographs(Path(data)), data
    is_frame = isinstance(data, pd.DataFrame)
    if is_frame and hierarchy is None:
        raise InputError("Give the classes with `hierarchy`: a file, a data frame or a Hierarchy.")
    if suggestions is not None and not is_frame:
        raise InputError("`suggestions` go with a data frame. A folder holds its own, as suggestions.csv.")
    with _folder(data, "labels", hierarchy, images, features, encoding) as folder, TemporaryDirectory() as scratch:
        if suggestions is not None:
            write_csv(folder / "suggestions.csv", suggestions)
        result = task.fit(folder, Path(out or scratch), chosen, shown_as="DIR" * is_frame)
    if isinstance(result, task.FirstQuestions):
        return _with_own_ids(result.questions, data)
    refined = result.refined
    return _with_own_ids(refined.assign(probably_wrong=refined.probably_wrong == "true"), data)


def votes(
    data: Place | pd.DataFrame,
    out: Place | None = None,
    *,
    hierarchy: Taxa | None = None,
    images: Place | None = None,
    features: ArrayLike | None = None,
    trust: str | Iterable[str] = (),
    next_images: int | None = None,
    votes_only: bool = False,
    encoding: str | None = None,
    **backbone: Any,
) -> pd.DataFrame:
    """Returns a label per image, and writes the other tables too if `out` is given. The inputs are those of `fit`."""
    from everylabel.tasks import votes as task

    _require_options(next_images=next_images)
    chosen = ImageOptions(**_with_paths(backbone))
    with _folder(data, "votes", hierarchy, images, features, encoding) as folder:
        result = task.votes(
            folder,
            Path(out) if out else None,
            next_images=next_images,
            images=None if votes_only else chosen,
            trust=_names(trust),
        )
    return _with_own_ids(result.labels.reset_index(drop=True), data)


def predict(
    model: Place,
    images: Place | Iterable[Place] | pd.DataFrame | ArrayLike,
    *,
    top: int = 5,
    confidence: float = 0.9,
    cache: Place | None = None,
) -> pd.DataFrame:
    """A row per image. `images` are files or folders, a frame with their paths in `image`, or features.

    A frame may name each image's burst in `sequence`. `cache` is the folder that keeps features.
    """
    from everylabel.tasks import predict as task

    _require_options(confidence, top=top)
    given: Any = images["image"] if isinstance(images, pd.DataFrame) and "image" in images else images
    given = [given] if isinstance(given, Place) else list(given) if isinstance(given, Iterator) else given
    if not len(given):
        raise InputError("There are no images to predict for.")
    with TemporaryDirectory() as scratch:
        if np.ndim(given) == 1 and all(isinstance(item, Place) for item in given):
            inputs = list(map(Path, given))
        else:
            inputs = [Path(scratch, FEATURES_FILE)]
            np.save(inputs[0], check_features(given))
        columns, rows = task.predict(
            Path(model),
            inputs,
            top=top,
            confidence=confidence,
            cache=Path(cache) if cache else None,
            sequences=_sequences(images),
        )
        return pd.DataFrame(rows, columns=columns)


def convert(source: Place | pd.DataFrame, out: Place | None = None, **options: Any) -> pd.DataFrame:
    """Returns the labels of a tool's export, the hierarchy of a checklist, or the suggestions added to a survey.

    With `out`, writes a folder for `fit`.
    """
    from everylabel.exchange import convert as task

    with TemporaryDirectory() as scratch:
        if isinstance(source, pd.DataFrame):
            write_csv(Path(scratch, "export.csv"), source)
            source = Path(scratch, "export.csv")
        result = task.convert(source, out, **options)
    log.info("%s", result.account)
    return next(sheet for sheet in (result.labels, result.hierarchy, result.suggestions) if len(sheet))


def export(survey: Place, model: Place, out: Place, **options: Any) -> pd.DataFrame:
    """Writes a model's results for a survey in a tool's format, and returns each image's label and confidence.

    `options` are the command's, as in `format="megadetector", best_leaf=True`.
    """
    from everylabel.exchange import export as task

    result = task.export(survey, model, out, **options)
    log.info("%s", result.account)
    return result.results


@contextmanager
def _folder(
    data: Place | pd.DataFrame,
    sheet: str,
    hierarchy: Taxa | None,
    images: Place | None,
    features: ArrayLike | None,
    encoding: str | None,
) -> Iterator[Path]:
    """A frame becomes a temporary folder, so that it meets the same readers and checks as a file."""
    if not isinstance(data, pd.DataFrame):
        if any(part is not None for part in (hierarchy, images, features)):
            raise InputError("`hierarchy`, `images` and `features` go with a data frame. A folder holds its own.")
        with reading_as(encoding):
            yield Path(data)
        return
    with TemporaryDirectory(prefix="everylabel-") as scratch:
        folder = Path(scratch)
        data = data.reset_index() if data.index.name == "image" and "image" not in data else data
        write_csv(folder / f"{sheet}.csv", data)
        if hierarchy is not None:
            with reading_as(encoding):
                write_csv(folder / "hierarchy.csv", _taxonomy(hierarchy))
        if images is not None:
            if not Path(images).is_dir():
                raise InputError(f"`images`: {images} is not a folder.")
            link_or_copy(Path(images).resolve(), folder / "images")
        if features is not None:
            _write_features(folder, data, check_features(features))
        yield folder


def _with_own_ids(result: pd.DataFrame, data: Place | pd.DataFrame) -> pd.DataFrame:
    """Images that were given as numbers or paths come back as such, so that the two frames can be merged."""
    own = {str(name): name for name in data.get("image", ())} if isinstance(data, pd.DataFrame) else {}
    return result.assign(image=[own.get(name, name) for name in result.image])


def _sequences(images: object) -> dict[Path, str]:
    if not (isinstance(images, pd.DataFrame) and {"image", "sequence"} <= set(images)):
        return {}
    named = images[["image", "sequence"]].dropna().astype(str)
    return {Path(image): sequence for image, sequence in named.to_numpy() if sequence}


def _sorted_photographs(folder: Path) -> pd.DataFrame:
    if not (names := list_images(folder)):
        raise InputError(f"{folder} holds neither a labels.csv nor images.")
    return pd.DataFrame({"image": names, "label": [Path(name).parent.name for name in names]})


def _write_features(folder: Path, data: pd.DataFrame, features: np.ndarray) -> None:
    if "image" not in data:
        raise InputError('The data frame has no column "image".')
    is_first = ~data.image.duplicated().to_numpy()
    if len(features) not in (len(data), is_first.sum()):
        raise InputError(
            f"`features` has {len(features):,} rows. Give one per row of the data frame ({len(data):,}), or one per "
            f"image ({is_first.sum():,}) in the order in which they first appear."
        )
    write_csv(folder / "images.csv", data.loc[is_first, ["image"]])
    np.save(folder / FEATURES_FILE, features[is_first] if len(features) > is_first.sum() else features)


def _taxonomy(hierarchy: Taxa) -> pd.DataFrame:
    if isinstance(hierarchy, pd.DataFrame):
        return hierarchy
    tree = hierarchy if isinstance(hierarchy, Hierarchy) else Hierarchy.read(hierarchy)
    top = [] if tree.nodes[0] == ADDED_ROOT else [(tree.nodes[0], "")]
    sheet = pd.DataFrame([*top, *tree.edges()], columns=["child", "parent"]).replace({"parent": {ADDED_ROOT: ""}})
    others = pd.DataFrame(tree.other_names, columns=["name", "node"]).groupby("node").name.agg(";".join)
    return sheet.assign(rank=sheet.child.map(tree.rank_of()), synonyms=sheet.child.map(others))


def _with_paths(options: dict[str, Any]) -> dict[str, Any]:
    kinds = {"weights": Path, "cache": Path, "names_model": str}  # the last is a folder, or a name on Hugging Face
    return options | {name: kind(options[name]) for name, kind in kinds.items() if options.get(name)}


def _names(trust: str | Iterable[str]) -> list[str]:
    return [trust] if isinstance(trust, str) else list(trust)


def _require_options(confidence: float = 1, **counts: int | None) -> None:
    if not 0 < confidence <= 1:
        raise InputError(f"`confidence` is {confidence:g}, not a share above 0 and up to 1, such as 0.9.")
    for name, count in counts.items():
        if count is not None and count < 1:
            raise InputError(f"`{name}` is {count}, and must be at least 1.")
