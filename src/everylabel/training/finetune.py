"""The finetune regime: a backbone and a new output layer, trained together under any method."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from math import ceil, cos, inf, pi
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from everylabel.common.messages import InputError, log, progress, suggest
from everylabel.features.backbones import Backbone
from everylabel.features.devices import autocast, best_device, hardware, reduced_dtype
from everylabel.features.pipeline import ImageBatches, InOrder, Shuffled, share_threads
from everylabel.methods.base import Method, Prepared
from everylabel.training.checkpoints import Checkpoint, TrainingState
from everylabel.training.heads import fit_probe
from everylabel.training.settings import Finetune, Training
from everylabel.training.validation import Agreement, agreement, failure_facts, telling_rows

_CHECK_EVERY = 100  # steps; reading the loss makes the CPU wait for the GPU
_CHECKED_IMAGES = 500  # of the training images, to tell whether a run has learned
_LONG_FILTERS = 3  # median norm; classic weights have about 0.5


class DivergedError(InputError):
    """A run's numbers are no longer finite. Another attempt would end the same way."""


class HeldOut(NamedTuple):
    paths: list[Path]
    allowed: sparse.csr_array  # a row per image, which marks the leaves under its label


@dataclass
class _Epoch:
    """An epoch, or what is left of one in a run that has been resumed."""

    steps_before: int
    seconds_before: float
    started: float
    summed_loss: Tensor


class Network(nn.Module):
    """The output layer and the loss stay in float32, whatever the backbone's precision."""

    def __init__(self, backbone: Backbone, method: Method, *, is_mixed: bool):
        super().__init__()
        self.backbone, self.is_mixed = backbone, is_mixed
        self.head = nn.Linear(backbone.width, method.num_outputs)
        nn.init.zeros_(self.head.bias)
        if method.starts_at_zero:
            nn.init.zeros_(self.head.weight)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(images))

    def features(self, images: Tensor) -> Tensor:
        with autocast(images.device, self.is_mixed):
            return self.backbone(images).float()

    def freeze_before(self, layer: str) -> None:
        names, parameters = zip(*self.backbone.network.named_parameters(), strict=True)
        first = next((index for index, name in enumerate(names) if f"{name}.".startswith(f"{layer}.")), None)
        if first is None:
            layers = suggest(layer, (name.partition(".")[0] for name in names))
            raise InputError(f'first_trained_layer: the backbone has no layer "{layer}".{layers}')
        for parameter in parameters[:first]:
            parameter.requires_grad_(False)


class Finetuner:
    def __init__(
        self,
        method: Method,
        training: Training,
        weights: Path | None,
        *,
        seed: int = 0,
        threads: int = 1,
        device: torch.device | None = None,
    ):
        """Without `weights` the backbone starts from scratch."""
        self.device = device or best_device()
        self.method, self.training, self.seed = method.to(self.device), training, seed
        self.sizes = training.image_size, training.crop
        self.workers = share_threads(threads, self.device)
        on_gpu = self.device.type == "cuda"
        torch.backends.cudnn.benchmark = on_gpu
        torch.manual_seed(seed)
        is_mixed = training.precision == "reduced" or (training.precision == "auto" and on_gpu)
        self.network = Network(Backbone(training.backbone, weights, training.crop), method, is_mixed=is_mixed)
        self.network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if weights:
            _warn_of_long_filters(self.network.backbone)
        if training.finetune.first_trained_layer:
            self.network.freeze_before(training.finetune.first_trained_layer)
        self._forward = torch.compile(self.network) if training.finetune.compile else self.network

        shares = {self.network.head: method.head_lr_share, self.network.backbone: training.finetune.backbone_lr_share}
        groups = [
            {
                "params": [own for own in part.parameters() if (own.ndim > 1) == decays],
                "weight_decay": training.finetune.weight_decay * decays,
                "lr_share": share,
            }
            for part, share in shares.items()
            for decays in (True, False)
        ]
        if of_the_loss := list(method.parameters()):
            groups.append({"params": of_the_loss, "weight_decay": 0, "lr_share": method.head_lr_share})
        optimiser = torch.optim.SGD(groups, training.finetune.max_lr, training.finetune.momentum)
        needs_scaling = is_mixed and reduced_dtype(self.device) == torch.float16
        scaler = torch.amp.GradScaler(self.device.type, enabled=needs_scaling)
        self.state = TrainingState(self.network, optimiser, scaler, self.device, method=method)

    def train(
        self,
        paths: Sequence[Path],
        prepared: Prepared,
        checkpoint: Checkpoint | None = None,
        held_out: HeldOut | None = None,
    ) -> None:
        """Trains, or resumes from `checkpoint`, on those of the images at `paths` that `prepared` has chosen."""
        settings, state = self.training.finetune, self.state
        rows, targets = prepared[0], torch.as_tensor(prepared[1]).to(self.device, copy=True)
        state.targets = targets if self.method.revises_targets else None
        used = [paths[row] for row in rows]
        per_epoch = ceil(len(paths if settings.epoch_images == "all" else used) / settings.batch_size)
        steps = min(settings.epochs * per_epoch, settings.max_steps or inf)
        order = Shuffled(len(rows), settings.batch_size, int(steps), self.seed)
        batches = ImageBatches(used, order, self.sizes, cache=settings.cache_images)
        log.info("Training on %s. CUDA_VISIBLE_DEVICES=%s", hardware(self.device), os.getenv("CUDA_VISIBLE_DEVICES"))
        if checkpoint:
            checkpoint.restore(state)
        if settings.start_from_probe and state.step == 0:
            self._start_from_probe(used, targets)
        epoch = self._begin_epoch()
        with (
            checkpoint.on_signals() if checkpoint else nullcontext(),
            closing(batches.stream(self.device, self.workers, state.step)) as stream,
            progress(stream, "Fine-tuning", total=len(order), initial=state.step, unit=" steps") as bar,
        ):
            for positions, images in bar:
                in_batch = positions.to(self.device, non_blocking=True)
                batch_targets = targets[in_batch]
                rate = learning_rate(settings, settings.epochs * state.step / steps)
                epoch.summed_loss += self.step(images, batch_targets, rate)
                if self.method.revises_targets:
                    targets[in_batch] = batch_targets
                state.step, state.seconds = state.step + 1, epoch.seconds_before + time.monotonic() - epoch.started
                if state.step % _CHECK_EVERY == 0:
                    self._require_finite(epoch.summed_loss)
                if state.step % per_epoch == 0 or state.step == steps:
                    self._log_epoch(epoch, state.step / per_epoch, held_out)
                    epoch = self._begin_epoch()
                if checkpoint and (checkpoint.is_due or state.step == steps):
                    self._save(checkpoint)

    def beside_backbone(self) -> nn.Module:
        """What a trained network's file holds beside the backbone's weights."""
        return nn.ModuleDict({"head": self.network.head, "method": self.method})

    def _begin_epoch(self) -> _Epoch:
        for module in self.network.modules():
            module.training = not (self.training.finetune.freeze_batch_norm and isinstance(module, nn.BatchNorm2d))
        return _Epoch(self.state.step, self.state.seconds, time.monotonic(), torch.zeros((), device=self.device))

    def _log_epoch(self, epoch: _Epoch, number: float, held_out: HeldOut | None) -> None:
        self._require_finite(epoch.summed_loss)  # which also waits for the GPU, so the time that follows is whole
        settings, steps = self.training.finetune, self.state.step - epoch.steps_before
        loss = epoch.summed_loss.item() / steps
        speed = steps * settings.batch_size / (time.monotonic() - epoch.started)
        logged = {"epoch": round(number, 3), "loss": round(loss, 4), "images_per_second": round(speed, 1)}
        line = f"Epoch {number:.3g} of {settings.epochs}: loss {loss:.4f}"
        if held_out and held_out.paths:
            logged["held_out_accuracy"] = accuracy = round(self.agreement_on(held_out).accuracy, 2)
            line += f", accuracy {accuracy:.1f}% on {len(held_out.paths):,} held-out training images"
        log.info("%s, %.0f images a second", line, speed)
        self.state.epochs.append(logged)

    def agreement_on(self, held_out: HeldOut) -> Agreement:
        return agreement(self.leaf_log_probabilities(held_out.paths), held_out.allowed)

    def step(self, images: Tensor, targets: Tensor, rate: float) -> Tensor:
        """One update. Returns the loss before it. A method that revises `targets` does so in place."""
        optimiser, scaler = self.state.optimiser, self.state.scaler
        for group in optimiser.param_groups:
            group["lr"] = rate * group["lr_share"]
        if self.method.sees_two_views:  # in one batch, so that both views share the batch norm's statistics
            logits, of_strong_view = self._forward(torch.cat([images, strong_view(images)])).chunk(2)
            loss = self.method.loss_of_views(logits, of_strong_view, targets)
        else:
            logits = self._forward(images)
            loss = self.method.loss(logits, targets)
        optimiser.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
        if self.method.revises_targets:
            with torch.no_grad():
                targets.copy_(self.method.next_targets(logits, targets))
        return loss.detach()

    @torch.no_grad()
    def leaf_log_probabilities(self, paths: Sequence[Path]) -> Iterator[Tensor]:
        """The images' log probabilities with a column per leaf, batch by batch and on the CPU."""
        for features in self._features(paths, "Predicting"):
            logits = self.network.head(features)
            self._require_finite(logits)
            yield self.method.leaf_log_probabilities(logits).cpu()

    def check_learning(self, paths: Sequence[Path], allowed: sparse.csr_array) -> dict[str, str]:
        """`failure_facts` of a sample of the training images. A trial that was cut off is not judged."""
        if self.training.finetune.max_steps:
            return {}
        rows = np.random.default_rng(self.seed).permutation(telling_rows(allowed))[:_CHECKED_IMAGES]
        chunks = self.leaf_log_probabilities([paths[row] for row in rows])
        predicted = [leaf for chunk in chunks for leaf in chunk.argmax(dim=1).tolist()]
        return failure_facts(np.array(predicted), allowed[rows])

    @torch.no_grad()
    def _features(self, paths: Sequence[Path], title: str) -> Iterator[Tensor]:
        self.network.eval()
        order = InOrder(len(paths), self.training.finetune.batch_size)
        with closing(ImageBatches(paths, order, self.sizes).stream(self.device, self.workers)) as stream:
            for _, images in progress(stream, title, total=len(order), unit=" batches", leave=False):
                yield self.network.features(images)

    def _start_from_probe(self, paths: Sequence[Path], targets: Tensor) -> None:
        features = torch.cat([chunk.cpu() for chunk in self._features(paths, "Probing")])
        self._require_finite(features)
        revised = targets.cpu().numpy()
        weight, bias = fit_probe(self.method.cpu(), features, revised)
        targets.copy_(torch.from_numpy(revised))
        self.method.to(self.device)
        self.network.head.load_state_dict({"weight": weight, "bias": bias})

    def _save(self, checkpoint: Checkpoint) -> None:
        self._require_finite(torch.stack([own.detach().abs().max() for own in self.network.parameters()]))
        checkpoint.save(self.state)
        if checkpoint.must_stop:
            raise InputError(f"Stopped by a signal at step {self.state.step}. The next attempt resumes there.")

    def _require_finite(self, values: Tensor) -> None:
        if not torch.isfinite(values).all():
            raise DivergedError(
                f"Training diverged by step {self.state.step}: its numbers are no longer finite. Lower "
                "training.finetune.max_lr and warmup_lr, or set training.precision to float32."
            )


def learning_rate(settings: Finetune, epoch: float) -> float:
    """SGDR (Loshchilov and Hutter) with equal periods, after a warm-up. `epoch` counts from 0, in fractions."""
    if epoch < settings.warmup_epochs:
        return settings.warmup_lr
    period = settings.period_epochs or settings.epochs
    return settings.min_lr + (settings.max_lr - settings.min_lr) * (1 + cos(pi * (epoch % period) / period)) / 2


def _warn_of_long_filters(backbone: Backbone) -> None:
    """Before a batch norm only a filter's direction counts, and SGD turns it by the rate over its squared norm."""
    if any(isinstance(module, nn.BatchNorm2d) for module in backbone.modules()):
        filters = [own.detach().flatten(1) for own in backbone.parameters() if own.ndim == 4]
        if (norm := torch.cat([own.norm(dim=1) for own in filters]).median()) > _LONG_FILTERS:
            log.warning(
                "The starting weights' filters have a norm of %.1f, so usual rates will barely move them. Weights that "
                "were trained with SGD, such as resnet50.tv_in1k, suit fine-tuning better.",
                norm,
            )


def strong_view(images: Tensor) -> Tensor:
    """For methods that see two views (FixMatch, Sohn et al. 2020): two operations of RandAugment, then a grey patch.

    Images are uint8, as (batch, height, width, 3). It draws from torch's global generator, which a checkpoint keeps.
    """
    from torchvision.transforms import v2  # slow to import, and few methods need it

    distort = v2.Compose([v2.RandAugment(), v2.RandomErasing(p=1, scale=(0.02, 0.25), value=128)])
    return torch.stack([distort(image.permute(2, 0, 1)).permute(1, 2, 0) for image in images])
