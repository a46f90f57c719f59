"""What the tests share. They run the plugin named by $XSIEVE_PLUGIN in a real broker. ffi/tests/run builds it."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from loopback import Broker

PLUGIN = os.environ["XSIEVE_PLUGIN"]
HOT, COLD = b'{"temperature": 41}', b'{"temperature": 3}'
# Its work grows with the square of the number of b.
COSTLY = "//b[. > following-sibling::b]"


def expiry(seconds):
    return b"\x02" + seconds.to_bytes(4, "big")


class BrokerTest(unittest.TestCase):
    broker = None
    preload = os.environ.get("XSIEVE_PRELOAD", "")

    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.rules = self.directory / "rules.txt"

    def launch(self, settings, loading=f"plugin {PLUGIN}\n"):
        environment = {"LD_PRELOAD": self.preload}
        self.broker = Broker(self.directory, f"set_tcp_nodelay true\n{loading}{settings}", environment)
        self.addCleanup(self.broker.stop)

    def serve(self, settings="", **options):
        self.launch(settings, **options)
        self.assertIsNone(self.broker.process.poll(), self.broker.log())
        self.sender = self.broker.connect("sender")

    def use_unknown_layout(self):
        """For the brokers that start from now on."""
        library = self.directory / "other_layout.so"
        subprocess.run(["cc", "-shared", "-fPIC", Path(__file__).parent / "other_layout.c", "-o", library], check=True)
        self.preload += f" {library}"

    def stop(self):
        """A sanitizer's finding shows in the broker's status."""
        self.assertEqual(self.broker.stop(), 0, self.broker.log())

    def tearDown(self):
        if self.broker and self.broker.process.returncode is None:
            self.stop()

    def assert_does_not_start(self, settings, cause, **options):
        self.launch(settings, **options)
        self.assertNotIn(self.broker.process.poll(), (None, 0))
        self.assertIn(cause, self.broker.log())
        self.assertNotIn("AddressSanitizer: heap", self.broker.log())

    def access_list(self, text):
        path = self.directory / "access"
        path.write_text(f"user sender\ntopic write #\nuser listener\ntopic read #\n{text}")
        path.chmod(0o600)
        return f"acl_file {path}\n"

    def wait_for_counters(self, part, **expected):
        """The broker needs `sys_interval 1`."""
        watcher, seen = self.broker.connect(), {}
        watcher.subscribe(f"$SYS/xsieve/{part}/+")

        def have_come():
            seen.update({message.topic.split("/")[-1]: int(message.payload) for message in watcher.receive()})
            return expected.items() <= seen.items()

        self.broker.wait_until(have_come)
        return seen
