"""The frozen regime: one method, one set of labels, a head on projected features."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from hashlib import sha256
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from everylabel.annotations.majority import majority
from everylabel.annotations.table import Annotations
from everylabel.common.messages import InputError
from everylabel.features.projection import Features
from everylabel.hierarchy.graph import Indices
from everylabel.inference.posterior import Posterior
from everylabel.methods.base import Method
from everylabel.noise.setting import NoiseSetting
from everylabel.noise.stored import NoisyLabels
from everylabel.training.heads import Head, fit_head
from everylabel.training.predictions import Decider, RankedRun, run_facts
from everylabel.training.settings import MethodSettings
from everylabel.training.validation import PENALTIES, SWEEP_SHARE, Agreement, agreement, describe_choice, split_off

_CHUNK_CELLS = 2**22


def train_frozen(
    method: Method,
    features: Features,
    labels: ArrayLike | Annotations | Posterior,
    *,
    seed: int = 0,
    penalty: float | None = None,
    weights: NDArray[np.float64] | None = None,
) -> tuple[Head, int]:
    """The head, and the number of samples that the method could use. `weights` are above 0."""
    if method.sees_two_views:
        raise InputError(
            f"{type(method).__name__} compares two views of each image, and fixed features have only one. Choose "
            "another method, or run a study with `regime: finetune`."
        )
    given: Any = labels
    if isinstance(labels, Annotations) and not method.takes_annotations:
        given = majority(method.tree, labels)
    rows, targets = method.prepare(given, features=features, seed=seed)
    used = features if np.array_equal(rows, np.arange(len(features))) else features[rows]
    head = fit_head(
        method,
        used,
        np.array(targets) if method.revises_targets else targets,  # a copy, since they may be the given labels
        penalty=penalty or method.penalty,
        sample_weights=None if weights is None else weights[rows],
        parameters=[own for own in method.parameters() if own.requires_grad],
    )
    return head, len(rows)


@torch.no_grad()
def leaf_log_probabilities(method: Method, head: Head, features: Features) -> Iterator[Tensor]:
    """The head's predictions in chunks of rows, since images × leaves can be large."""
    chunk = max(1, _CHUNK_CELLS // method.num_outputs)
    for start in range(0, len(features), chunk):
        yield method.leaf_log_probabilities(head.logits(features[start : start + chunk]))


class FrozenRuns:
    """The runs of one method on one dataset. Those that must come out the same are trained once.

    `create` makes the method from its options. `name_scores` are those that it needs, if any.
    """

    def __init__(
        self,
        create: Callable[[dict[str, Any]], Method],
        settings: MethodSettings,
        train: Features,
        test: Features,
        bursts: Indices,
        *,
        name_scores: Features | None = None,
        keeps_probabilities: bool = False,
    ):
        self.settings, self.train, self.test, self.bursts, self.name_scores = settings, train, test, bursts, name_scores
        self.create, self.candidates = create, settings.candidates()
        method = create(settings.options_with(self.candidates[0]))
        if _lacks_a_penalty(method) and settings.penalty is None and "penalty" not in settings.sweep:
            self.candidates = [own | {"penalty": penalty} for own in self.candidates for penalty in (None, *PENALTIES)]
        self.tree, self._takes_annotations = method.tree, method.takes_annotations
        self.decider = Decider(self.tree, settings.decision, keeps_probabilities=keeps_probabilities)
        self._uses_seed = vars(type(method)).get("uses_seed", True) or len(self.candidates) > 1
        self._trained: dict[tuple[bytes, int | None], tuple[RankedRun, int]] = {}

    def run(self, dataset: str, name: str, setting: NoiseSetting, noisy: NoisyLabels, seed: int) -> RankedRun:
        given = noisy.given(self._takes_annotations)
        seen = np.stack([given.image, given.label]) if isinstance(given, Annotations) else given
        key = sha256(seen.data).digest(), seed if self._uses_seed else None
        started = time.monotonic()
        run, samples = self._trained.get(key) or self._train(noisy, seed)
        if run.probabilities is None or setting.noise == "none":  # those are large, and noisy labels rarely recur
            self._trained[key] = run, samples
        facts = run_facts(dataset, name, setting, seed, self.tree, noisy.labels, samples) | run.facts
        facts |= {"seconds": round(time.monotonic() - started, 2), "hardware": "CPU"}
        return replace(run if samples else self.decider.guess(len(self.test), seed), facts=facts)

    def _train(self, noisy: NoisyLabels, seed: int) -> tuple[RankedRun, int]:
        choice = self._choose(noisy, seed) if len(self.candidates) > 1 else self.candidates[0]
        predictions, samples = self._predict(choice, noisy, slice(None), self.test, seed)
        facts = {"chosen": describe_choice(choice)} if choice else {}
        return replace(self.decider.decide(predictions), facts=facts), samples

    def _choose(self, noisy: NoisyLabels, seed: int) -> dict[str, Any]:
        """Trains each candidate without a fifth of the training images, and judges it by their labels."""
        allowed = self.tree.leaves_under[noisy.labels]
        rows, held = split_off(self.bursts, allowed, SWEEP_SHARE, seed)

        def score(candidate: dict[str, Any]) -> Agreement:
            predictions, _ = self._predict(candidate, noisy.select(rows), rows, self.train[held], seed)
            return agreement(predictions, allowed[held])

        return max(self.candidates, key=score)

    def _predict(
        self, choice: dict[str, Any], noisy: NoisyLabels, rows: Indices | slice, features: Features, seed: int
    ) -> tuple[Iterable[Tensor], int]:
        """Trains on these rows, whose labels `noisy` has. Gives log probabilities for `features`, and the samples."""
        torch.manual_seed(0)  # for a method that draws its own parameters
        method = self.create(self.settings.options_with(choice))
        if self.name_scores is not None:
            method.name_scores = self.name_scores[rows]
        if (predictions := method.untrained_predictions()) is not None:
            return [predictions], len(self.tree.leaves)  # its samples are the leaves' names
        torch.manual_seed(seed)
        penalty = choice.get("penalty", self.settings.penalty)
        given = noisy.given(method.takes_annotations)
        head, samples = train_frozen(method, self.train[rows], given, seed=seed, penalty=penalty)
        return leaf_log_probabilities(method, head, features), samples


def _lacks_a_penalty(method: Method) -> bool:
    """Whether this is a user's method that sets none. Those of the shipped methods were tuned, so its own is too."""
    own_classes = [kind for kind in type(method).__mro__ if not kind.__module__.startswith(("everylabel.", "torch."))]
    is_own = type(method) in own_classes
    return is_own and not any("penalty" in vars(holder) for holder in (method, *own_classes))
