"""The first release's `find_consensus`, unchanged: it takes a kernel embedding, which does not suit `infer`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from everylabel.annotations.table import Annotations, Matrix, shares
from everylabel.common.progress import progress
from everylabel.compatibility.trust import Trust
from everylabel.features.projection import Features
from everylabel.inference.doubt import doubt
from everylabel.inference.out_of_sample import LeaveOneOut
from everylabel.inference.score_scaling import Calibration
from everylabel.tasks.vote_sheets import HEAD_START

ITERATIONS = 12
MODEL_UPDATES = 3  # the model learns from cleaned labels this often; more would only echo its own mistakes
# With lone votes, a model's confident mistakes look like the annotators'. This much apparent error goes to the model.
MODEL_BLUNDERS = 0.03


@dataclass(frozen=True)
class Consensus:
    probabilities: Matrix  # images × classes
    vote_accuracy: float  # the estimated share of votes that are right
    skills: NDArray[np.float64]  # the same per annotator, drawn towards the crowd's where they gave few votes
    saw_images: bool


def find_consensus(votes: Annotations, embedding: Features | None = None) -> Consensus:
    """Dawid and Skene's model, with an out-of-sample prediction as each image's prior where there is an `embedding`."""
    voted = np.flatnonzero(votes.counts.any(axis=1))
    model = None if embedding is None else LeaveOneOut(embedding, voted)
    trust, calibration = Trust(votes), Calibration(len(votes.classes))
    posterior, scores = shares(votes.counts), np.zeros(votes.counts.shape)
    for iteration in progress(range(ITERATIONS), "Weighing the votes"):
        if model and iteration < MODEL_UPDATES:
            scores = model.scores(posterior[voted])
        evidence = trust.evidence()
        if model:
            calibration.fit_to_evidence(scores[voted], softmax(evidence[voted], axis=1))
            log_prior = calibration.log_probabilities(scores)
        else:
            log_prior = np.log(shares(1 + posterior[voted].sum(axis=0, keepdims=True)))
        posterior = softmax(log_prior + evidence, axis=1)
        trust.learn(posterior)

    pardon = min(0.9, MODEL_BLUNDERS / (1 - trust.accuracy)) * trust.lone_share if model else 0
    prior = np.exp(log_prior)
    prior = (1 - pardon) * prior + pardon * prior @ trust.crowd.T
    probabilities = softmax(np.log(prior + 1e-300) + trust.evidence(pardon), axis=1)
    return Consensus(probabilities, trust.accuracy, trust.skills, model is not None)


def worth_of_a_vote(consensus: Consensus, votes_per_image: NDArray[np.int64]) -> NDArray[np.float64]:
    return doubt(consensus.probabilities, votes_per_image + HEAD_START)
