"""The course of `everylabel votes`. All that can be refused is refused before any features are extracted."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.annotations.majority import count_support
from everylabel.annotations.table import Annotations, Indices
from everylabel.common.file_names import has_images
from everylabel.common.files import OutputFolder
from everylabel.common.messages import InputError, log
from everylabel.common.spreadsheet import frame_text
from everylabel.common.text import reading_as
from everylabel.features.cache import inspect_once
from everylabel.features.image_set import FEATURES_FILE, ImageSet
from everylabel.features.images import describe_faults
from everylabel.features.photographs import photograph_features
from everylabel.hierarchy import Hierarchy
from everylabel.inference import Posterior, infer
from everylabel.inference.engine import LISTED_LEAVES
from everylabel.inference.questions import doubt
from everylabel.model.folder import ANNOTATORS, CONFUSIONS, NEXT
from everylabel.model.options import VotesOptions
from everylabel.model.sheets import annotation_sheets
from everylabel.report.wording import printed
from everylabel.survey.reading import MAX_CELLS, MAX_CLASSES, read_voted_survey
from everylabel.survey.sources import Sources, open_survey

LABELS = "labels.csv"
HEAD_START = 3  # votes, so that a doubtful image with one or two is not passed over for a clear one with none
_ABOVE_HALF = 0.5001
_DECIMALS = 4


def votes(data: Path | Sources, out: Path | None, options: VotesOptions) -> tuple[pd.DataFrame, str]:
    """Each image's label, as in labels.csv, and a summary. Without `out`, nothing is written."""
    options.require_usable()
    folder = OutputFolder(out, "votes", (LABELS, ANNOTATORS, CONFUSIONS, NEXT)) if out else None
    with reading_as(options.encoding), open_survey(data, of_votes=True) as sources:
        given_tree = sources.hierarchy() if sources.tree or sources.path("hierarchy") else None
        tree, survey = read_voted_survey(sources, given_tree, with_files=not options.votes_only)
        names, annotations = survey.names, survey.annotations.trusting(options.trust)
        features = None if options.votes_only else _features(survey.images, options)
    log.info("Weighing %s votes on %s images.", f"{len(annotations):,}", f"{len(names):,}")
    fits = len(tree.leaves) <= MAX_CLASSES and len(tree.leaves) * len(names) <= MAX_CELLS
    listed = len(tree.leaves) if fits else LISTED_LEAVES
    posterior = infer(tree, annotations, features, bursts=survey.sequences, complete_list=False, listed=listed)
    saw_images = features is not None
    labels = _label_sheet(tree, names, annotations, posterior, saw_images)
    sheets = {LABELS: labels, **annotation_sheets(tree, annotations, posterior, saw_images=saw_images)}
    if options.next_images:
        gains = doubt(posterior.probabilities, labels.votes.to_numpy() + HEAD_START)
        doubtful = labels.iloc[np.argsort(-gains, kind="stable")[: options.next_images]]
        sheets[NEXT] = doubtful[["image", "label", "confidence", "status", "votes"]]
    is_checked = saw_images or labels.votes.max() > 1
    text = printed("votes_outcome", votes=annotations, posterior=posterior, labels=labels, is_checked=is_checked)
    if folder:
        folder.write({name: frame_text(sheet) for name, sheet in sheets.items()})
        text += f"\nWrote {', '.join(str(folder.path / name) for name in sheets)}"
    return labels, text


def _features(images: ImageSet, options: VotesOptions) -> NDArray[Any] | None:
    if not options.asks_for_images:
        if images.feature_rows is not None:
            return images.given_features()
        if not has_images(images.root) and not any(map(os.path.isfile, images.paths()[:1000])):
            log.info("Found neither images nor a %s, so only the votes count.", FEATURES_FILE)
            return None
    digests, faults = inspect_once(images.paths(), options.cache)
    if any(faults):
        broken = describe_faults(faults, images.names, images.places)
        raise InputError(f"{broken} Replace it, remove its rows, or use --votes-only.")
    return photograph_features(images.paths(), digests, options)[0]


def _label_sheet(
    tree: Hierarchy, names: list[str], votes: Annotations, posterior: Posterior, saw_images: bool
) -> pd.DataFrame:
    """A row per image. One that has neither votes nor features gets no label."""
    totals, given, nodes = votes.per_image, posterior.given, np.array(tree.nodes, object)
    if is_flat := tree.depth.max() == 1:
        chosen, confidence = tree.leaf_nodes[posterior.columns[:, 0]], posterior.probabilities[:, 0].astype(float)
    elif saw_images or totals.max() > 1:
        chosen, confidence = posterior.most_precise(tree, _ABOVE_HALF)
    else:
        chosen, confidence = given, 1 - posterior.wrong.astype(float)
    support = count_support(tree, votes)
    most = support.max(axis=1).toarray()
    is_tied = (support[np.arange(len(given)), given] < most) | (totals == 0)
    for_label = np.bincount(votes.image, _are_related(tree, votes.label, chosen[votes.image]), len(given)).astype(int)
    image, node = support.tocoo().coords
    is_leading = support.tocoo().data == most[image]
    follows_a_leader = np.bincount(image, is_leading & _are_related(tree, node, chosen[image]), len(given)) > 0
    kinds = {
        "unknown": (totals == 0) & (not saw_images),
        "predicted": totals == 0,
        "overruled": ~follows_a_leader,
        "coarsened": ~tree.covers(given, chosen),
        "tie broken": is_tied & (chosen != given),
        "disputed": is_tied,
        "refined": np.diff(tree.leaves_under.indptr)[chosen] < np.diff(tree.leaves_under.indptr)[given],
    }
    columns: dict[str, Any] = {
        "image": names,
        "label": np.where(kinds["unknown"], "", nodes[chosen]),
        "confidence": confidence.round(_DECIMALS),
        "status": np.select(list(kinds.values()), list(kinds), "as voted"),
        "votes": totals,
        "votes_for_label": for_label,
        "majority": np.where(is_tied, "", nodes[given]),
    }
    if saw_images and not is_flat and len(posterior.unlisted):
        columns["unlisted_probability"] = posterior.unlisted.astype(float).round(_DECIMALS)
    if posterior.columns.shape[1] == len(tree.leaves):
        by_leaf = zip(tree.leaves, posterior.listed().toarray().astype(float).round(_DECIMALS).T, strict=True)
        columns |= {f"p_{name}": own for name, own in by_leaf}
    return pd.DataFrame(columns)


def _are_related(tree: Hierarchy, first: Indices, second: Indices) -> np.ndarray:
    """Pair by pair: whether one is the other, or lies above it."""
    return tree.covers(first, second) | tree.covers(second, first)
