"""`make gpu-check` at its small size, so that it still works on the day that a GPU is at hand."""

import os
import subprocess
import sys

from benchmarks.gpu_check import TESTS
from tests.support.environment import ROOT


def test_it_runs_without_a_gpu():
    command = [sys.executable, "-m", "benchmarks.gpu_check", "--no-tests"]
    variables = os.environ | {"CUDA_VISIBLE_DEVICES": "", "HF_HUB_OFFLINE": "1"}
    done = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "Through the queue" in done.stdout and "Limit in" in done.stdout
    assert all((ROOT / path).is_file() for path in TESTS)
