"""Models, the GPU and Tesseract."""

import shutil
import subprocess
from collections.abc import Iterator

from pipelines.reading.ocr import INSTALL, USUAL_PACKS
from pipelines.reading.tesseract_packs import languages_among
from workers.diagnosis.finding import Finding, Verdict
from workers.runtime.startup import check_models
from workers.services import Services


def check_routed_models(services: Services) -> Iterator[Finding]:
    check_models(services)
    for name, model in services.router.models().items():
        yield Finding(Verdict.OK, f"{name} {model.info.version} opens, and its checksums hold.")


def check_gpu(_: Services) -> Iterator[Finding]:
    if not shutil.which("nvidia-smi"):  # spares the seconds that importing torch takes
        yield Finding(Verdict.OK, "No NVIDIA driver; models run on the CPU.")
        return
    import torch

    if torch.cuda.is_available():
        torch.ones(1, device="cuda").sum().item()  # a build for other cards fails only at its first kernel
        yield Finding(Verdict.OK, f"torch {torch.__version__} runs on {torch.cuda.get_device_name()}.")
    else:
        message = (
            f"There is an NVIDIA driver, but torch {torch.__version__} sees no GPU; models run on the CPU."
        )
        fix = "Install a CUDA build of torch that the driver supports, and check CUDA_VISIBLE_DEVICES."
        yield Finding(Verdict.WARNING, message, fix)


def check_tesseract(_: Services) -> Iterator[Finding]:
    if not shutil.which("tesseract"):
        yield Finding(Verdict.WARNING, "Not installed, so scans and pictures are rejected.", INSTALL)
        return
    listed = subprocess.run(["tesseract", "--list-langs"], capture_output=True, text=True, timeout=30).stdout
    installed = languages_among(listed.splitlines()[1:])
    if lacking := sorted(set(USUAL_PACKS) - set(installed)):
        yield Finding(
            Verdict.WARNING,
            f"It lacks {', '.join(lacking)}, so such scans are rejected or read badly.",
            INSTALL,
        )
    else:
        yield Finding(Verdict.OK, f"Installed, with {', '.join(installed)}.")
