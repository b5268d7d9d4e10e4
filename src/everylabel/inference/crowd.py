"""The likelihood of annotations: the crowd's confusion, each annotator's ways, and the word of experts."""

import numpy as np
from scipy import sparse

from everylabel.hierarchy.graph import Indices
from everylabel.inference.annotators import Annotators
from everylabel.inference.ballots import Ballots, Tally
from everylabel.inference.class_prior import ClassPrior
from everylabel.inference.confusion import Confusion, sibling_weights
from everylabel.inference.posterior import Vector
from everylabel.inference.tables import Matrix, dense_rows

EXPERT_NATS = 1000  # against a leaf that an expert rules out
_NOTABLE_ERROR_RATE = 0.01


class Crowd:
    def __init__(self, ballots: Ballots, prior: ClassPrior):
        self.ballots, self.prior = ballots, prior
        self.annotators, self.siblings = Annotators(ballots), sibling_weights(ballots.tree)
        self.error_rate = 0.0

    def renew(self, tally: Tally, look_alikes: sparse.coo_array | None) -> None:
        """Counts each wrong label towards the size of its image's leaf, and takes new look-alikes."""
        ballots = self.ballots
        if self.error_rate > _NOTABLE_ERROR_RATE and ballots.weight.all():
            share = 1 / ballots.per_image[ballots.image]
            right = ((ballots.count - tally.wrong_counts.sum(axis=1)) * share).clip(0)
            wrong = (tally.wrong_counts * share[:, None]).ravel()
            moved = np.bincount(tally.columns.ravel(), wrong, len(self.prior.sizes))
            self.prior.refit(np.bincount(ballots.label, right, len(ballots.tree)) + self.prior.chances @ moved)
        look_alikes = sparse.coo_array(self.siblings.shape) if look_alikes is None else look_alikes
        self.confusion = Confusion(ballots, self.prior, look_alikes, self.siblings)

    def count(self, tally: Tally, shares: Vector) -> None:
        """`shares` are those of the kinds of label."""
        self.error_rate = float(tally.wrong_counts.sum() / max(1, self.ballots.weight.sum()))
        self.confusion.count(tally)
        self.confusion.mix(shares)
        self.annotators.count(tally)

    def fit_annotators(self, ballots: Indices, belief: Matrix) -> None:
        self.annotators.choose_prior(ballots, self.confusion.likelihood(ballots), self.confusion.error_rates, belief)

    def by_kind(self, ballots: Indices) -> Matrix:
        """Kinds × ballots × leaves. An expert's ballot shows what the features are worth, and nothing of the crowd."""
        kinds, by_expert = self.confusion.by_kind(ballots), self.ballots.is_trusted[ballots]
        kinds[:, by_expert] = 0.999 * kinds[0, by_expert] + 0.001 * kinds[-1, by_expert]
        return kinds

    def evidence(self, rows: Indices) -> Matrix:
        """Images × leaves: the log likelihood of their annotations."""
        ballots, owners = self.ballots.of(rows)
        return self.ballots.summed(self.log_likelihood(ballots), ballots, owners, len(rows))

    def log_likelihood(self, ballots: Indices) -> Matrix:
        """Ballots × leaves."""
        result = self.annotators.likelihood(ballots, self.confusion.likelihood(ballots), self.confusion.error_rates)
        np.log(result, out=result)
        # Experts are taken at their word, and a label above another prefers no leaf under it to any other.
        is_plain = self.ballots.is_trusted[ballots] | self.ballots.is_above_another[ballots]
        if len(plain := ballots[is_plain]):
            is_right, own = dense_rows(self.ballots.leaves_under, self.ballots.label[plain]), result[is_plain]
            level = np.log(np.exp(own) * is_right @ self.prior.sizes / (is_right @ self.prior.sizes))[:, None]
            otherwise = np.where(self.ballots.is_trusted[plain, None], -EXPERT_NATS, np.minimum(own, level))
            result[is_plain] = np.where(is_right, level, otherwise)
        return result
