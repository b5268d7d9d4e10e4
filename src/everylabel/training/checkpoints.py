"""Saves and restores all that a training run needs to go on as if it had never stopped."""

import json
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from everylabel.common.files import atomic, write_text
from everylabel.common.messages import log

FORMAT_VERSION = 1


@dataclass
class TrainingState:
    network: nn.Module
    optimiser: torch.optim.Optimizer
    scaler: torch.amp.GradScaler
    device: torch.device
    step: int = 0  # the schedule, the order of images and their crops all follow from it
    seconds: float = 0
    epochs: list[dict[str, float]] = field(default_factory=list)  # what was logged of each
    method: nn.Module = field(default_factory=nn.Module)  # for its parameters and persistent buffers
    targets: torch.Tensor | None = None  # if the method revises them

    def learned(self) -> dict[str, torch.Tensor]:
        """The network's, the method's and the targets' own tensors, not copies, by their names in a checkpoint."""
        tensors = self.network.state_dict(prefix="network/") | self.method.state_dict(prefix="method/")
        return tensors if self.targets is None else tensors | {"images/targets": self.targets}


class Checkpoint:
    """A file that only a run with the same fingerprint resumes."""

    def __init__(self, path: Path, fingerprint: str, every_minutes: float, progress_note: Path | None = None):
        """`progress_note` is written at each save. It tells the workflow that a job which then dies was not in vain."""
        self.progress_note = progress_note
        self.path, self.fingerprint, self.interval = path, fingerprint, 60 * every_minutes
        self.must_stop = False
        self._due_at = time.monotonic() + self.interval

    @property
    def is_due(self) -> bool:
        return self.must_stop or time.monotonic() >= self._due_at

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """SIGUSR1 warns of the time limit: save, and go on. On SIGTERM or SIGINT: save, and stop."""

        def note(number: int, _: Any) -> None:
            self._due_at = 0
            self.must_stop |= number != signal.SIGUSR1

        before = {number: signal.signal(number, note) for number in (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def save(self, state: TrainingState) -> None:
        self._due_at = float("inf")
        tensors = state.learned()
        for index, own in state.optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{key}": value for key, value in own.items()}
        tensors["random/cpu"] = torch.get_rng_state()
        if state.device.type == "cuda":
            tensors["random/cuda"] = torch.cuda.get_rng_state()
        # safetensors takes neither tensors that share their memory nor any with the channels last.
        tensors = {name: own.cpu().clone(memory_format=torch.contiguous_format) for name, own in tensors.items()}
        facts = {"version": FORMAT_VERSION, "fingerprint": self.fingerprint, "step": state.step}
        facts |= {"seconds": state.seconds, "epochs": state.epochs, "scaler": state.scaler.state_dict()}
        with atomic(self.path) as partial:
            save_file(tensors, partial, {"facts": json.dumps(facts)})
        if self.progress_note:
            write_text(self.progress_note, f"Saved at step {state.step}.\n")
        self._due_at = min(self._due_at, time.monotonic() + self.interval)  # a signal may have come meanwhile

    def restore(self, state: TrainingState) -> None:
        """Leaves `state` as it is unless the file is this run's."""
        if not self.path.exists():
            return
        try:
            with safe_open(self.path, "pt") as stored:
                facts, saved = json.loads(stored.metadata()["facts"]), load_file(self.path)
        except SafetensorError:
            facts, saved = {}, {}
        saved = state.method.state_dict(prefix="method/") | saved  # the first releases kept nothing of the method
        # Another version of timm may build another network under the same fingerprint.
        fits = all(name in saved and saved[name].shape == own.shape for name, own in state.learned().items())
        if not fits or (facts.get("version"), facts.get("fingerprint")) != (FORMAT_VERSION, self.fingerprint):
            log.info("The checkpoint is damaged or belongs to other settings. Starting afresh.")
            return
        for name, tensor in state.learned().items():
            tensor.copy_(saved[name])
        parameters = [parameter for group in state.optimiser.param_groups for parameter in group["params"]]
        for name in (name for name in saved if name.startswith("optimiser/")):
            _, index, key = name.split("/")
            parameter = parameters[int(index)]
            # On its parameter's device, and in its memory layout, which the optimiser's fast path on a GPU needs.
            state.optimiser.state[parameter][key] = torch.empty_like(parameter).copy_(saved[name])
        if facts["scaler"]:
            state.scaler.load_state_dict(facts["scaler"])
        torch.set_rng_state(saved["random/cpu"])
        if state.device.type == "cuda" and "random/cuda" in saved:
            torch.cuda.set_rng_state(saved["random/cuda"])
        state.step, state.seconds, state.epochs = facts["step"], facts["seconds"], facts.get("epochs", [])
        log.info("Resuming from step %d.", state.step)

    def drop(self) -> None:
        for path in (self.path, *self.path.parent.glob(f".partial-*-{self.path.name}")):
            path.unlink(missing_ok=True)
