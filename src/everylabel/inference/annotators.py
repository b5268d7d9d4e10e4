"""How each annotator differs from the crowd: in skill, in caution, and in confusions of their own.

An annotator's confusion matrix is never built. Only its cells that have a count are.
"""

import numpy as np

from everylabel.hierarchy.graph import Indices
from everylabel.inference.ballots import Ballots, Tally
from everylabel.inference.tables import Matrix, dense_rows

SKILL_PRIOR = 10  # annotations per annotator that say "as often right as the others"
USUAL_ERROR_RATE = 0.15  # of one more, imagined annotator
COARSE_RISK = 0.25  # how many of the mistakes about a leaf show in a coarse label, until the data says
CONFUSION_PRIORS = (1, 2, 4, 8, 16, 64, 1000)  # annotations per annotator and leaf that say "errs as the crowd does"


class Annotators:
    def __init__(self, ballots: Ballots):
        self.ballots, tree, count = ballots, ballots.tree, ballots.annotator_count
        self.confusion_prior = CONFUSION_PRIORS[-1]
        self._answer = np.unique(ballots.annotator * len(tree) + ballots.label, return_inverse=True)[1]
        self._rank = np.where(tree.is_leaf, 0, 1 + tree.depth)[ballots.label]
        by_rank = np.zeros((count, self._rank.max(initial=0) + 1))
        np.add.at(by_rank, (ballots.annotator, self._rank), ballots.count)
        usual = by_rank.sum(axis=0) / max(1, by_rank.sum())
        own = (by_rank + usual) / (by_rank.sum(axis=1, keepdims=True) + 1)
        self.cautions = 1 - own[:, 0]
        self._liking = (own[ballots.annotator, self._rank] / usual[self._rank]).astype(np.float32)

    def count(self, tally: Tally) -> None:
        """Skill is accuracy about leaves. A coarse label risks less, so being right with it proves less."""
        self.tally, ballots = tally, self.ballots
        who, count = ballots.annotator, ballots.annotator_count
        wrong, seen = tally.wrong_counts.sum(axis=1), ballots.weight * ballots.is_telling
        wrong_by_rank, seen_by_rank = (np.bincount(self._rank, own, 1) for own in (wrong, seen))
        rate = (wrong_by_rank[0] + USUAL_ERROR_RATE) / (seen_by_rank[0] + 1)
        risks = np.clip((wrong_by_rank + COARSE_RISK) / (rate * seen_by_rank + 1), COARSE_RISK / 2, 1)
        exposure = seen * np.where(self._rank == 0, 1, risks[self._rank])
        errors, exposures = np.bincount(who, wrong, count), np.bincount(who, exposure, count)
        say = exposures / (exposures + SKILL_PRIOR)
        usual = (say @ (errors / (exposures + 1e-9)).clip(max=1) + USUAL_ERROR_RATE) / (say.sum() + 1)
        errors, exposures = errors + SKILL_PRIOR * usual, exposures + SKILL_PRIOR
        self.skills = (1 - errors / exposures).clip(0)
        if count > 1:
            crowd = np.clip(errors.sum() / exposures.sum(), 1e-3, 0.9)
            own = np.clip((errors[who] - wrong) / (exposures[who] - exposure), 1e-3, 0.97)
            self._error_odds = (own / (1 - own) * (1 - crowd) / crowd).astype(np.float32)
            self._given = tally.by(self._answer, self._answer.max(initial=0) + 1, tally.counts)
            self._seen = tally.by(who, count, tally.counts)

    def likelihood(self, ballots: Indices, crowd: Matrix, error_rates: Matrix) -> Matrix:
        """Ballots × leaves, from the crowd's."""
        if self.ballots.annotator_count == 1:
            return crowd
        expected, given, seen = self._parts(ballots, crowd, error_rates)
        return (given + self.confusion_prior * expected) / (seen + self.confusion_prior)

    def choose_prior(self, ballots: Indices, crowd: Matrix, error_rates: Matrix, belief: Matrix) -> None:
        """As weak as best predicts these ballots. `belief` is about each one's image, without the ballot."""
        expected, given, seen = self._parts(ballots, crowd, error_rates)

        def log_likelihood(prior: int) -> float:
            return np.log(np.einsum("nk,nk->n", belief, (given + prior * expected) / (seen + prior))).sum()

        self.confusion_prior = max(CONFUSION_PRIORS[::-1], key=log_likelihood)

    def _parts(self, ballots: Indices, crowd: Matrix, error_rates: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        """What skill and caution lead one to expect, how often the annotator gave this label, and how often any."""
        tally, odds = self.tally, self._error_odds[ballots, None]
        is_right = dense_rows(self.ballots.leaves_under, self.ballots.label[ballots])
        expected = crowd * np.where(is_right, 1, odds) * (self._liking[ballots, None] / (1 + (odds - 1) * error_rates))
        given, seen = (
            dense_rows(self._given, self._answer[ballots]),
            dense_rows(self._seen, self.ballots.annotator[ballots]),
        )
        given, seen = (tally.without_own(own, ballots, tally.counts[ballots]) for own in (given, seen))
        return expected, given, seen
