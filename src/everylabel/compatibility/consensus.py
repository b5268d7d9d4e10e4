"""The first release's way to weigh flat votes, over today's engine."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from everylabel.annotations.flat import flat_hierarchy
from everylabel.annotations.table import Annotations, Matrix
from everylabel.features.projection import Features
from everylabel.inference import infer
from everylabel.inference.doubt import doubt
from everylabel.tasks.vote_sheets import HEAD_START


@dataclass(frozen=True)
class Consensus:
    probabilities: Matrix
    vote_accuracy: float
    skills: NDArray[np.float64]
    saw_images: bool


def find_consensus(votes: Annotations, embedding: Features | None = None) -> Consensus:
    found = infer(flat_hierarchy(votes.classes), votes, embedding, listed=len(votes.classes))
    return Consensus(found.listed().toarray().astype(float), 1 - found.wrong_rate, found.skills, embedding is not None)


def worth_of_a_vote(consensus: Consensus, votes_per_image: NDArray[Any]) -> NDArray[np.float64]:
    return doubt(consensus.probabilities, votes_per_image + HEAD_START)
