"""The course of `everylabel votes`. All that can be refused is refused before any features are extracted."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from everylabel.common.archives import as_folder
from everylabel.common.errors import InputError
from everylabel.common.file_names import image_files
from everylabel.common.log import log
from everylabel.common.outputs import OutputFolder
from everylabel.common.roots import WITH_LABELS, WITH_VOTES
from everylabel.common.spreadsheet import frame_text
from everylabel.features.image_set import FEATURES_FILE, ImageSet
from everylabel.features.images import describe_faults, inspect_images
from everylabel.features.photographs import ImageOptions, photograph_features
from everylabel.inference import Posterior, infer
from everylabel.inference.engine import LISTED_LEAVES
from everylabel.model.annotator_sheets import annotator_sheet, confusion_sheet
from everylabel.model.vote_sheets import label_sheet, next_sheet, summary
from everylabel.survey.reading import read_voted_survey
from everylabel.survey.sources import Sources
from everylabel.survey.voted_images import MAX_CELLS, MAX_CLASSES

LABELS, ANNOTATORS, CONFUSIONS, NEXT = _FILES = "labels.csv", "annotators.csv", "confusions.csv", "next.csv"


@dataclass(frozen=True)
class VotesResult:
    sheets: dict[str, pd.DataFrame]  # by file name
    posterior: Posterior
    summary: str

    @property
    def labels(self) -> pd.DataFrame:
        return self.sheets[LABELS]


def votes(
    data: Path | Sources,
    out: Path | None = None,
    *,
    next_images: int | None = None,
    images: ImageOptions | None = ImageOptions(),  # noqa: B008 (it is frozen)
    trust: Sequence[str] = (),
) -> VotesResult:
    """Finds each image's label. With `images` None, only the votes count. Without `out`, it writes nothing."""
    folder = OutputFolder(out, "votes", _FILES) if out else None
    with _opened(data) as sources:
        given_tree = sources.hierarchy() if sources.tree or sources.path("hierarchy") else None
        tree, survey = read_voted_survey(sources, given_tree, with_files=images is not None)
        names, annotations = survey.names, survey.annotations.trusting(trust)
        features = _features(survey.images, images) if images else None
    log.info("Weighing %s votes on %s images.", f"{len(annotations):,}", f"{len(names):,}")
    fits = len(tree.leaves) <= MAX_CLASSES and len(tree.leaves) * len(names) <= MAX_CELLS
    listed = len(tree.leaves) if fits else LISTED_LEAVES
    posterior = infer(tree, annotations, features, bursts=survey.sequences, complete_list=False, listed=listed)
    saw_images, is_flat = features is not None, bool(tree.depth.max() == 1)
    labels = label_sheet(tree, names, annotations, posterior, saw_images=saw_images, is_flat=is_flat)
    sheets = {LABELS: labels, CONFUSIONS: confusion_sheet(tree, annotations, posterior)}
    if annotations.annotators:
        sheets[ANNOTATORS] = annotator_sheet(tree, annotations, posterior, saw_images=saw_images)
    if next_images:
        sheets[NEXT] = next_sheet(labels, posterior.probabilities, next_images)
    text = summary(annotations, posterior, labels, saw_images=saw_images)
    if folder:
        folder.write({name: frame_text(sheet) for name, sheet in sheets.items()})
        text += f"\nWrote {', '.join(str(folder.path / name) for name in sheets)}"
    return VotesResult(sheets, posterior, text)


@contextmanager
def _opened(data: Path | Sources) -> Iterator[Sources]:
    if isinstance(data, Sources):
        yield data
        return
    with as_folder(data) as folder:
        is_converted = WITH_LABELS.is_root(folder)  # its votes are in labels.csv
        yield Sources(folder if is_converted else WITH_VOTES.find_root(folder, data))


def _features(images: ImageSet, options: ImageOptions) -> NDArray[Any] | None:
    if not options.asks_for_images:
        if images.feature_rows is not None:
            return images.given_features()
        if not any(image_files(images.root)) and not any(map(os.path.isfile, images.paths()[:1000])):
            log.info("Found neither images nor a %s, so only the votes count.", FEATURES_FILE)
            return None
    digests, faults = inspect_images(images.paths())
    if any(faults):
        broken = describe_faults(faults, images.names, images.places)
        raise InputError(f"{broken} Replace it, remove its rows, or use --votes-only.")
    return photograph_features(images.paths(), digests, options)[0]
