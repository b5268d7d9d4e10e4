"""From annotations, and features if there are any, to a posterior over leaves. Needs no torch."""

from everylabel.inference.engine import infer, refine_labels
from everylabel.inference.posterior import Posterior

__all__ = ["Posterior", "infer", "refine_labels"]
