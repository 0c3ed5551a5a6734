"""Models, the GPU and Tesseract."""

import shutil
import subprocess
from collections.abc import Iterator

from lexstream.pipelines.errors import BundleError
from lexstream.pipelines.models import gpu
from lexstream.pipelines.reading.ocr import USUAL_PACKS
from lexstream.pipelines.reading.recognition import INSTALL, languages_among
from lexstream.workers.diagnosis.finding import Finding
from lexstream.workers.retraining.runner import check_plans
from lexstream.workers.serving.routing import Router
from lexstream.workers.settings import Settings
from lexstream.workers.subscriptions.roster import Subscriptions


def check_routed_models(
    settings: Settings, router: Router, subscriptions: Subscriptions
) -> Iterator[Finding]:
    opened, problems = router.each_model()
    for model in opened.values():
        yield Finding("ok", f"{model.info.name} {model.info.version} opens, and its checksums hold.")
    for reference in filter(router.loaded.is_standing_in, opened):
        message = f"The promoted version of {reference} does not open, so an older one serves."
        yield Finding("warning", message, "Add its bundle again, upgrade lexstream, or roll back.")
    for reference, problem in problems.items():
        yield Finding("failed", f"{reference}: {problem}", "Add its bundle again, or mend the route.")
    if not problems:  # these need every model
        router.models()  # raises if two have one name
        for warning in subscriptions.check():
            yield Finding("warning", warning, "Change the subscription, or roll back the model.")
        check_plans(settings.retraining, router.loaded.registry)
    for reference in settings.shadows:
        try:
            yield Finding("ok", f"The shadow {router.loaded.current(reference).info} opens.")
        except BundleError as error:
            yield Finding("warning", f"Nothing is scored in shadow. {error}", "Mend the route's `shadow`.")


def check_gpu() -> Iterator[Finding]:
    """A GPU that is required and unusable raises."""
    if not gpu.is_expected():  # spares the seconds that importing torch takes
        reason = "`gpu` is off" if gpu.state.policy == "off" else "No NVIDIA driver"
        yield Finding("ok", f"{reason}; models run on the CPU.")
        return
    import torch

    from lexstream.pipelines.models.hardware import best_device

    if best_device().type == "cuda":
        yield Finding("ok", f"torch {torch.__version__} runs on {torch.cuda.get_device_name()}.")
    else:
        message = f"There is an NVIDIA driver, but models run on the CPU: {gpu.state.fault}"
        yield Finding("warning", message, "Install a CUDA build of torch that suits the driver and card.")


def check_tesseract() -> Iterator[Finding]:
    if not shutil.which("tesseract"):
        yield Finding("warning", "Not installed, so scans and pictures are rejected.", INSTALL)
        return
    listed = subprocess.run(["tesseract", "--list-langs"], capture_output=True, text=True, timeout=30).stdout
    installed = languages_among(listed.splitlines()[1:])
    lacking = sorted(set(USUAL_PACKS) - set(installed))
    if lacking:
        yield Finding(
            "warning", f"It lacks {', '.join(lacking)}, so such scans are rejected or read badly.", INSTALL
        )
    else:
        yield Finding("ok", f"Installed, with {', '.join(installed)}.")
