"""Starts the local system, drops in the invented example acts, shows their results and stops."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

LEXSTREAM = Path(sys.executable).with_name("lexstream")
ACTS = sorted(Path(__file__).with_name("acts").iterdir())


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="lexstream-demo-") as home:
        # In a folder of its own and without the user's variables, so that it touches no real store.
        env = {name: value for name, value in os.environ.items() if not name.startswith("LEXSTREAM_")}
        env |= {"LEXSTREAM_HOME": home, "LEXSTREAM_MONITORING__LOG_LEVEL": "WARNING"}
        print("$ lexstream up", flush=True)
        with subprocess.Popen([LEXSTREAM, "up"], cwd=home, env=env, stdout=subprocess.PIPE, text=True) as up:
            try:
                return show_results(Path(home), env) if up.stdout and up.stdout.readline() else 1
            finally:
                up.send_signal(signal.SIGINT)
                up.communicate()


def show_results(home: Path, env: dict[str, str]) -> int:
    for act in ACTS:
        print(f"$ cp examples/acts/{act.name} {home}/inbox/", flush=True)
        shutil.copy(act, home / "inbox")
    print("$ lexstream results", flush=True)
    return subprocess.call(
        [LEXSTREAM, "results", "--count", str(len(ACTS)), "--timeout", "120"], cwd=home, env=env
    )


if __name__ == "__main__":
    sys.exit(main())
