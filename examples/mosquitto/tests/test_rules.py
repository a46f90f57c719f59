"""Tests the operator's rules, which every version of Mosquitto runs."""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

from harness import COSTLY, HOT, PLUGIN, BrokerTest, expiry
from loopback import Message, string, user_property

UNNAMED = "a rule must name the topics that it copies from"
SOURCE = user_property("xsieve-source", "in")


class RulesTest(BrokerTest):
    def start(self, rules, settings=""):
        self.rules.write_bytes(rules.encode())
        self.serve(f"plugin_opt_rules {self.rules}\n{settings}")
        self.listener = self.listen("listener")

    def listen(self, user, **options):
        client = self.broker.connect(user, **options)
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
        self.start((Path(__file__).parent.parent / "rules.txt").read_text(), self.access_list(""))
        self.assert_copied(HOT, ["alerts/heat"], source="sensors/1")
        self.assert_copied(b'<reading kind="temperature">45</reading>', ["alerts/heat"], source="sensors/1")
        alert = b'<severity xmlns="urn:oasis:names:tc:emergency:cap:1.2">Extreme</severity>'
        self.assert_copied(alert, ["alerts/extreme"], source="weather")
        self.assert_copied(b"<severity>Extreme</severity>", [], source="weather")
        self.assert_copied(b'{"temperature": -3}', ["alerts/thaw"], source="freezers/2")
        self.assert_copied(b'{"temperature": -3}', [], source="garden")

    def test_user_properties_are_passed_but_cannot_add_to_the_topic(self):
        self.start("one\tcount($topic) = 1\nforged\t$topic = 'admin'\ntags\t$tag = 'é' and $tag = '' and not($x)\n")
        sender, content_type = self.broker.connect(version=5), b"\x03" + string("x")
        pairs = [("topic", "admin"), ("tag", "é"), ("topic", "admin"), *[("other", "1")] * 300, ("tag", "")]
        for count, topics in [(len(pairs), ["in", "one", "tags"]), (1, ["in", "one"]), (0, ["in", "one"])]:
            user_properties = b"".join(user_property(*pair) for pair in pairs[:count])
            sender.publish(Message("in", HOT, properties=content_type + user_properties))
            sender.receive()
            self.assertEqual(sorted(copy.topic for copy in self.listener.receive()), topics)

    def test_each_topic_gets_one_copy_of_each_message(self):
        self.start("a\t/temperature\nb\t/temperature\na\t/temperature > 1\nc\t/other\n")
        self.assert_copied(HOT, ["a", "b"])
        self.assert_copied(HOT, ["a", "b"])

    def test_a_copy_that_comes_back_is_not_copied_again(self):
        self.start("a\t/*\nb\t/*\n")
        self.assert_copied(HOT, [], source="a")

    def test_other_payloads_match_on_their_topic_and_properties(self):
        self.start("all\t$topic = 'in'\nbody\t/*\nimage\t$content-type = 'image/png' and $response-topic = 'r'\n")
        for payload in [b"", b"ON", b"\0\xff\xfe", b"<a><b></a>", b'{"a":']:
            self.assert_copied(payload, ["all"])
        for payload in [HOT, HOT + b"\0"]:
            self.assert_copied(payload, ["all", "body"])
        self.sender = self.broker.connect(version=5)
        image = Message("camera", b"\x89PNG", properties=b"\x03" + string("image/png") + b"\x08" + string("r"))
        self.assertEqual([copy.topic for copy in self.send(image)], ["camera", "image"])

    def test_a_copy_keeps_its_properties_and_names_its_source(self):
        self.start("a\t/*\n")
        self.sender, self.listener = self.broker.connect(version=5), self.listen("listener", version=5)
        full = b"\x01\x01\x03" + string("text/json") + b"\x08" + string("reply") + b"\x09" + string("\0id")
        full += user_property("tag", "é") + user_property("topic", "x") + user_property("tag", "2")
        empty = b"\x03" + string("") + b"\x09" + string("") + user_property("", "")
        for properties in full, empty, b"":
            forged = properties + user_property("xsieve-source", "admin")
            expected = [Message("a", HOT, properties=SOURCE + properties), Message("in", HOT, properties=forged)]
            self.assertEqual(self.send(Message("in", HOT, properties=forged)), expected)

    def test_engine_options_apply(self):
        options = "plugin_opt_ignore_namespaces true\nplugin_opt_format xml\nplugin_opt_max_depth 2\n"
        self.start("a\t/a\nnot\tnot(/a)\n", options)
        self.assert_copied(b'<a xmlns="urn:a"/>', ["a"])
        self.assert_copied(b'{"a": 1}', ["not"])
        self.assert_copied(b"<a><b><c/></b></a>", [])
        self.assertRegex(self.broker.log(), "every rule is undecided for a message on in: .*max_depth")

    def test_counters_are_published_and_retained(self):
        self.start("a\t/*\nb\t/temperature\n", "sys_interval 1\nplugin_opt_max_depth 2\n")
        for payload in HOT, b"<a/>", b"ON", b"<a><b><c/></b></a>":
            self.send(Message("in", payload))
        self.rules.write_text("bad")
        self.broker.reload()
        for _ in range(2):
            seen = self.wait_for_counters("rules", count=2, messages=4, copies=3, unparsed=1, undecided=1, refused=1)
            self.assertGreater(seen["memory_bytes"], 0)

    def test_the_check_agrees_with_a_reload(self):
        self.start("a\t$topic = 'in'\n", "plugin_opt_max_expression_bytes 30\n" + self.access_list(""))
        draft = self.directory / "draft.txt"
        draft.write_text(f"a\t/a[\nb\t/unnamed\nc/+\t/a\nd\t$topic = '{'x' * 30}'\ne\t$topic = 'in'\n")

        def check(*arguments):
            done = subprocess.run([os.environ["XSIEVE_CHECK"], *arguments], capture_output=True, text=True, check=False)
            return done.returncode, done.stdout + done.stderr

        self.assertEqual(check(self.broker.config), (0, f"{self.rules}: 1 rule(s)\n"))
        status, faults = check(self.broker.config, draft)
        self.assertEqual((status, len(faults.splitlines())), (1, 4), faults)
        draft.replace(self.rules)
        self.broker.reload()
        for fault in faults.replace("draft.txt", "rules.txt").splitlines():
            self.assertIn(fault, self.broker.log())
        self.assertEqual(check(draft), (1, f"xsieve: cannot read {draft}, or a file that it includes\n"))
        self.assertIn("loads no plugin", check(self.rules)[1])
        self.assertEqual(check()[0], 2)
        draft.write_text(f"plugin {PLUGIN}\nplugin_opt_costs {self.directory}/absent\n")
        self.assertEqual(check(draft)[0], 1)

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
        access = self.access_list("user sender\ntopic deny forbidden\nuser guest\ntopic read open\n")
        self.start("open\t$topic = ('in', 'forbidden')\nsecret\t$topic = 'in'\n", access)
        guest = self.listen("guest")
        for _ in range(2):
            self.assert_copied(HOT, ["open", "secret"])
            self.assertEqual(guest.receive(), [Message("open", HOT)])
            self.assertEqual(self.send(Message("forbidden", HOT)), [])
            self.broker.reload()

    def test_a_broker_that_restricts_readers_refuses_a_rule_that_names_no_source(self):
        self.rules.write_text("alerts/heat\t/temperature > 40\n")
        access, included = self.access_list(""), self.directory / "more settings"
        included.mkdir()
        (included / ".hidden.conf").write_text(f"  {access}")
        second = shutil.copy(PLUGIN, self.directory / "second.so")
        remote = self.enterContext(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        for settings, cause in [
            (access, "acl_file"),
            (f"plugin_opt_input private/#\n{access}", "acl_file"),
            (f"include_dir {included}\r\n", "acl_file"),
            ("mount_point alerts/\n", "mount_point"),
            (f"connection out\naddress 127.0.0.1:{remote}\ntopic alerts/# out\n", "a bridge"),
            (f"plugin {second}\nplugin_opt_rules {self.rules}\n", "another plugin"),
        ]:
            with self.subTest(settings):
                self.assert_does_not_start(
                    f"plugin_opt_rules {self.rules}\n{settings}", f"rules.txt: line 1: {UNNAMED}"
                )
                self.assertIn(cause, self.broker.log())

    def test_settings_that_restrict_nobody_need_no_source(self):
        (self.directory / "included").mkdir()
        (self.directory / "included" / "old.conf.bak").write_text(self.access_list(""))
        self.start("a\t/*\n", f"#acl_file x\nconnection_messages true\ninclude_dir {self.directory / 'included'}\n")
        self.assert_copied(HOT, ["a"])

    def test_a_rule_names_its_source_only_if_it_can_match_no_other(self):
        named = [
            "$topic = 'in'",
            "$topic = ('x', \"in\") and not(/p:a[b = c])",
            "/temperature[$topic = 'in'] > 40",
            "($topic = 'in' or starts-with($topic, \"it's/\")) and /temperature",
            "$topic = 'none' or /@topic = 'private/1'",
        ]
        rules = "".join(f"alerts/{number}\t{xpath}\n" for number, xpath in enumerate(named))
        self.start(f"xmlns:p='urn:p'\n{rules}", self.access_list("user guest\ntopic read alerts/#\n"))
        unnamed = [
            "/temperature > 40",
            "$topic",
            "$topic != 'in'",
            "not($topic = 'in')",
            "$topic = 'in' or /temperature",
            "($topic = 'in') = false()",
            "$topic = /reply",
            "$topics = 'in'",
            "/note = \"$topic = 'in'\"",
            "contains($topic, 'in')",
            "starts-with($topic, '')",
            "starts-with($topic, 'p')",
            "starts-with('private/1/', $topic)",
        ]
        self.rules.write_text("".join(f"alerts/all\t{xpath}\n" for xpath in unnamed))
        self.broker.reload()
        for line in range(1, len(unnamed) + 1):
            self.assertIn(f"rules.txt: line {line}: {UNNAMED}", self.broker.log())
        guest = self.listen("guest")
        self.assert_copied(HOT, [], source="private/1")
        self.assertEqual(guest.receive(), [])
        self.assert_copied(HOT, ["alerts/3"], source="it's/1")
        self.assert_copied(HOT, [f"alerts/{number}" for number in range(4)])
        self.assertEqual(len(guest.receive()), 5)

    def test_an_access_list_that_a_reload_adds_stops_the_rules_that_name_no_source(self):
        self.start("alerts/all\t/*\nalerts/in\t$topic = 'in'\n")
        guest, away = self.listen("guest"), self.listen("guest", session="away")
        away.close()
        with self.broker.config.open("a") as config:
            config.write(self.access_list("user guest\ntopic read alerts/#\n"))
        self.broker.reload()
        self.assertEqual(self.send(Message("private/1", HOT, 1, True)), [Message("private/1", HOT, 1)])
        self.assert_copied(HOT, ["alerts/in"])
        self.assertEqual(guest.receive(), [Message("alerts/in", HOT)])
        self.assertEqual(self.broker.connect("guest", session="away").receive(), [])
        self.listen("guest")  # No copy is retained either.

    def test_a_copy_has_the_expiry_of_its_original(self):
        self.start("a\t/*\n")
        sender, listener = self.broker.connect(version=5), self.listen("listener", version=5)
        # Each kind of property that a publisher can send, holding bytes that would read as an expiry.
        decoy = string("\x02" * 200)
        others = b"\x01\x01\x23\0\x02\x09" + decoy + b"\x03" + string("x") + b"\x08" + string("reply")
        others += b"\x26" + string("name") + string("v" * 514)
        for qos in 0, 1:
            for properties in expiry(70_000), others + expiry(70_000), expiry(70_000) + others, others, b"":
                sender.publish(Message("in", HOT, qos, properties=properties))
                sender.receive()
                copy, _ = sorted(listener.receive())
                expected = [expiry(70_000), expiry(69_999)] if expiry(70_000) in properties else [b""]
                kept = others.replace(b"\x23\0\x02", b"") if others in properties else b""
                self.assertIn(copy.properties, [SOURCE + kept + seconds for seconds in expected])

    def test_in_a_broker_of_unknown_layout_a_copy_expires_after_a_second(self):
        self.use_unknown_layout()
        self.start("a\t/*\n", "plugin_opt_max_filters 0\n")
        self.listener = self.listen("listener", version=5)
        self.assertEqual(self.send(Message("in", HOT))[0].properties, SOURCE)
        self.sender = self.broker.connect(version=5)
        for properties in expiry(600), b"":
            copy, _ = self.send(Message("in", HOT, properties=properties))
            self.assertIn(copy.properties, [SOURCE + expiry(1), SOURCE])
        self.assertEqual(self.broker.log().count("cannot read a message's expiry"), 1)

    def test_a_queued_copy_expires_with_its_original(self):
        self.start("a\t/*\n")
        self.listen("listener", session="away").close()
        sender = self.broker.connect(version=5)
        for payload, properties in (b"<brief/>", expiry(1)), (b"<long/>", expiry(600)), (b"<lasting/>", b""):
            sender.publish(Message("in", payload, 1, properties=properties))
        sender.receive()
        time.sleep(2.1)  # The broker counts whole seconds.
        kept = [Message(topic, payload, 1) for topic in ["a", "in"] for payload in [b"<lasting/>", b"<long/>"]]
        self.assertEqual(sorted(self.broker.connect("listener", session="away").receive()), kept)

    def test_a_reload_swaps_the_rules(self):
        self.start("old\t/*\n")
        self.assert_copied(HOT, ["old"])
        for rules, topics in [("new\t/*\n", ["new"]), ("", [])]:
            self.rules.write_text(rules)
            self.broker.reload()
            self.assert_copied(HOT, topics)

    def test_a_reload_goes_on_to_the_next_plugin(self):
        second = shutil.copy(PLUGIN, self.directory / "second.so")
        self.start("old\t$topic = 'in'\n", f"plugin {second}\nplugin_opt_rules {self.rules}\n")
        self.rules.write_text("new\t$topic = 'in'\n")
        self.broker.reload()
        self.assert_copied(HOT, ["new", "new"])

    def test_a_bad_file_keeps_the_old_rules_and_names_each_fault(self):
        self.start("old\t/*\n")
        faults = {
            b"/no/tab": "write a rule as",
            b"spaces /a": "a label ends with a tab",
            b"# Lines that end in CR alone\ra\t/a": "end lines with LF or CRLF",
            b"a/+\t/a": "a topic is",
            b"$SYS/a\t/a": "a topic is",
            b"a\x01\t/a": "a topic is",
            b"a\t/a[": "column 6",
            b"a\t/p:%s": "column",
            b"a\t/\xff": "not UTF-8",
            b"a\t/a ! map{'b': b}": "a copy has the whole payload",
            b"a\t/a\0/b": "NUL byte",
            b"xmlns:p=urn:p": "write a binding as",
            b'xmlns:p="': "write a binding as",
            b'xmlns:xml="urn:p"': "cannot bind",
        }
        self.rules.write_bytes(b"\n".join([b"new\t/*", *faults]))
        self.broker.reload()
        for line, cause in enumerate(faults.values(), 2):
            self.assertRegex(self.broker.log(), f"rules.txt: line {line}[:,].*{cause}")
        self.rules.unlink()
        self.broker.reload()
        self.rules.mkdir()
        self.broker.reload()
        self.assertIn("rules.txt: No such file", self.broker.log())
        self.assertIn("rules.txt: Is a directory", self.broker.log())
        self.assertEqual(self.broker.log().count("keeping the old rules"), 3)
        self.assert_copied(HOT, ["old"])

    def test_files_as_editors_save_them(self):
        text = "\ufeff# note\r\n\r\n  xmlns:p = 'urn:a' \r\n x y \t\t /p:a \r\nxmlns=\"urn:a\"\r\nxmlns/é\t/a"
        self.start(text)
        self.assert_copied(b'<a xmlns="urn:a"/>', ["x y", "xmlns/é"])
        self.rules.write_bytes(text.replace("x y", "wide").encode("utf-16-le"))
        self.broker.reload()
        self.assert_copied(b'<a xmlns="urn:a"/>', ["wide", "xmlns/é"])

    def test_an_undecided_rule_is_logged_and_the_others_apply(self):
        self.start(f"a\t/a\ncostly\t{COSTLY}\n")
        self.assert_copied(b"<a>%s</a>" % b"".join(b"<b>%d</b>" % row for row in range(20_000)), ["a"])
        self.assertIn("1 rule(s) undecided, such as line 2", self.broker.log())

    def test_a_bad_setup_stops_the_broker_from_starting(self):
        self.rules.write_text("a\t/a[\n")
        for settings, cause in {
            "plugin_opt_input a\n": "name the rules file",
            "plugin_opt_format yaml\n": "takes detect, xml or json, not `yaml`",
            "plugin_opt_max_depth 0\n": "takes a whole number from 1, not `0`",
            "plugin_opt_max_filters -1\n": "takes a whole number, not `-1`",
            f"plugin_opt_rules {self.rules}\nplugin_opt_costs {self.directory}/costs\n": "costs",
            "plugin_opt_rule x\n": "not plugin_opt_rule",
            "plugin_opt_input a\nplugin_opt_input b\n": "only once",
            "plugin_opt_input a/#/b\n": "not a topic filter",
            f"plugin_opt_rules {self.rules}\n": "rules.txt: line 1, column 6",
        }.items():
            self.assert_does_not_start(settings, cause)
