"""Lets images without votes help: they show how each class is spread, which a few votes cannot."""

import numpy as np

from everylabel.annotations.table import Matrix
from everylabel.features.projection import Features

SHRINKAGE = 0.5  # of the covariance, towards a sphere
WEIGHT = 2.0  # against the scores that only votes have shaped


class SelfTraining:
    """Linear discriminant analysis on all images under their present posterior. One step: more would drift."""

    def __init__(self, features: Features):
        self.features = features
        self.moments = (features.T @ features).astype(np.float64) / len(features)

    def refine(self, scores: Matrix, beliefs: Matrix) -> Matrix:
        """New scores, as decisive as the old. They are no longer out of sample."""
        sizes = beliefs.sum(axis=0) + 1e-6
        means = self.features.T @ beliefs.astype(np.float32) / sizes
        within = self.moments - means * sizes @ means.T / len(beliefs)
        sphere = np.eye(len(within)) * (SHRINKAGE * np.trace(within) / len(within) + 1e-6)
        directions = np.linalg.solve(within + sphere, means)
        discriminants = self.features @ directions.astype(np.float32) - (means * directions).sum(axis=0) / 2
        discriminants -= discriminants.mean(axis=1, keepdims=True)
        refined = scores + WEIGHT * discriminants * scores.std() / (discriminants.std() + 1e-12)
        return refined * _mean_lead(scores) / (_mean_lead(refined) + 1e-12)


def _mean_lead(scores: Matrix) -> float:
    second, first = np.partition(scores, -2, axis=1)[:, -2:].T
    return np.mean(first - second)
