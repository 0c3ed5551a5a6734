import socket
import sys

import psutil
import pytest

from lexstream.pipelines.reading import programs
from lexstream.pipelines.reading.programs import Caps, OverCapError


def python(code, **caps):
    return programs.run([sys.executable, "-I", "-S", "-c", code], Caps(**caps))


def test_a_program_gets_its_input_and_gives_back_its_output_status_and_complaint():
    run = programs.run(["sh", "-c", "cat; echo 'no\n good' >&2; exit 3"], Caps(), b"the act")
    assert run == (3, b"the act", "no good")


def test_a_program_sees_no_secret(monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hush")
    seen = programs.run(["env"], Caps(), environment={"ASKED": "for"}).output
    assert b"ASKED=for" in seen and b"hush" not in seen


@pytest.mark.skipif(sys.platform != "linux", reason="seccomp is Linux's")
def test_a_program_cannot_connect():
    with socket.create_server(("127.0.0.1", 0)) as server:
        run = python(f"import socket; socket.socket().connect({server.getsockname()})")
    assert run.status == 1 and "PermissionError" in run.complaint


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_program_cannot_take_more_memory_than_its_cap():
    assert "MemoryError" in python("bytes(300_000_000)", memory_bytes=200_000_000).complaint


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("while :; do :; done", "processor time"),
        ("exec yes", "1,000 bytes of output"),
        ("kill -SEGV $$", "crashed"),
    ],
)
def test_a_program_past_a_cap_rejects_the_file(script, cause):
    with pytest.raises(OverCapError, match=cause):
        programs.run(["sh", "-c", script], Caps(seconds=1, output_bytes=1000))


def test_a_stuck_program_is_ended(monkeypatch):
    monkeypatch.setattr(programs, "CLOCK_FACTOR", 0.2)
    with pytest.raises(OverCapError, match="stuck"):
        programs.run(["sleep", "600"], Caps(seconds=1))
    assert "sleep" not in [child.name() for child in psutil.Process().children()]


def test_what_is_not_the_files_fault_is_no_rejection():
    with pytest.raises(ChildProcessError):
        programs.run(["sh", "-c", "kill -TERM $$"], Caps())
    with pytest.raises(FileNotFoundError, match="not installed"):
        programs.run(["no-such-program"], Caps())
