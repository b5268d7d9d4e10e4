"""The device that a network runs on, and its precision."""

import os
from contextlib import AbstractContextManager
from typing import Any

import torch

from everylabel.common.messages import InputError
from everylabel.common.slurm import job_asked_for_gpu


def best_device(*, allow_mps: bool = False) -> torch.device:
    """The GPU if there is one. A job that asked for one never falls back to the CPU, where it would take weeks.

    Apple's GPU (MPS) is only for callers that allow it, since it has no float64.
    """
    if torch.cuda.is_available():
        _require_drivable()
        return torch.device("cuda")
    if allow_mps and torch.backends.mps.is_available():
        return torch.device("mps")
    if job_asked_for_gpu() and os.getenv("CUDA_VISIBLE_DEVICES") != "":
        raise InputError(
            f"This job asked SLURM for a GPU, but {_build()} finds none. Run nvidia-smi in such a job. If that shows "
            "a card, install a build of torch for the CUDA version that it names, or an older one; if not, choose a "
            "partition with GPUs. To use CPUs, set `request_gpu: false` in the study."
        )
    return torch.device("cpu")


def _require_drivable() -> None:
    """torch calls a card available although its build has no code for it."""
    try:
        torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        major, minor = torch.cuda.get_device_capability()
        raise InputError(
            f"{_build()} cannot drive this {torch.cuda.get_device_name()} ({str(error).splitlines()[0]}). The card is "
            f"sm_{major}{minor}, and the build has {', '.join(torch.cuda.get_arch_list())}. Ask for a card among "
            "those (the resource gpu_model or constraint), or install a build that has this one: V100 and P100 need "
            "the one for CUDA 12.6. To use the CPU, set CUDA_VISIBLE_DEVICES to nothing."
        ) from None


def _build() -> str:
    return f"torch {torch.__version__} ({f'for CUDA {torch.version.cuda}' if torch.version.cuda else 'without CUDA'})"


def reduced_dtype(device: torch.device) -> torch.dtype:
    lacks_bfloat16 = device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.float16 if lacks_bfloat16 else torch.bfloat16


def has_reduced_precision(device: torch.device) -> bool:
    """A CPU without instructions for bfloat16 would emulate it, many times slower than float32."""
    return device.type == "cuda" or (device.type == "cpu" and torch.cpu._is_avx512_bf16_supported())


def autocast(device: torch.device, enabled: bool) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, reduced_dtype(device), enabled and has_reduced_precision(device))


def hardware(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
