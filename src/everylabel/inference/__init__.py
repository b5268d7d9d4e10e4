"""Infers a soft leaf label for every image from its features, its given label and the hierarchy. Needs no torch."""

from everylabel.inference.engine import refine_labels
from everylabel.inference.result import Refinement

__all__ = ["Refinement", "refine_labels"]
