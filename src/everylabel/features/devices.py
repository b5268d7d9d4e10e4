"""The device that a network runs on, and its precision."""

from contextlib import AbstractContextManager
from typing import Any

import torch


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def reduced_dtype(device: torch.device) -> torch.dtype:
    lacks_bfloat16 = device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.float16 if lacks_bfloat16 else torch.bfloat16


def has_reduced_precision(device: torch.device) -> bool:
    """A CPU without instructions for bfloat16 would emulate it, many times slower than float32."""
    return device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()


def autocast(device: torch.device, enabled: bool) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, reduced_dtype(device), enabled and has_reduced_precision(device))


def hardware(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
