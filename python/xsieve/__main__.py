"""The `xsieve` command, which is also `python -m xsieve`."""

import signal
import sys

from ._native import run_command


def main() -> int:
    """Runs the command, and returns its exit status."""
    # Python's handler only sets a flag, which nothing would read until the command had ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(["xsieve", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
