"""A fitted model: from features to calibrated probabilities, and to and from its folder."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import TypeAdapter
from safetensors.numpy import load_file, save
from torch import Tensor

from everylabel.common.errors import InputError
from everylabel.common.spreadsheet import write_csv
from everylabel.features.photographs import Extractor
from everylabel.features.projection import Features, Projection
from everylabel.features.settings import Recipe
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.graph import Indices
from everylabel.hierarchy.masses import most_precise, node_masses
from everylabel.inference.bursts import Bursts, support_each_other
from everylabel.inference.class_prior import twin_groups
from everylabel.methods import create_method
from everylabel.methods.base import Method
from everylabel.model.familiarity import Familiarity
from everylabel.model.folder import BACKBONE, CARD, HEAD, HIERARCHY, REFINED, read_card, unchanging, write_folder
from everylabel.model.temperature import shared_out
from everylabel.training.frozen import leaf_log_probabilities
from everylabel.training.heads import Head
from everylabel.training.settings import Training

_FAMILIARITY = "familiarity."  # starts the names of its arrays


def other_frames(bursts: Bursts, rows: Indices) -> Indices:
    """The images that are not among `rows`, but share a burst with one of them."""
    return np.setdiff1d(bursts.frames(np.unique(bursts.of_image[rows])), rows)


@dataclass(frozen=True)
class Decision:
    """What a model says about some images."""

    probabilities: NDArray[np.float32]  # images × leaves
    nodes: Indices
    confidence: NDArray[Any]  # the probability of the leaves under each node
    unfamiliarity: NDArray[Any]


@dataclass(frozen=True)
class Model:
    method_name: str
    method: Method
    projection: Projection
    head: Head
    temperature: float | None  # None where no label could be held out
    extractor: Extractor | None  # None for a model of given features
    # The first release stored neither:
    familiarity: Familiarity | None = None
    label_counts: Indices | None = None  # training labels per node
    burst_cohesion: float = 0.0  # how far the frames of a burst support each other; at 0, not at all

    def probabilities(self, projected: Features) -> Iterator[NDArray[np.float32]]:
        """In chunks of rows, with a column per leaf."""
        return map(self._calibrated, leaf_log_probabilities(self.method, self.head, projected))

    def _calibrated(self, scores: Tensor) -> NDArray[np.float32]:
        probabilities = (scores / (self.temperature or 1)).softmax(dim=1).numpy()
        return probabilities if self.label_counts is None else shared_out(probabilities, self._alike_leaves)

    @cached_property
    def _alike_leaves(self) -> Indices:
        assert self.label_counts is not None
        return twin_groups(self.method.tree, np.flatnonzero(self.label_counts))

    def decide(self, projected: Features, confidence: float, bursts: Indices | None = None) -> Iterator[Decision]:
        """In chunks of rows: the most precise node that reaches `confidence`, or a coarser one for a strange image.

        Rows with the same number in `bursts` are frames of one burst, and support each other.
        """
        tree, start = self.method.tree, 0
        partition = Bursts(bursts) if bursts is not None and self.burst_cohesion else None
        for scores in leaf_log_probabilities(self.method, self.head, projected):
            probabilities = self._calibrated(scores)
            if partition is not None:
                probabilities = self._supported(probabilities, start + np.arange(len(scores)), projected, partition)
            masses, rows = node_masses(tree, probabilities), np.arange(len(probabilities))
            nodes, _ = most_precise(tree, masses, confidence, self.label_counts)
            if self.familiarity:
                unfamiliarity, nodes = self.familiarity.judge(tree, projected[start + rows], scores.numpy(), nodes)
            else:
                unfamiliarity = 1 - probabilities.max(axis=1)
            yield Decision(probabilities, nodes, masses[rows, nodes].astype(float).clip(max=1), unfamiliarity)
            start += len(rows)

    def _supported(
        self, probabilities: NDArray[np.float32], rows: Indices, projected: Features, bursts: Bursts
    ) -> NDArray[np.float32]:
        """The `probabilities` of some rows, moved towards those of their bursts, whose frames may be any rows."""
        others = other_frames(bursts, rows)
        of_all_frames = np.concatenate([probabilities, *self.probabilities(projected[others])])
        numbers = bursts.of_image[np.concatenate([rows, others])]
        return support_each_other(of_all_frames, numbers, self.burst_cohesion)[: len(rows)]

    @property
    def card(self) -> dict[str, Any]:
        return {
            "method": self.method_name,
            "backbone": self.extractor and _backbone_card(self.extractor),
            "square_root": self.projection.takes_root,
            "lift": self.projection.lift,
            "temperature": self.temperature,
            "burst_cohesion": self.burst_cohesion,
        }

    def write(
        self,
        folder: Path,
        facts: dict[str, Any],
        refined: pd.DataFrame,
        sheets: Mapping[str, pd.DataFrame] | None = None,
    ) -> None:
        """`sheets` are further tables, by file name."""
        arrays = {"mean": self.projection.mean, "components": self.projection.components, **vars(self.head)}
        if self.familiarity:
            arrays |= {_FAMILIARITY + name: array for name, array in self.familiarity.arrays().items()}
        if self.label_counts is not None:
            arrays["label_counts"] = self.label_counts
        tensors = save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
        writers: dict[str, Callable[[Path], object]] = {
            HIERARCHY: partial(self.method.tree.write, whole=True),
            HEAD: lambda path: path.write_bytes(tensors),
            **{name: partial(write_csv, frame=own) for name, own in {REFINED: refined, **(sheets or {})}.items()},
        }
        if extractor := self.extractor:
            writers[BACKBONE] = lambda path: shutil.copyfile(extractor.weights, path)
        write_folder(folder, self.card | facts, writers)

    @classmethod
    def read(cls, folder: Path) -> Model:
        with unchanging(folder):
            card = read_card(folder)
            tree, arrays = Hierarchy.read(folder / HIERARCHY), load_file(folder / HEAD)
        try:
            extractor = _stored_extractor(card["backbone"], folder / BACKBONE) if card["backbone"] else None
            projection = Projection(
                card["square_root"], arrays["mean"], arrays["components"], float(card.get("lift", 0))
            )
            method, head = create_method(card["method"], tree), Head(arrays["weight"], arrays["bias"])
            parts = {name.removeprefix(_FAMILIARITY): arrays[name] for name in arrays if name.startswith(_FAMILIARITY)}
            return cls(
                card["method"],
                method,
                projection,
                head,
                card["temperature"] and float(card["temperature"]),
                extractor,
                familiarity=Familiarity.from_arrays(**parts) if parts else None,
                label_counts=arrays.get("label_counts"),
                burst_cohesion=float(card.get("burst_cohesion", 0.0)),
            )
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(f"{folder / CARD} is damaged. Copy the model again, or refit.") from None


def _backbone_card(extractor: Extractor) -> dict[str, Any]:
    settings = extractor.training
    return {"name": settings.backbone, "image_size": settings.image_size, "recipe": asdict(extractor.recipe)}


def _stored_extractor(card: dict[str, Any], weights: Path) -> Extractor:
    """Models of earlier releases name no recipe, and get the plain one that they were fitted with."""
    recipe = card.get("recipe", {})
    return Extractor(
        Training(backbone=card["name"], image_size=card["image_size"]),
        weights,
        TypeAdapter(Recipe).validate_python(recipe),
    )
