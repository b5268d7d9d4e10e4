"""One fine-tuning run of a study, from its files to a network in the store. Finding it finished needs no torch."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from everylabel.common.files import file_digest
from everylabel.common.messages import log
from everylabel.features.image_set import ImageSet
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.methods.own import load_method
from everylabel.noise.stored import NoisyLabels
from everylabel.training.networks import network_facts, write_network
from everylabel.training.settings import MethodSettings, Training
from everylabel.training.store import StoredRun
from everylabel.training.validation import SWEEP_SHARE, Agreement, describe_choice, split_off, telling_rows, winner

if TYPE_CHECKING:
    from everylabel.methods.base import Method, Prepared

MOST_HELD_OUT = 2000  # images, which give each epoch's accuracy to about two points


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

    def monitored_share(self, training: Training) -> float:
        return min(training.finetune.held_out, MOST_HELD_OUT / len(self.noisy.labels))

    def split(self, share: float, seed: int) -> tuple[Indices, Indices]:
        return split_off(np.load(self.bursts), share, seed)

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
            trials = [network_facts(self._trained(candidate, SWEEP_SHARE)) for candidate in candidates]
            choice = winner(candidates, [Agreement(*trial["agreement"]) for trial in trials])
            log.info("On held-out training images, the sweep chooses %s.", describe_choice(choice))
        return self._trained(choice, self.data.monitored_share(self.training))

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
        from everylabel.training.validation import DIVERGED

        data, seed = self.data, self.seed
        torch.manual_seed(seed)  # for a method that draws its own parameters
        method = load_method(str(self.settings.use), data.tree, self.settings.options_with(choice))
        images, allowed = ImageSet.read(data.images), data.tree.leaves_under[data.noisy.labels]
        rows, held = data.split(held_share, seed)
        held = held[telling_rows(allowed[held])]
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
            write_network(stored.path, tuner, facts)
