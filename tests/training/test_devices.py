"""No GPU is needed: torch's answers are stood in for."""

import os

import pytest
import torch

from everylabel import InputError
from everylabel.features.devices import best_device


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for name in [name for name in os.environ if name.startswith(("SLURM_", "CUDA_"))]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("name", "value"), [("SLURM_GPUS", "a100:1"), ("SLURM_GPUS_ON_NODE", "1"), ("SLURM_JOB_GPUS", "0")]
)
def test_a_job_that_asked_for_a_gpu_takes_the_cpu_only_when_told_to(monkeypatch, name, value):
    assert best_device().type == "cpu"
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=r"asked SLURM for a GPU.*request_gpu: false"):
        best_device()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert best_device().type == "cpu"


def test_a_card_that_the_build_leaves_out_is_named_with_the_remedy(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nFor debugging...")

    answers = {"is_available": True, "get_device_name": "Tesla V100", "get_device_capability": (7, 0)}
    for name, answer in (answers | {"get_arch_list": ["sm_75", "sm_80"]}).items():
        monkeypatch.setattr(torch.cuda, name, lambda answer=answer: answer)
    monkeypatch.setattr(torch, "ones", no_kernel)
    with pytest.raises(InputError, match=r"cannot drive this Tesla V100.*sm_70.*sm_75, sm_80.*CUDA 12\.6"):
        best_device()
