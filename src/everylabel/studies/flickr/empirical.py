"""Carries a histogram of WordNet depths over to another hierarchy, for the noise model `empirical`."""

import numpy as np
from numpy.typing import ArrayLike

from everylabel.common.messages import InputError
from everylabel.studies.flickr.settings import Empirical


def map_depths(images: ArrayLike, deepest: int, settings: Empirical) -> tuple[list[float], str]:
    """A weight for each depth from 0 to `deepest`, and the mapping in a sentence."""
    images = np.asarray(images)
    if not images.any():
        raise InputError(
            f"noise.empirical: no record of the Flickr text has a noun in its {settings.field}. Choose another `field`."
        )
    depths, top, bottom = np.arange(len(images)), settings.root_depth, settings.leaf_depth
    if settings.mapping == "same":
        sentence = f"WordNet depth d stays depth d, and at most {deepest}."
    else:
        depths = np.floor((depths - top) * deepest / (bottom - top) + 0.5).astype(int)
        sentence = (
            f"WordNet depth d becomes depth (d − {top}) × {deepest} / {bottom - top}, rounded: "
            f"{top} or less is the root, and {bottom} or more is the greatest depth, {deepest}."
        )
    weights = np.bincount(depths.clip(0, deepest), images, deepest + 1) / images.sum()
    return weights.tolist(), sentence
