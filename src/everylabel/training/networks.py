"""A study's fine-tuned networks: training one into the store, and its file. Finding it finished needs no torch.

The file holds the backbone under timm's own names, so it also serves as `weights`.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError, safe_open

from everylabel.common.files import file_digest, require_version
from everylabel.common.messages import InputError, log
from everylabel.features.hub import HUB
from everylabel.features.image_set import ImageSet
from everylabel.features.weights import read_weights, write_weights
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.methods.own import load_method
from everylabel.noise.stored import NoisyLabels
from everylabel.training.settings import MethodSettings, Training
from everylabel.training.store import StoredRun
from everylabel.training.validation import DIVERGED, SWEEP_SHARE, Agreement, describe_choice, split_off

if TYPE_CHECKING:
    from everylabel.methods.base import Method, Prepared
    from everylabel.training.finetune import Finetuner

MOST_HELD_OUT = 2000  # images, which give each epoch's accuracy to about two points
FORMAT_VERSION = 1
_ADDED = "everylabel."  # what the names of the head's and the method's tensors start with


@dataclass(frozen=True)
class TrainingData:
    """All that a method may see: no test image, and only the degraded labels."""

    hierarchy: Path
    images: Path
    labels: Path
    bursts: Path
    features: Path | None = None

    @cached_property
    def tree(self) -> Hierarchy:
        return Hierarchy.read(self.hierarchy)

    @cached_property
    def noisy(self) -> NoisyLabels:
        return NoisyLabels.read(self.labels, self.tree)

    def digests(self) -> list[str | None]:
        files = self.hierarchy, self.labels, self.bursts, self.features
        return [ImageSet.read(self.images).digest, *(file_digest(path) if path else None for path in files)]

    def split(self, share: float, seed: int) -> tuple[Indices, Indices]:
        return split_off(np.load(self.bursts), self.tree.leaves_under[self.noisy.labels], share, seed)

    def prepare(self, method: Method, rows: Indices, seed: int) -> Prepared:
        given: Any = self.noisy.select(rows).given(method.takes_annotations)
        return method.prepare(given, features=np.load(self.features)[rows] if self.features else None, seed=seed)


@dataclass(frozen=True)
class TunedRun:
    """One run. Its fingerprint leaves out what the study calls it, how it will rank leaves, and the test images."""

    data: TrainingData
    settings: MethodSettings  # with its `use`
    training: Training
    weights: Path | None
    seed: int
    code: str
    store: Path
    threads: int
    output: Path  # of the workflow's job

    def network(self) -> Path:
        """The network's file in the store. A sweep chooses on a fifth of the images, which no candidate trains on."""
        candidates = self.settings.candidates()
        choice = candidates[0]
        if len(candidates) > 1:
            choice = max(candidates, key=lambda own: network_facts(self._trained(own, SWEEP_SHARE))["agreement"])
            log.info("On held-out training images, the sweep chooses %s.", describe_choice(choice))
        return self._trained(choice, min(self.training.finetune.held_out, MOST_HELD_OUT / len(self.data.noisy.labels)))

    def _trained(self, choice: dict[str, Any], held_share: float) -> Path:
        method = [self.settings.use, self.settings.options_with(choice), sorted(choice), self.code]
        inputs = [*self.data.digests(), self.weights and file_digest(self.weights)]
        identity = method, self.training.for_result(), held_share, self.seed, inputs
        stored = StoredRun(self.store, *identity, suffix=".safetensors")
        if stored.is_finished():
            failure = network_facts(stored.path).get("failure")
            log.info("This run is finished already%s.", f", and failed: {failure}" if failure else "")
        else:
            self._train(stored, choice, held_share)
        return stored.path

    def _train(self, stored: StoredRun, choice: dict[str, Any], held_share: float) -> None:
        import torch

        from everylabel.features.devices import hardware
        from everylabel.training.finetune import DivergedError, Finetuner, HeldOut

        data, seed = self.data, self.seed
        torch.manual_seed(seed)  # for a method that draws its own parameters
        method = load_method(str(self.settings.use), data.tree, self.settings.options_with(choice))
        images, allowed = ImageSet.read(data.images), data.tree.leaves_under[data.noisy.labels]
        rows, held = data.split(held_share, seed)
        held_out, prepared = HeldOut(images.select(held).paths(), allowed[held]), data.prepare(method, rows, seed)
        used = rows[prepared[0]]

        tuner = Finetuner(method, self.training, self.weights, seed=seed, threads=self.threads)
        facts: dict[str, Any] = {"samples": len(used), "choice": choice, "held_share": held_share}
        facts["agreement"] = Agreement(-1, 0)  # a candidate that fails is the worst
        with stored.checkpoint(self.training.finetune.checkpoint_minutes, self.output) as checkpoint:
            try:
                if len(used):
                    tuner.train(images.select(rows).paths(), prepared, checkpoint, held_out)
                    facts["agreement"] = tuner.agreement_on(held_out)
                facts |= tuner.check_learning(images.select(used).paths(), allowed[used])
            except DivergedError as error:  # a result like any other: the rest of its table should not wait for it
                log.warning("%s", error)
                facts |= DIVERGED
            state = tuner.state
            facts |= {"seconds": round(state.seconds, 2), "hardware": hardware(tuner.device), "epochs": state.epochs}
            _write_network(stored.path, tuner, facts)


def _write_network(path: Path, tuner: Finetuner, facts: dict[str, Any]) -> None:
    """Writes the network with its `facts`, or only those if its run has diverged or had no sample."""
    backbone, tensors = tuner.network.backbone, {}
    if has_weights(facts):
        learned = backbone.network.state_dict() | tuner.beside_backbone().state_dict(prefix=_ADDED)
        tensors = {key: own.cpu().clone() for key, own in learned.items()}  # safetensors refuses shared memory
    header = {"version": FORMAT_VERSION, "training": tuner.training.model_dump(exclude={"weights"}), "facts": facts}
    config = backbone.config if backbone.name.startswith(HUB) else None
    write_weights(path, tensors, config, everylabel=json.dumps(header))


def has_weights(facts: dict[str, Any]) -> bool:
    return bool(facts["samples"]) and facts.get("failure") != "diverged"


def network_facts(path: Path) -> dict[str, Any]:
    """A network's `samples`, `seconds`, `hardware` and logged `epochs`, any `failure`, and a sweep's `choice`."""
    return _header(path)["facts"]


def load_network(path: str | Path, method: Method, *, threads: int = 1) -> Finetuner:
    """The fine-tuned network at `path`, whose `leaf_log_probabilities` takes the paths of images.

    `method` is the one that trained it, on the same hierarchy, since the file names no code to run. `threads` is how
    many cores it may use.
    """
    from everylabel.training.finetune import Finetuner

    header = _header(Path(path))
    if not has_weights(header["facts"]):
        raise InputError(f"{path} holds no weights: its run diverged, or had no image to learn from.")
    tuner = Finetuner(method, Training.model_validate(header["training"]), Path(path), threads=threads)
    tensors, _ = read_weights(Path(path))
    added = {key.removeprefix(_ADDED): own for key, own in tensors.items() if key.startswith(_ADDED)}
    try:
        tuner.beside_backbone().load_state_dict(added)
    except RuntimeError:
        raise InputError(f"{path} was not trained with {type(method).__name__} on this hierarchy.") from None
    return tuner


def _header(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "numpy") as stored:
            header = json.loads(stored.metadata()["everylabel"])
    except (SafetensorError, KeyError, TypeError):
        raise InputError(f"{path} is not a network that a study has fine-tuned, or is damaged.") from None
    require_version(path, header["version"], FORMAT_VERSION)
    return header
