"""How far each vote can be trusted: a confusion matrix per annotator, drawn towards that of the whole crowd.

An annotator's matrix is never built. Only the column of each label that they used is, so that memory grows with votes
times classes. A vote is judged by a matrix that leaves its own image out, or it would confirm itself.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from everylabel.annotations.table import Annotations, Matrix, shares

CROWD_PRIOR = 30  # votes per class that say "a mistake is a guess"
SKILL_PRIOR = 10  # votes per annotator that say "as often right as the crowd"
HABIT_PRIORS = (1, 2, 4, 8, 16, 64, 1000)  # votes per annotator and class that say "errs as the crowd does"
INDEPENDENCE = 0.9  # n votes on an image are worth n to this power: what misleads one annotator misleads others
FIRST_GUESSING = 0.22  # the share of votes taken for guesses before anything is known
_MOST_COMPARED = 20_000


class Trust:
    """Equal votes on an image count as one ballot with a weight. Anonymous votes are all one annotator's."""

    def __init__(self, votes: Annotations):
        self.classes = classes = len(votes.classes)
        voter = np.zeros(len(votes), np.int64) if votes.annotator is None else votes.annotator
        self.voters = int(voter.max()) + 1
        keys, self.weight = np.unique((votes.image * self.voters + voter) * classes + votes.label, return_counts=True)
        rest, self.label = np.divmod(keys, classes)
        self.image, self.voter = np.divmod(rest, self.voters)
        self.column = np.unique(self.voter * classes + self.label, return_inverse=True)[1]
        self.is_own = np.eye(classes, dtype=bool)[self.label]

        per_image = votes.counts.sum(axis=1)
        self.lone_share = np.count_nonzero(per_image == 1) / len(votes)
        self.power = self.weight * per_image[self.image] ** (INDEPENDENCE - 1.0)
        self._by_image = _summing(self.image, votes.image_count, self.power)
        self._by_label = _summing(self.label, classes, self.weight)
        self._by_voter = _summing(self.voter, self.voters, self.weight)
        self._by_column = _summing(self.column, int(self.column.max()) + 1, self.weight)

        self.frequencies = shares(1 + votes.counts.sum(axis=0, keepdims=True))[0]
        self.chance_of_error = 1 - self.frequencies @ self.frequencies  # of a guess
        self.accuracy = 1 - FIRST_GUESSING * self.chance_of_error
        self.skills = np.full(self.voters, self.accuracy)
        self.crowd = self._guessing()  # label × true class
        self.likelihood = self.crowd[self.label]  # ballot × true class

    def evidence(self, pardon: float = 0) -> Matrix:
        """Per image, the log likelihood of each true class. `pardon` takes that share off every rate of mistakes."""
        return self._by_image @ np.log((1 - pardon) * self.likelihood + pardon * self.is_own)

    def learn(self, posterior: Matrix) -> None:
        """From the present belief about each image's true class."""
        own = posterior[self.image]
        tally = self._by_label @ own
        self.accuracy = (np.trace(tally) + 1) / (self.weight.sum() + 2)
        tally += CROWD_PRIOR * self._guessing()
        self.crowd = tally / tally.sum(axis=0)
        likelihood = (tally[self.label] - own) / (tally.sum(axis=0) - own)
        if self.voters > 1:
            likelihood = self._with_habits(self._with_skills(likelihood, own), own)
        else:
            self.skills = np.array([self.accuracy])
        self.likelihood = likelihood

    def _guessing(self) -> Matrix:
        """Guesses follow the labels' frequencies. Even guesses would explain a rare class away as mistakes."""
        guessing = min(0.9, (1 - self.accuracy) / self.chance_of_error)
        return (1 - guessing) * np.eye(self.classes) + guessing * self.frequencies[:, None]

    def _with_skills(self, likelihood: Matrix, own: Matrix) -> Matrix:
        """Multiplies the odds of being right by what each annotator's record suggests."""
        right = own[self.is_own]
        hits, seen = self._by_voter @ right + SKILL_PRIOR * self.accuracy, self._by_voter.sum(axis=1) + SKILL_PRIOR
        self.skills = hits / seen
        skill = (hits[self.voter] - right) / (seen[self.voter] - 1)
        factor = (skill / (1 - skill) * (1 - self.accuracy) / self.accuracy)[:, None]
        return likelihood * np.where(self.is_own, factor, 1) / (1 + (factor - 1) * np.diag(self.crowd))

    def _with_habits(self, expected: Matrix, own: Matrix) -> Matrix:
        """Adds each annotator's own confusions, as strongly as best foretells votes from the rest of the data."""
        given = ((self._by_column @ own)[self.column] - own).clip(min=0)
        seen = ((self._by_voter @ own)[self.voter] - own).clip(min=0)
        some = slice(None, None, 1 + len(own) // _MOST_COMPARED)
        without_vote = own[some] / self.likelihood[some] ** self.power[some, None]

        def foresight(prior: int) -> float:
            likelihood = (given[some] + prior * expected[some]) / (seen[some] + prior)
            return np.log((without_vote * likelihood).sum(axis=1)).sum()

        prior = max(HABIT_PRIORS, key=foresight)
        return (given + prior * expected) / (seen + prior)


def _summing(groups: NDArray[np.int64], count: int, weights: NDArray[Any]) -> Any:
    return sparse.csr_array((weights.astype(float), (groups, np.arange(len(groups)))), shape=(count, len(groups)))
