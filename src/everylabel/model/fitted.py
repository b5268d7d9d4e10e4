"""A fitted model: from features to calibrated probabilities, and to and from its folder."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter
from safetensors.numpy import load_file, save

from everylabel.common.files import damage_reported
from everylabel.features.photographs import Extractor
from everylabel.features.projection import Features, Projection
from everylabel.features.settings import BackboneSettings, Recipe
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.graph import Indices
from everylabel.hierarchy.masses import most_precise, node_masses
from everylabel.inference.classifier import Classifier, Scores
from everylabel.methods import FROZEN_METHODS, create_method
from everylabel.model.familiarity import Familiarity
from everylabel.model.folder import BACKBONE, CARD, HEAD, HIERARCHY, read_card, unchanging

if TYPE_CHECKING:
    from everylabel.model.head_classifier import HeadClassifier

AnyClassifier: TypeAlias = "Classifier | HeadClassifier"  # the inference's own, or that of another method
_FAMILIARITY, _INFERRED = "familiarity.", "inferred."  # start the names of their arrays


@dataclass(frozen=True)
class Decision:
    """What a model says about some images."""

    probabilities: NDArray[np.float32]  # images × leaves
    nodes: Indices
    confidence: NDArray[Any]  # the probability of the leaves under each node
    unfamiliarity: NDArray[Any]


@dataclass(frozen=True)
class Model:
    tree: Hierarchy
    method_name: str
    projection: Projection
    classifier: AnyClassifier
    extractor: Extractor | None  # None for a model of given features
    # Format 1 may lack these:
    familiarity: Familiarity | None = None
    label_counts: Indices | None = None  # training labels per node

    @property
    def uses_bursts(self) -> bool:
        return isinstance(self.classifier, Classifier) or self.classifier.burst_cohesion > 0

    def decide(self, projected: Features, confidence: float, bursts: Indices | None = None) -> Decision:
        """The most precise node that reaches `confidence`, or a coarser one for a strange image.

        Rows with the same number in `bursts` are frames of one burst, and support each other.
        """
        rows = np.arange(len(projected))
        scores = self.classifier.scores(projected, rows if bursts is None else bursts)
        masses = node_masses(self.tree, scores.probabilities)
        nodes, _ = most_precise(self.tree, masses, confidence, self.label_counts)
        unfamiliarity, nodes = self.widened(projected, scores, nodes)
        return Decision(scores.probabilities, nodes, masses[rows, nodes].astype(float).clip(max=1), unfamiliarity)

    def widened(self, projected: Features, scores: Scores, nodes: Indices) -> tuple[NDArray[Any], Indices]:
        """Each image's unfamiliarity, and its node, which is wider for an image that is unlike every known class."""
        if self.familiarity is None:
            return 1 - scores.probabilities.max(axis=1), nodes
        return self.familiarity.judge(self.tree, projected, scores.logits, nodes)

    @property
    def card(self) -> dict[str, Any]:
        card = {
            "method": self.method_name,
            "backbone": self.extractor and _backbone_card(self.extractor),
            "square_root": self.projection.takes_root,
            "lift": self.projection.lift,
        }
        if isinstance(self.classifier, Classifier):
            return card
        return card | {"temperature": self.classifier.temperature, "burst_cohesion": self.classifier.burst_cohesion}

    def write(self, stage: Path) -> None:
        """Writes all but the `card` into the folder that `replacing` has given."""
        arrays: dict[str, NDArray[Any]] = {"mean": self.projection.mean, "components": self.projection.components}
        prefix = _INFERRED if isinstance(self.classifier, Classifier) else ""
        arrays |= {prefix + name: array for name, array in self.classifier.arrays().items()}
        if self.familiarity:
            arrays |= {_FAMILIARITY + name: array for name, array in self.familiarity.arrays().items()}
        if self.label_counts is not None:
            arrays["label_counts"] = self.label_counts
        (stage / HEAD).write_bytes(save({name: np.array(array, order="C") for name, array in arrays.items()}))
        self.tree.write(stage / HIERARCHY)
        if self.extractor:
            shutil.copyfile(self.extractor.weights, stage / BACKBONE)

    @classmethod
    def read(cls, folder: Path) -> Model:
        with unchanging(folder):
            card = read_card(folder)
            tree, arrays = Hierarchy.read(folder / HIERARCHY), load_file(folder / HEAD)
        with damage_reported(folder / CARD, "Copy the model again, or refit."):
            extractor = _stored_extractor(card["backbone"], folder / BACKBONE) if card["backbone"] else None
            projection = Projection(
                card["square_root"], arrays["mean"], arrays["components"], float(card.get("lift", 0))
            )
            familiarity = Familiarity.from_arrays(**parts) if (parts := _starting(_FAMILIARITY, arrays)) else None
            classifier = _stored_classifier(card, tree, arrays)
            return cls(tree, card["method"], projection, classifier, extractor, familiarity, arrays.get("label_counts"))


def _starting(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _stored_classifier(card: dict[str, Any], tree: Hierarchy, arrays: Mapping[str, NDArray[Any]]) -> AnyClassifier:
    if inferred := _starting(_INFERRED, arrays):
        return Classifier.from_arrays(inferred)
    if card["method"] not in FROZEN_METHODS:
        raise ValueError("no fit writes this method")
    # Only now, since importing torch takes seconds.
    from everylabel.model.head_classifier import HeadClassifier
    from everylabel.training.heads import Head

    method, head = create_method(card["method"], tree), Head(arrays["weight"], arrays["bias"])
    temperature = None if card["temperature"] is None else float(card["temperature"])
    return HeadClassifier(method, head, arrays.get("label_counts"), temperature, float(card.get("burst_cohesion", 0)))


def _backbone_card(extractor: Extractor) -> dict[str, Any]:
    settings = extractor.training
    return {"name": settings.backbone, "image_size": settings.image_size, "recipe": asdict(extractor.recipe)}


def _stored_extractor(card: dict[str, Any], weights: Path) -> Extractor:
    """Models of earlier releases name no recipe, and get the plain one that they were fitted with."""
    settings = BackboneSettings(backbone=card["name"], image_size=card["image_size"])
    return Extractor(settings, weights, TypeAdapter(Recipe).validate_python(card.get("recipe", {})))
