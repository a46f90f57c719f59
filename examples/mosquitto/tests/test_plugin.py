"""Tests the plugin named by $XSIEVE_PLUGIN in a real broker. ffi/tests/run builds it and runs this."""

import os
import shutil
import tempfile
import unittest
from pathlib import Path

from loopback import Broker, Message, counted, string

HOT = b'{"temperature": 41}'


class PluginTest(unittest.TestCase):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.rules = self.directory / "rules.txt"

    def launch(self, settings):
        environment = {"LD_PRELOAD": os.environ.get("XSIEVE_PRELOAD", "")}
        self.broker = Broker(self.directory, f"plugin {os.environ['XSIEVE_PLUGIN']}\n{settings}", environment)
        self.addCleanup(self.broker.stop)

    def start(self, rules, settings=""):
        self.rules.write_bytes(rules.encode())
        self.launch(f"plugin_opt_rules {self.rules}\n{settings}")
        self.addCleanup(lambda: self.assertEqual(self.broker.stop(), 0, self.broker.log()))
        self.sender, self.listener = self.broker.connect("sender"), self.listen("listener")

    def listen(self, user):
        client = self.broker.connect(user)
        client.subscribe("#")
        self.assertEqual(client.receive(), [])
        return client

    def send(self, message):
        self.sender.publish(message)
        self.sender.receive()
        return sorted(self.listener.receive())

    def assert_copied(self, payload, topics, source="in"):
        expected = sorted(Message(topic, payload) for topic in [source, *topics])
        self.assertEqual(self.send(Message(source, payload)), expected)

    def test_the_sample_rules_route_xml_and_json(self):
        self.start((Path(__file__).parent.parent / "rules.txt").read_text())
        self.assert_copied(HOT, ["alerts/heat"])
        self.assert_copied(b'<reading kind="temperature">45</reading>', ["alerts/heat"])
        alert = b'<severity xmlns="urn:oasis:names:tc:emergency:cap:1.2">Extreme</severity>'
        self.assert_copied(alert, ["alerts/extreme"])
        self.assert_copied(b"<severity>Extreme</severity>", [])
        self.assert_copied(b'{"temperature": -3}', ["alerts/thaw"], source="freezers/2")
        self.assert_copied(b'{"temperature": -3}', [], source="garden")

    def test_user_properties_are_passed_but_cannot_add_to_the_topic(self):
        self.start("one\tcount($topic) = 1\nforged\t$topic = 'admin'\ntags\t$tag = 'é' and $tag = '' and not($x)\n")
        sender, content_type = self.broker.connect(version=5), b"\x03" + string("x")
        pairs = [("topic", "admin"), ("tag", "é"), ("topic", "admin"), *[("other", "1")] * 300, ("tag", "")]
        for count, topics in [(len(pairs), ["in", "one", "tags"]), (1, ["in", "one"]), (0, ["in", "one"])]:
            user_properties = b"".join(b"\x26" + string(name) + string(value) for name, value in pairs[:count])
            sender.socket.sendall(Message("in", HOT).encode(counted(content_type + user_properties)))
            sender.receive()
            self.assertEqual(sorted(copy.topic for copy in self.listener.receive()), topics)

    def test_each_topic_gets_one_copy_of_each_message(self):
        self.start("a\t/temperature\nb\t/temperature\na\t/temperature > 1\nc\t/other\n")
        self.assert_copied(HOT, ["a", "b"])
        self.assert_copied(HOT, ["a", "b"])

    def test_a_copy_that_comes_back_is_not_copied_again(self):
        self.start("a\t/*\nb\t/*\n")
        self.assert_copied(HOT, [], source="a")

    def test_other_payloads_pass_untouched(self):
        self.start("all\ttrue()\n")
        for payload in [b"", b"21.5", b"\0\xff\xfe", b"<a><b></a>", b'{"a":']:
            self.assert_copied(payload, [])
        self.assert_copied(HOT, ["all"])

    def test_a_copy_keeps_its_qos_and_is_not_retained(self):
        self.start("a\t/*\n")
        self.assertEqual(self.send(Message("in", HOT, 1, True)), [Message("a", HOT, 1), Message("in", HOT, 1)])
        late = self.broker.connect()
        late.subscribe("#")
        self.assertEqual(late.receive(), [Message("in", HOT, 1, True)])

    def test_the_input_option_limits_what_is_matched(self):
        self.start("a\t/*\n", "plugin_opt_input sensors/+\n")
        self.assert_copied(HOT, ["a"], source="sensors/1")
        self.assert_copied(HOT, [], source="private/1")

    def test_access_lists_hold_before_and_after_a_reload(self):
        access = self.directory / "access"
        access.write_text("user sender\ntopic write in\nuser listener\ntopic read #\nuser guest\ntopic read open\n")
        self.start("open\t/*\nsecret\t/*\n", f"acl_file {access}\n")
        guest = self.listen("guest")
        for _ in range(2):
            self.assert_copied(HOT, ["open", "secret"])
            self.assertEqual(guest.receive(), [Message("open", HOT)])
            self.assertEqual(self.send(Message("forbidden", HOT)), [])
            self.broker.reload()

    def test_a_reload_swaps_the_rules(self):
        self.start("old\t/*\n")
        self.assert_copied(HOT, ["old"])
        for rules, topics in [("new\t/*\n", ["new"]), ("", [])]:
            self.rules.write_text(rules)
            self.broker.reload()
            self.assert_copied(HOT, topics)

    def test_a_reload_goes_on_to_the_next_plugin(self):
        second = shutil.copy(os.environ["XSIEVE_PLUGIN"], self.directory / "second.so")
        self.start("old\t/*\n", f"plugin {second}\nplugin_opt_rules {self.rules}\n")
        self.rules.write_text("new\t/*\n")
        self.broker.reload()
        self.assert_copied(HOT, ["new", "new"])

    def test_a_bad_file_keeps_the_old_rules_and_names_each_fault(self):
        self.start("old\t/*\n")
        faults = {
            b"no tab": "write a rule as",
            b"a/+\t/a": "a topic is",
            b"$SYS/a\t/a": "a topic is",
            b"\xff\t/a": "a topic is",
            b"a\t/a[": "column 4",
            b"a\t/p:%s": "column",
            b"a\t/\xff": "not UTF-8",
            b"a\t/a\0/b": "zero byte",
            b"xmlns:p=urn:p": "write a binding as",
            b'xmlns:p="': "write a binding as",
            b'xmlns:xml="urn:p"': "cannot bind",
        }
        self.rules.write_bytes(b"\n".join([b"new\t/*", *faults]))
        self.broker.reload()
        for line, cause in enumerate(faults.values(), 2):
            self.assertRegex(self.broker.log(), f"rules.txt:{line}: .*{cause}")
        self.rules.unlink()
        self.broker.reload()
        self.rules.mkdir()
        self.broker.reload()
        self.assertIn("rules.txt: No such file", self.broker.log())
        self.assertIn("rules.txt: Is a directory", self.broker.log())
        self.assertEqual(self.broker.log().count("keeping the old rules"), 3)
        self.assert_copied(HOT, ["old"])

    def test_files_as_editors_save_them(self):
        self.start("\ufeff# note\r\n\r\n  xmlns:p = 'urn:a' \r\n x y \t\t /p:a \r\nxmlns=\"urn:a\"\r\nxmlns/é\t/a")
        self.assert_copied(b'<a xmlns="urn:a"/>', ["x y", "xmlns/é"])

    def test_an_undecided_rule_is_logged_and_the_others_apply(self):
        self.start("a\t/a\ncostly\t//b[. > following-sibling::b]\n")
        self.assert_copied(b"<a>%s</a>" % b"".join(b"<b>%d</b>" % row for row in range(20_000)), ["a"])
        self.assertIn("1 rule(s) undecided, such as line 2", self.broker.log())

    def test_a_bad_setup_stops_the_broker_from_starting(self):
        self.rules.write_text("a\t/a[\n")
        for settings, cause in {
            "": "name the rules file",
            "plugin_opt_rule x\n": "not plugin_opt_rule",
            "plugin_opt_input a\nplugin_opt_input b\n": "only once",
            "plugin_opt_input a/#/b\n": "not a topic filter",
            f"plugin_opt_rules {self.rules}\n": "rules.txt:1:",
        }.items():
            self.launch(settings)
            self.assertNotIn(self.broker.process.poll(), (None, 0))
            self.assertIn(cause, self.broker.log())


if __name__ == "__main__":
    unittest.main()
