"""What becomes of a GPU that is missing or fails, against a stand-in for the card."""

import subprocess
import sys

import pytest
import torch

from lexstream.pipelines.errors import GpuError
from lexstream.pipelines.models import gpu, hardware
from lexstream.pipelines.models.devices import load_on_best
from lexstream.pipelines.models.hardware import CPU, CUDA, best_device

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nSearch for help."


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def make(policy, card):
        def tried(device):
            if device == CUDA and card == "broken":
                raise torch.AcceleratorError(NO_KERNEL)
            return device

        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(gpu, "state", gpu.State(policy))
        monkeypatch.setattr(gpu, "DRIVER", tmp_path / "absent" if card in ("none", "wsl") else tmp_path)
        monkeypatch.setattr(gpu, "_has_driver_library", lambda: card != "none")
        monkeypatch.setattr(torch.cuda, "is_available", lambda: card in ("working", "broken", "wsl"))
        monkeypatch.setattr(hardware, "_tried", tried)

    return make


@pytest.mark.parametrize(
    ("policy", "card", "device", "complaint"),
    [
        ("auto", "working", CUDA, ""),
        ("required", "working", CUDA, ""),
        ("auto", "wsl", CUDA, ""),
        ("off", "working", CPU, ""),
        ("auto", "none", CPU, ""),
        ("auto", "unseen", CPU, "finds none"),
        ("auto", "broken", CPU, "no kernel image"),
    ],
)
def test_the_cpu_stands_in_silently_only_where_no_gpu_is_expected(
    machine, caplog, policy, card, device, complaint
):
    machine(policy, card)
    assert best_device() == device
    assert [record.levelname for record in caplog.records] == ["ERROR"] * bool(complaint)
    assert complaint in gpu.state.fault and bool(complaint) == bool(gpu.state.fault)


@pytest.mark.parametrize("card", ["none", "unseen", "broken"])
def test_a_required_gpu_that_cannot_be_used_is_an_outage(machine, card):
    machine("required", card)
    with pytest.raises(GpuError, match="The GPU cannot be used"):
        best_device()
    assert gpu.state.needs_new_process


@pytest.mark.parametrize(
    "message",
    [
        "CUDA out of memory. Tried to allocate 20.00 MiB",
        'NVML_SUCCESS == r INTERNAL ASSERT FAILED at "../c10/cuda/CUDACachingAllocator.cpp":830',
        "cuDNN version incompatibility: PyTorch was compiled against (9, 8, 0) but found (9, 1, 0)",
        "cuDNN Frontend error: [cudnn_frontend] Error: No execution plans support the graph.",
        "Triton Error [CUDA]: device kernel image is invalid",
    ],
)
def test_a_model_that_fails_on_the_card_loads_on_the_cpu_and_so_does_the_next(machine, message):
    def fail(_device):
        raise RuntimeError(message)

    machine("auto", "working")
    assert load_on_best(lambda device: device, lambda: "cpu") == CUDA
    assert load_on_best(fail, lambda: "cpu") == "cpu"
    assert gpu.state.fault == message
    assert load_on_best(lambda device: device, lambda: "cpu") == "cpu"


@pytest.mark.parametrize(("policy", "may"), [("auto", False), ("required", True)])
def test_a_hidden_card_is_looked_for_only_if_it_is_required(machine, monkeypatch, policy, may):
    machine(policy, "working")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert gpu.may_be_used() == may


def test_without_a_driver_torch_is_not_imported(tmp_path):
    script = f"""
import sys
from pathlib import Path
from lexstream.pipelines.models import devices, gpu
gpu.DRIVER, gpu.DRIVER_LIBRARY = Path("{tmp_path}/absent"), "libabsent.so"
print(devices.load_on_best(str, lambda: "cpu"), "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["cpu", "False"]


@pytest.mark.parametrize(
    "message", ["CUDA error: device-side assert triggered", "Expected all tensors on cuda:0"]
)
def test_an_error_that_the_input_may_have_caused_is_no_outage(machine, message):
    machine("required", "working")
    with pytest.raises(RuntimeError, match=message), gpu.blamed_for_its_errors():
        raise RuntimeError(message)
    assert not gpu.state.fault
