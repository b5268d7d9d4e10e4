"""The course of `everylabel votes`. All that can be refused is refused before any features are extracted."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from everylabel.common.errors import InputError, and_more
from everylabel.common.files import file_digest, read_json, require_version, write_json, write_text
from everylabel.common.log import log
from everylabel.common.spreadsheet import frame_text
from everylabel.datasets.archives import as_folder
from everylabel.datasets.file_names import image_files
from everylabel.datasets.formats import FORMATS
from everylabel.datasets.formats.votes import read_voted_images
from everylabel.datasets.prepared import FEATURES_FILE, ImageSet
from everylabel.features.kernel import embed
from everylabel.features.projection import Projection
from everylabel.inference.consensus import find_consensus
from everylabel.tasks.vote_sheets import annotator_sheet, label_sheet, next_sheet, summary
from everylabel.training.settings import Training

FORMAT_VERSION = 1
LABELS, ANNOTATORS, NEXT = "labels.csv", "annotators.csv", "next.csv"
RECEIPT = ".everylabel-votes.json"  # digests of what was written, so that nothing else is ever replaced


@dataclass(frozen=True)
class ImageOptions:
    backbone: str | None = None
    weights: Path | None = None
    image_size: int | None = None
    cache: Path | None = None


def run_votes(data: Path, out: Path, next_images: int | None, options: ImageOptions | None) -> None:
    """Without `options`, only the votes count."""
    ours = _earlier_results(out)
    with as_folder(data) as folder:
        root = FORMATS["votes"].find_root(folder, data)
        voted = read_voted_images(root, with_files=options is not None, with_folds=False)
        features = _features(voted.images, options) if options else None
        embedding = None if features is None else embed(Projection.fit(features)(features))
    log.info("Weighing %s votes on %s images.", f"{len(voted.votes):,}", f"{len(voted.names):,}")
    consensus = find_consensus(voted.votes, embedding)

    sheets = {LABELS: label_sheet(voted, consensus)}
    if voted.votes.annotators:
        sheets[ANNOTATORS] = annotator_sheet(voted.votes, consensus)
    if next_images:
        sheets[NEXT] = next_sheet(sheets[LABELS], consensus, next_images)
    _write(out, sheets, ours)
    print(summary(voted.votes, consensus, sheets[LABELS]))
    print(f"Wrote {', '.join(str(out / name) for name in sheets)}")


def _features(images: ImageSet, options: ImageOptions) -> NDArray[Any] | None:
    if not (options.backbone or options.weights or options.image_size):
        if images.feature_rows is not None:
            return images.given_features()
        if not any(image_files(images.root)) and not any(map(os.path.isfile, images.paths()[:1000])):
            log.info("Found neither images nor a %s, so only the votes count.", FEATURES_FILE)
            return None
    from pooch import os_cache

    from everylabel.datasets.images import inspect_images
    from everylabel.features.cache import remembered_features

    if options.weights and not (options.weights.is_file() and options.weights.suffix == ".safetensors"):
        raise InputError(f"--weights: {options.weights} is not a .safetensors file.")
    digests, faults = inspect_images(images.paths())
    if broken := [row for row, fault in enumerate(faults) if fault]:
        raise InputError(
            f'{(images.places or images.names)[broken[0]]}: the image "{images.names[broken[0]]}" {faults[broken[0]]}. '
            f"Replace it, remove its rows, or use --votes-only.{and_more(len(broken), 'such image')}"
        )
    from everylabel.features.backbones import download_weights

    given: dict[str, Any] = {"backbone": options.backbone, "image_size": options.image_size}
    training = Training(**{key: value for key, value in given.items() if value})
    cache = options.cache or os_cache("everylabel")
    weights = options.weights or download_weights(training.backbone, cache / "weights")
    return remembered_features(images.paths(), digests, training, weights, cache)


def _earlier_results(out: Path) -> dict[str, str]:
    """The digests of the files in `out` that an earlier run wrote. Refuses any other file that is in the way."""
    nearest = next(path for path in (out.absolute(), *out.absolute().parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"--out: cannot write into {nearest}. Give a folder.")
    written = []
    if (out / RECEIPT).exists():
        try:
            receipt = dict(read_json(out / RECEIPT))
        except (TypeError, ValueError):
            raise InputError(f"{out / RECEIPT} is damaged. Choose another --out.") from None
        require_version(out / RECEIPT, receipt.get("version"), FORMAT_VERSION)
        written = receipt.get("sha256", [])
    present = {name: file_digest(out / name) for name in (LABELS, ANNOTATORS, NEXT) if (out / name).exists()}
    if foreign := [name for name, digest in present.items() if digest not in written]:
        raise InputError(
            f"{out / foreign[0]} is not as `everylabel votes` wrote it, and would be replaced. Move it away, or choose "
            "another --out."
        )
    return present


def _write(out: Path, sheets: dict[str, pd.DataFrame], earlier: dict[str, str]) -> None:
    """The receipt comes first and covers old and new files, so that an interrupted run blocks no later one."""
    texts = {name: frame_text(sheet) for name, sheet in sheets.items()}
    digests = [hashlib.sha256(text.encode()).hexdigest() for text in texts.values()]
    write_json(out / RECEIPT, {"version": FORMAT_VERSION, "sha256": sorted({*digests, *earlier.values()})})
    for name, text in texts.items():
        write_text(out / name, text)
    for name in earlier.keys() - texts.keys():
        (out / name).unlink()  # it would pass for part of this result
