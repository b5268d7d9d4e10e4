"""next.csv: the images about which an expert's answer would teach most, in order."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from everylabel.common.messages import InputError, log
from everylabel.counts.records import as_moments, chains, is_animal
from everylabel.hierarchy.conventions import UNUSABLE_CLASS
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.hierarchy.labels import LabelMatcher
from everylabel.inference import infer
from everylabel.inference.posterior import Posterior, Vector
from everylabel.inference.questions import choose_questions, is_disputed, unconfirmed_claims
from everylabel.model.answers import Answered
from everylabel.model.folder import SEPARATOR
from everylabel.model.options import FitOptions
from everylabel.report.wording import sentence
from everylabel.survey import Survey

MOST_CANDIDATES = 5
_LEAST_PROBABILITY = 0.001  # of a candidate after the first two
_MAY_BE = 0.01  # from this probability, --for asks about a frame
_ANIMAL_WEIGHTS, _OTHER_WEIGHT = (0.5, 3), 0.1  # beside that of an animal with an average number of images


def next_questions(
    given: Answered, posterior: Posterior, features: ArrayLike, count: int, options: FitOptions
) -> pd.DataFrame:
    """The `count` best questions. The `posterior` and the `features` are those of the training images."""
    tree, survey = given.tree, given.survey.training
    answered = given.is_answered(survey, with_grids=False)  # the model may still doubt an answer from a grid
    if options.next_for:
        node = class_to_ask_about(tree, options.next_for)
        likeliest = _unconfirmed_events(tree, node, survey, posterior, answered, options.minutes).head(count)
        reasons = [sentence("reason_for", name=tree.nodes[node], probability=own) for own in likeliest]
        return _sheet(tree, survey, posterior, likeliest.index.to_numpy()).assign(reason=reasons)
    weights = _importance(tree, posterior)
    rows = choose_questions(
        tree, survey.annotations, features, posterior, count, answered=answered, importance=weights, seed=options.seed
    )
    if len(rows) < count:
        log.info("There are only %d images to ask about. The others are answered, or near-duplicates.", len(rows))
    return _sheet(tree, survey, posterior, rows)


def _unconfirmed_events(
    tree: Hierarchy, node: int, survey: Survey, posterior: Posterior, answered: NDArray[np.bool_], minutes: float
) -> pd.Series:
    """The best frame of each event that may show this class, with the probability of that, the likeliest first."""
    given = survey.annotations
    mass = posterior.listed() @ tree.leaves_under[[node]].toarray()[0].astype(float)
    is_named = np.zeros(len(mass), bool)
    is_named[given.image[tree.covers(np.full(len(given.label), node), given.label) & tree.is_leaf[given.label]]] = True
    frames = survey.metadata.assign(time=as_moments(survey.metadata.time)).reset_index(drop=True)
    frames = frames.assign(mass=mass, is_confirmed=is_named & (mass > 0.5))[mass >= _MAY_BE]
    # Without a time, a burst is the event.
    events = chains(frames, ["group"], minutes).where(frames.time.notna(), -1 - posterior.bursts[frames.index])
    is_open = ~frames.is_confirmed.groupby(events).transform("any") & ~answered[frames.index]
    best = frames.assign(event=events)[is_open].sort_values("mass", ascending=False, kind="stable")
    best = best.drop_duplicates("event")
    log.info('Events that may show "%s", and that nobody has confirmed: %d.', tree.nodes[node], len(best))
    return best.mass


def first_questions(given: Answered, features: ArrayLike, count: int, seed: int) -> pd.DataFrame:
    """Images that cover a survey with neither labels nor suggestions, and so without a model."""
    tree, survey = given.tree, given.survey.training
    answered = given.is_answered(survey)
    ignorance = infer(tree, survey.annotations, bursts=survey.sequences)
    rows = choose_questions(tree, survey.annotations, features, ignorance, count, answered=answered, seed=seed)
    images, reason = [survey.names[row] for row in rows], sentence("first_reason")
    return pd.DataFrame({"image": images, "label": "", "candidates": "", "reason": reason})


def class_to_ask_about(tree: Hierarchy, name: str) -> int:
    matcher = LabelMatcher(tree)
    if (node := int(matcher.match([name])[0])) < 0:
        raise InputError(f"--for: {matcher.explain(name, 'the hierarchy')}")
    return node


def _importance(tree: Hierarchy, posterior: Posterior) -> Vector | None:
    """How much an answer about each image matters to a camera-trap survey: most for a rare animal, and little for an
    empty frame, a person or a vehicle. None for a list without such classes."""
    are_animals = is_animal(tree)[tree.leaf_nodes]
    if not are_animals.any() or set(np.array(tree.leaves)[~are_animals]) <= {UNUSABLE_CLASS}:
        return None
    sizes = posterior.sizes.clip(1)
    by_leaf = np.where(are_animals, np.sqrt(sizes[are_animals].mean() / sizes).clip(*_ANIMAL_WEIGHTS), _OTHER_WEIGHT)
    return np.asarray(1 + posterior.listed() @ (by_leaf - 1))  # what is not listed may be any animal


def _sheet(tree: Hierarchy, survey: Survey, posterior: Posterior, chosen: Indices) -> pd.DataFrame:
    own = survey.annotations.of_images(chosen)
    disputed, labels = is_disputed(tree, own), pd.Series(own.label).groupby(own.image).unique()
    claims, leaf_counts, rows = unconfirmed_claims(tree, posterior), np.diff(tree.leaves_under.indptr), []
    for position, image in enumerate(chosen):
        is_likely = (posterior.probabilities[image] >= _LEAST_PROBABILITY) | (np.arange(posterior.columns.shape[1]) < 2)
        candidates = tree.leaf_nodes[posterior.columns[image, is_likely][:MOST_CANDIDATES]]
        given = np.array([node for node in labels.get(position, ()) if node], np.int64)
        reason = sentence(
            "reason",
            label=posterior.given[image],
            best=posterior.probabilities[image, 0],
            wrong=posterior.wrong[image],
            open_leaves=leaf_counts[posterior.given[image]],
            is_disputed=disputed[position],
            is_claim=claims[image] >= 0,
        )
        rows.append((survey.names[image], _joined(tree, given), _joined(tree, candidates), reason))
    return pd.DataFrame(rows, columns=["image", "label", "candidates", "reason"])


def _joined(tree: Hierarchy, nodes: Indices) -> str:
    return SEPARATOR.join(tree.nodes[node] for node in nodes)
