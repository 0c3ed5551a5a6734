"""What becomes of a GPU that is missing or fails, against a stand-in for the card."""

import pytest
import torch

from pipelines.errors import GpuError
from pipelines.models import gpu, hardware
from pipelines.models.hardware import CPU, CUDA, best_device, on_best_device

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
        monkeypatch.setattr(gpu, "DRIVER", tmp_path / "absent" if card == "none" else tmp_path)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: card in ("working", "broken"))
        monkeypatch.setattr(hardware, "_tried", tried)

    return make


@pytest.mark.parametrize(
    ("policy", "card", "device", "complaint"),
    [
        ("auto", "working", CUDA, ""),
        ("required", "working", CUDA, ""),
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


def test_a_model_that_does_not_fit_the_card_loads_on_the_cpu(machine):
    def load(device):
        if device == CUDA:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB")
        return device

    machine("auto", "working")
    assert on_best_device(load) == CPU


@pytest.mark.parametrize(
    "message", ["CUDA error: device-side assert triggered", "Expected all tensors on cuda:0"]
)
def test_an_error_that_the_input_may_have_caused_is_no_outage(machine, message):
    machine("required", "working")
    with pytest.raises(RuntimeError, match=message), gpu.blamed_for_its_errors():
        raise RuntimeError(message)
    assert not gpu.state.fault
