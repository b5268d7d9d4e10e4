"""The layout of the DCIC benchmark: fold1/ to fold5/, and every vote in annotations.json."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.annotations.table import Annotations
from everylabel.common.files import read_json
from everylabel.common.messages import InputError
from everylabel.features.image_set import ImageSet
from everylabel.studies.datasets.formats.votes import VotedImages
from everylabel.survey.reading import require_workable_classes

_IMAGE = re.compile(r"(?:^|/)(fold[1-5]/[^/]+)$")


def read_voted_images(root: Path) -> VotedImages:
    """The images, sorted by path. Votes are anonymous, since a set in the file is not reliably one annotator."""
    path = root / "annotations.json"
    try:
        entries = [entry for own in read_json(path) for entry in own["annotations"]]
        cast = [(str(own["image_path"]), str(own["class_label"])) for own in entries if own["class_label"] is not None]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is not a list of sets whose `annotations` each have an `image_path` and a `class_label` "
            f"({type(error).__name__}: {error})."
        ) from None
    frame = pd.DataFrame(cast, columns=["image", "label"], dtype=object)
    names = {given: _name_under_root(given, path) for given in frame.image.unique()}
    image, images = pd.factorize(frame.image.map(names), sort=True)
    label, classes = pd.factorize(frame.label, sort=True)
    require_workable_classes(list(classes), len(image), path.name)
    votes = Annotations(len(images), list(classes), image, label)
    folds = np.array([int(name[len("fold")]) for name in images])
    return VotedImages(ImageSet(root, list(images)), list(images), votes, folds)


def _name_under_root(given: str, path: Path) -> str:
    """Paths start with the dataset's name, which need not be its folder's."""
    if match := _IMAGE.search(given.replace("\\", "/")):
        return match[1]
    raise InputError(f'{path.name}: the image "{given}" does not lie directly in one of fold1/ to fold5/.')
