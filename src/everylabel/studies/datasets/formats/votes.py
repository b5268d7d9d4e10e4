"""Images with several votes each, for a study of labelling budgets: a user's own, or those of the DCIC benchmark."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.annotations.table import Annotations, Indices
from everylabel.budget.votes import FOLDS
from everylabel.common.cells import refuse
from everylabel.common.files import read_json
from everylabel.common.messages import InputError
from everylabel.features.image_set import ImageSet
from everylabel.survey.reading import read_voted_survey, require_workable_classes
from everylabel.survey.sources import Sources

_DCIC_IMAGE = re.compile(r"(?:^|/)(fold[1-5]/[^/]+)$")


@dataclass(frozen=True)
class VotedImages:
    """Images with their votes: what every format with disputed labels becomes."""

    images: ImageSet
    names: list[str]  # as the data spells them
    votes: Annotations
    folds: Indices | None = None  # from 1

    def for_benchmark(self) -> "VotedImages":
        """The images that have votes, each in a fold. Where the data names none, they are dealt out by a fixed seed."""
        kept, image = np.unique(self.votes.image, return_inverse=True)
        folds = np.random.default_rng(0).permutation(len(kept)) % FOLDS + 1 if self.folds is None else self.folds[kept]
        if empty := sorted(set(range(1, FOLDS + 1)) - set(folds)):
            raise InputError(f"Fold {empty[0]} has no image with a vote. The benchmark needs some in all {FOLDS}.")
        votes = replace(self.votes, image_count=len(kept), image=image)
        return VotedImages(self.images.select(kept), [self.names[row] for row in kept], votes, folds)


def read_voted_images(root: Path) -> VotedImages:
    """The classes are those that the votes name, whether or not the folder has a hierarchy."""
    sources = Sources(root)
    tree, survey = read_voted_survey(sources, None, with_exif=False)
    votes = replace(survey.annotations, classes=tree.leaves, label=tree.leaf_column[survey.annotations.label])
    return VotedImages(survey.images, survey.names, votes, _folds(sources.images_csv))


def _folds(listing: pd.DataFrame) -> Indices | None:
    if "fold" not in listing:
        return None
    folds = pd.to_numeric(listing.fold, errors="coerce")
    refuse(listing.fold[~folds.isin(range(1, FOLDS + 1))], f'the fold is "{{}}", not 1 to {FOLDS}.')
    return folds.to_numpy(np.int64)


class DCIC:
    """The images lie in fold1/ to fold5/, and every vote in annotations.json."""

    @staticmethod
    def read_voted_images(root: Path) -> VotedImages:
        """The images, sorted by path. Votes are anonymous, since a set in the file is not reliably one annotator."""
        path = root / "annotations.json"
        try:
            cast = [vote for own in read_json(path) for vote in own["annotations"] if vote["class_label"] is not None]
            paths, labels = [str(vote["image_path"]) for vote in cast], [str(vote["class_label"]) for vote in cast]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is not a list of sets whose `annotations` each have an `image_path` and a `class_label` "
                f"({type(error).__name__}: {error})."
            ) from None
        names = {given: _name_under_root(given, path) for given in dict.fromkeys(paths)}
        image, images = pd.factorize(pd.Series(paths, dtype=object).map(names), sort=True)
        label, classes = pd.factorize(pd.Series(labels, dtype=object), sort=True)
        require_workable_classes(list(classes), len(image), path.name)
        votes = Annotations(len(images), list(classes), image, label)
        folds = np.array([int(name[len("fold")]) for name in images])
        return VotedImages(ImageSet(root, list(images)), list(images), votes, folds)


def _name_under_root(given: str, path: Path) -> str:
    """Paths start with the dataset's name, which need not be its folder's."""
    if match := _DCIC_IMAGE.search(given.replace("\\", "/")):
        return match[1]
    raise InputError(f'{path.name}: the image "{given}" does not lie directly in one of fold1/ to fold5/.')
