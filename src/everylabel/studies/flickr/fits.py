"""Noise models from a histogram of depths: the likeliest shifted geometric and Poisson, and the histogram itself.

A shifted model gives the depths below its shift no chance, and leaving those images out would reward a large shift.
So both models spread a share `below` evenly over these depths, and both are scored on every image.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import gammaln, xlogy

from everylabel.common.messages import InputError
from everylabel.studies.flickr.settings import Empirical

MODELS = ("geometric", "poisson")
MOST_BELOW = 0.1  # the paper's shift skips layers that "rarely occur"
OTHER_LIMITS = (0.0, 0.5)  # to show whether the outcome hangs on that choice
FEWEST_GROUPS = 20  # with fewer distinct texts, a bootstrap says nothing

Floats = NDArray[np.float64]


class Fit(NamedTuple):
    """A fitted model. Each field has an entry per histogram."""

    shift: Floats
    level: Floats  # q or λ, as in a study's `noise`
    below: Floats
    log_likelihood: Floats  # per image, in nats
    distance: Floats  # total variation: the share of images that would have to change depth


def log_chances(model: str, shift: ArrayLike, level: ArrayLike, below: ArrayLike, size: int) -> Floats:
    """log P(d) for the depths 0 to size - 1, along a new last axis."""
    shift, level, below = (np.asarray(value, float)[..., None] for value in (shift, level, below))
    steps = np.maximum(np.arange(size) - shift, 0)
    rest = np.log1p(-level) if model == "geometric" else -level - gammaln(steps + 1)
    with np.errstate(divide="ignore"):
        floor = np.log(below / np.maximum(shift, 1))
        return np.where(np.arange(size) < shift, floor, np.log1p(-below) + xlogy(steps, level) + rest)


def fit(model: str, histograms: ArrayLike, most_below: float = MOST_BELOW) -> Fit:
    """The likeliest among the shifts that have at most a share `most_below` of the images below them."""
    counts = np.asarray(histograms, float)
    shares, depths = counts / counts.sum(-1, keepdims=True), np.arange(counts.shape[-1])
    # The last axis now runs over the shifts. Given a shift, the other two parameters have closed forms.
    below = (counts.cumsum(-1) - counts) / counts.sum(-1, keepdims=True)
    allowed = below <= most_below
    below = np.where(allowed, below, 0)
    mean_steps = shares @ np.maximum(depths[:, None] - depths, 0) / (1 - below)
    level = mean_steps / (1 + mean_steps) if model == "geometric" else mean_steps
    logs = log_chances(model, depths, level, below, len(depths))
    likelihood = (shares[..., None, :] * np.where(shares[..., None, :] > 0, logs, 0)).sum(-1)
    shift = np.where(allowed, likelihood, -np.inf).argmax(-1)
    level, below, likelihood = (
        np.take_along_axis(values, shift[..., None], -1)[..., 0] for values in (level, below, likelihood)
    )
    chances = np.exp(log_chances(model, shift, level, below, len(depths)))
    return Fit(shift, level, below, likelihood, np.maximum(shares - chances, 0).sum(-1))


def compare(groups: ArrayLike, resamples: int, seed: int, most_below: float = MOST_BELOW) -> list[dict[str, Any]]:
    """A row per model, with 95% intervals from resampling `groups`, which are histograms; none if they are too few.

    `lead` is the model's log-likelihood per image less the other's. `better` names a model if its interval excludes 0.
    """
    groups = np.asarray(groups)
    groups = groups[groups.any(axis=1)]
    if len(groups) < FEWEST_GROUPS:
        return []
    draws = np.random.default_rng(seed).multinomial(len(groups), np.full(len(groups), 1 / len(groups)), resamples)
    histograms = np.vstack([groups.sum(axis=0), draws @ groups])  # the sample itself comes first
    fits = {model: fit(model, histograms, most_below) for model in MODELS}
    rows: list[dict[str, Any]] = []
    for model, other in (MODELS, MODELS[::-1]):
        estimates = fits[model]._asdict() | {"lead": fits[model].log_likelihood - fits[other].log_likelihood}
        row = {"model": model, "images": int(groups.sum())}
        for name, values in estimates.items():
            low, high = np.quantile(values[1:], 0.025, method="lower"), np.quantile(values[1:], 0.975, method="higher")
            row |= {name: values[0].item(), f"{name}_low": low.item(), f"{name}_high": high.item()}
        rows.append(row)
    better = next((row["model"] for row in rows if row["lead_low"] > 0), "neither")
    return [row | {"better": better} for row in rows]


def map_depths(images: ArrayLike, deepest: int, settings: Empirical) -> tuple[list[float], str]:
    """The noise model `empirical`: a weight for each depth from 0 to `deepest`, and the mapping in a sentence."""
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
