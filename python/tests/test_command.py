import os
import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

XSIEVE = Path(sys.executable).with_name("xsieve")


@pytest.mark.parametrize("command", [[XSIEVE], [sys.executable, "-m", "xsieve"]])
@pytest.mark.parametrize(
    ("xpath", "message", "status", "output"),
    [("/a", b"<a/>", 0, b'"matches":[1]}\n'), ("/a", b"<a>", 1, b'"error":'), ("/a[", b"<a/>", 2, b"column 4")],
)
def test_output_and_status(command, xpath, message, status, output):
    done = subprocess.run([*command, "match", "-e", xpath], input=message, capture_output=True, check=False)
    assert done.returncode == status and output in (done.stderr if status == 2 else done.stdout)


@pytest.mark.parametrize("arguments", [["serve", "--input", "a.>"], ["subscribe", "alice", "x", "/a"], ["unsubscribe"]])
def test_it_says_how_to_get_the_routing_commands(arguments):
    done = subprocess.run([XSIEVE, *arguments], capture_output=True, check=False)
    assert done.returncode == 2 and b"cargo install" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_that_is_not_utf8(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.xml")
    path.write_bytes(b"<a/>")
    assert subprocess.check_output([XSIEVE, "match", "-e", "/a", path]).endswith(b'"matches":[1]}\n')


def test_ctrl_c_ends_it_while_it_waits_for_input():
    # A shell starts background jobs with the signal ignored, and the command would inherit that.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        process = subprocess.Popen([XSIEVE, "match", "-e", "/a", "--lines"], stdin=PIPE, stdout=PIPE, stderr=PIPE)
    finally:
        signal.signal(signal.SIGINT, handler)
    with process:
        process.stdin.write(b"<a/>\n")
        process.stdin.flush()
        assert b'"matches":[1]' in process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (-signal.SIGINT, b"")


def test_a_closed_pipe_ends_it_quietly(tmp_path):
    path = tmp_path / "many.jsonl"
    path.write_bytes(b'{"a":1}\n' * 200_000)
    with subprocess.Popen([XSIEVE, "match", "-e", "/a", path], stdout=PIPE, stderr=PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (0, b"")


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a POSIX shell")
@pytest.mark.parametrize(
    ("redirection", "status", "cause"),
    [(">&-", 2, b"cannot write the output"), ("<&-", 1, b"standard input is not open for reading")],
)
def test_a_closed_stream_is_reported(redirection, status, cause):
    command = ["sh", "-c", f'exec "$0" match -e /a --lines {redirection}', XSIEVE]
    done = subprocess.run(command, input=b"<a/>", capture_output=True, check=False)
    assert done.returncode == status and cause in done.stderr
