"""A fitted model: from features to calibrated probabilities, and to and from its folder."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from everylabel.common.errors import InputError
from everylabel.common.spreadsheet import write_csv
from everylabel.features.photographs import Extractor
from everylabel.features.projection import Features, Projection
from everylabel.hierarchy import Hierarchy
from everylabel.methods import create_method
from everylabel.methods.base import Method
from everylabel.model.folder import BACKBONE, CARD, HEAD, HIERARCHY, REFINED, read_card, write_folder
from everylabel.training.frozen import leaf_log_probabilities
from everylabel.training.heads import Head
from everylabel.training.settings import Training


@dataclass(frozen=True)
class Model:
    method_name: str
    method: Method
    projection: Projection
    head: Head
    temperature: float | None  # None where no label could be held out
    extractor: Extractor | None  # None for a model of given features

    def probabilities(self, projected: Features) -> Iterator[NDArray[np.float32]]:
        """In chunks of rows, with a column per leaf."""
        for scores in leaf_log_probabilities(self.method, self.head, projected):
            yield (scores / (self.temperature or 1)).softmax(dim=1).numpy()

    def write(
        self,
        folder: Path,
        facts: dict[str, Any],
        refined: pd.DataFrame,
        sheets: Mapping[str, pd.DataFrame] | None = None,
    ) -> None:
        """`sheets` are further tables, by file name."""
        arrays = {"mean": self.projection.mean, "components": self.projection.components, **vars(self.head)}
        tensors = save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
        card: dict[str, Any] = {
            "method": self.method_name,
            "backbone": None,
            "square_root": self.projection.takes_root,
            "temperature": self.temperature,
        }
        writers: dict[str, Callable[[Path], object]] = {
            HIERARCHY: self.method.tree.write,
            HEAD: lambda path: path.write_bytes(tensors),
            **{name: partial(write_csv, frame=own) for name, own in {REFINED: refined, **(sheets or {})}.items()},
        }
        if extractor := self.extractor:
            card["backbone"] = {"name": extractor.training.backbone, "image_size": extractor.training.image_size}
            writers[BACKBONE] = lambda path: shutil.copyfile(extractor.weights, path)
        write_folder(folder, card | facts, writers)

    @classmethod
    def read(cls, folder: Path) -> Model:
        card = read_card(folder)
        tree, arrays = Hierarchy.read(folder / HIERARCHY), load_file(folder / HEAD)
        try:
            extractor = None
            if backbone := card["backbone"]:
                training = Training(backbone=backbone["name"], image_size=backbone["image_size"])
                extractor = Extractor(training, folder / BACKBONE)
            projection = Projection(card["square_root"], arrays["mean"], arrays["components"])
            method, head = create_method(card["method"], tree), Head(arrays["weight"], arrays["bias"])
            return cls(card["method"], method, projection, head, card["temperature"], extractor)
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{folder / CARD} is damaged. Copy the model again, or refit.") from None
