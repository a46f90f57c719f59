"""The C library, the Mosquitto plugin and the Python package. Their tables are only printed."""

import subprocess
import sys

from ..inputs.datasets import Dataset
from ..session import ROOT, Session


def datasets(_: Session) -> list[Dataset]:
    return []


def run(session: Session) -> None:
    if session.quick:
        print("These have no quick form, since each needs a release build.")
        return
    commands = [
        ["bench/c/run"],
        ["bench/mosquitto/run"],
        [sys.executable, "-m", "pip", "install", "--quiet", "--force-reinstall", ".", "pyarrow"],
        [sys.executable, "bench/python/overhead.py", "--rounds", "8"],
        [sys.executable, "bench/python/tables.py"],
    ]
    for command in commands:
        print(flush=True)
        subprocess.run(command, cwd=ROOT, check=True)
