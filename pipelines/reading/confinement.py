"""Caps a process and cuts it off from the network, without privileges.

`programs.run` starts this file as a script, which confines itself and then becomes the program. Doing that
between fork and exec is unsafe in a process with threads. To start quickly, it imports nothing of ours.
"""

import ctypes
import errno
import os
import resource
import signal
import sys

_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000  # libseccomp's SCMP_ACT_ALLOW and SCMP_ACT_ERRNO
_PR_SET_PDEATHSIG = 1
_WAYS_TO_A_SOCKET = (b"socket", b"socketcall", b"io_uring_setup")


def forbid_network() -> bool:
    """Makes every new socket fail, in this thread and in all that it starts. False where that cannot be done.

    A seccomp filter needs no privilege, whereas containers refuse a network namespace.
    """
    try:
        seccomp = ctypes.CDLL("libseccomp.so.2")
    except OSError:
        return False
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(_ALLOW))
    for call in map(seccomp.seccomp_syscall_resolve_name, _WAYS_TO_A_SOCKET):
        seccomp.seccomp_rule_add(rules, _FAIL_WITH | errno.EACCES, call, 0)
    return bool(seccomp.seccomp_load(rules) == 0)


def end_with_parent() -> None:
    """On Linux, has this process killed when the thread that started it ends, even by SIGKILL."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _cap(kind: int, amount: int, grace: int = 0) -> None:
    try:  # noqa: SIM105  (contextlib would add to every start)
        resource.setrlimit(kind, (amount, amount + grace))
    except (ValueError, OSError):  # a lower cap is already set, or the system has none
        pass


def _become(command: list[str], seconds: int, memory_bytes: int, file_bytes: int) -> None:
    end_with_parent()
    forbid_network()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    _cap(resource.RLIMIT_CORE, 0)
    _cap(resource.RLIMIT_CPU, seconds, grace=1)  # so that SIGXCPU, which names the cause, precedes SIGKILL
    _cap(resource.RLIMIT_FSIZE, file_bytes)
    _cap(resource.RLIMIT_AS, memory_bytes)
    os.execv(command[0], command)


if __name__ == "__main__":
    _become(sys.argv[4:], *map(int, sys.argv[1:4]))
