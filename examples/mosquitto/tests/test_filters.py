"""Tests clients' filters, which need Mosquitto 2.1."""

import base64
import hashlib
import json
import os
import random
import shlex
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

from harness import COLD, COSTLY, HOT, PLUGIN, BrokerTest, expiry
from loopback import (
    CONNECT,
    PASSWORD,
    PUBREC,
    PUBREL,
    SUBSCRIBE,
    Message,
    counted,
    free_port,
    packet,
    string,
    user_property,
)

IS_HOT, IS_COLD = "/temperature > 40", "/temperature < 5"
MILD = b'{"temperature": 20}'
ERRORS = "$xsieve/errors"
REFUSED, NOT_AUTHORIZED, NO_SUBSCRIPTION = 0x80, 0x87, 0x11
NO_LOCAL, RETAIN_AS_PUBLISHED, RETAINED_IF_NEW, NO_RETAINED = 0x04, 0x08, 0x10, 0x20
# The folder of the plugins that come with the broker.
BUNDLED = Path(os.environ["XSIEVE_MOSQUITTO_PLUGINS"])


def in_topic(expression, topic="in"):
    return f"$filter={expression}/$/{topic}"


def in_property(expression):
    return user_property("filter", expression)


def payloads(client):
    return [message.payload for message in client.receive()]


class FilterTest(BrokerTest):
    def subscriber(self, *topics, expression=None, options=1, **connecting):
        client = self.broker.connect(**{"version": 5, **connecting})
        properties = b"" if expression is None else in_property(expression)
        self.assertEqual(client.subscribe(*topics, options=options, properties=properties), [options & 3] * len(topics))
        return client

    def send(self, *bodies, topic="in", qos=1, retain=False):
        for payload in bodies or (HOT, MILD, COLD):
            self.sender.publish(Message(topic, payload, qos, retain))
        self.sender.receive()

    def send_burst(self, *messages):
        """The broker reads them all before it publishes what rules make of them."""
        self.sender.socket.sendall(b"".join(message.encode() for message in messages))
        self.sender.receive()

    def assert_gets(self, client, expected, topic="in"):
        self.send(topic=topic)
        self.assertEqual(payloads(client), expected)

    def leave(self, client):
        before = self.broker.log().count(" disconnected")
        client.close()
        self.broker.wait_until(lambda: self.broker.log().count(" disconnected") > before)


class SubscribingTest(FilterTest):
    def test_each_language_in_a_topic_or_a_property(self):
        self.serve()
        self.sender = self.broker.connect(version=5)
        clients = []
        for expression in IS_HOT, '{"temperature": [{"numeric": [">", 40]}]}', "selector: kind = 'hot'":
            clients += [self.subscriber(in_topic(expression, "in/#"), version=version) for version in (4, 5)]
            clients.append(self.subscriber("in/+", expression=expression))
        for payload, kind in (COLD, "cold"), (HOT, "hot"), (b"<temperature>0</temperature>", "cold"):
            self.sender.publish(Message("in/1", payload, properties=user_property("kind", kind)))
        self.sender.receive()
        for client in clients:
            self.assertEqual([message[:2] for message in client.receive()], [("in/1", HOT)])

    def test_mosquitto_sub(self):
        self.serve()
        self.send(COLD, topic="in/1", retain=True)
        self.send(HOT, topic="in/2", retain=True)
        command = [*shlex.split(os.environ["XSIEVE_MOSQUITTO_SUB"]), "-h", "127.0.0.1", "-p", str(self.broker.port)]
        for arguments, expected in [
            (["-V", "311", "-t", in_topic(IS_HOT, "in/#")], f"in/2 {HOT.decode()}\n"),
            (["-V", "5", "-t", "in/#", "-D", "subscribe", "user-property", "filter", IS_HOT], f"in/2 {HOT.decode()}\n"),
            (["-t", ERRORS, "-t", in_topic("/a[")], f"{ERRORS} {in_topic('/a[')}: column 4"),
        ]:
            printed = subprocess.check_output([*command, "-v", "-C", "1", "-W", "20", *arguments], text=True)
            self.assertEqual(printed[: len(expected)], expected)

    def test_a_long_subscribe_over_websockets(self):
        port = free_port()
        self.serve(f"listener {port} 127.0.0.1\nallow_anonymous true\nprotocol websockets\n")
        self.send(COLD, topic="in/1", retain=True)
        self.send(HOT, topic="in/2", retain=True)
        connection = self.enterContext(socket.create_connection(("127.0.0.1", port), 20))
        reader = self.enterContext(connection.makefile("rb"))
        connection.sendall(
            b"GET /mqtt HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n"
            b"Sec-WebSocket-Protocol: mqtt\r\n\r\n"
        )
        while reader.readline().strip():
            pass

        def exchange(data, answers):
            connection.sendall(b"\x82\xfe" + len(data).to_bytes(2, "big") + bytes(4) + data)
            return [reader.read(reader.read(2)[1]) for _ in range(answers)]

        exchange(packet(CONNECT, string("MQTT") + b"\5\2\0\0\0" + string("w" * 200)), 1)
        properties = user_property("padding", "x" * 20_000) + in_property(IS_HOT)
        answers = exchange(packet(SUBSCRIBE, b"\0\1" + counted(properties) + string("in/#") + b"\0"), 2)
        self.assertEqual(answers, [b"\x90\4\0\1\0\0", Message("in/2", HOT, 0, True, b"").encode()])

    def test_a_message_is_what_a_plain_subscription_gets(self):
        self.serve()
        self.sender = self.broker.connect(version=5)
        properties = b"\x03" + string("text/json") + b"\x09" + string("id") + user_property("a", "b")
        for options in 0, 1, 2, 2 | RETAIN_AS_PUBLISHED:
            plain, filtered = self.broker.connect(version=5), self.broker.connect(version=5)
            plain.subscribe("in", options=options | NO_RETAINED, properties=b"\x0b\x07")
            filtered.subscribe("in", options=options | NO_RETAINED, properties=b"\x0b\x07" + in_property(IS_HOT))
            for qos in 0, 1, 2:
                for payload in HOT, COLD:
                    self.sender.publish(Message("in", payload, qos, qos == 1, properties))
            self.sender.receive()
            expected = [message for message in plain.receive() if message.payload == HOT]
            self.assertEqual((len(expected), filtered.receive()), (3, expected))
        self.sender.publish(Message("in", HOT, properties=expiry(600)))
        self.sender.receive()
        self.assertIn(filtered.receive()[0].properties.replace(b"\x0b\x07", b""), [expiry(600), expiry(599)])

    def test_a_refusal_names_its_cause_and_subscribes_to_nothing(self):
        self.serve()
        faults = {
            in_topic("/a["): "column 4",
            in_topic(""): "column 1",
            in_topic('{"a": 1}'): "column",
            in_topic("/a ! map{'b': b}"): "remove the map",
            in_topic("/a = '%zz'"): "write % as %25",
            in_topic("/a = '%00'"): "write % as %25",
            in_topic("/a = '%ff'"): "not UTF-8",
            in_topic("/a%0Aforged["): "column",
            in_topic(f"/a = '{'x' * 5000}'"): "max_expression_bytes",
            in_topic("/a", in_topic("/b")): "one filter",
            in_topic("/a", ""): "$filter=EXPRESSION/$/TOPIC",
            "$filter=/a/in": "$filter=EXPRESSION/$/TOPIC",
        }
        for version, refusal in (4, REFUSED), (5, NOT_AUTHORIZED):
            client, quiet = self.subscriber(ERRORS, version=version), self.broker.connect(version=version)
            for topic, cause in faults.items():
                self.assertEqual(client.subscribe(topic, "other"), [refusal, 1])
                self.assertEqual(quiet.subscribe(topic), [refusal])
                (report,) = client.receive()
                self.assertTrue(report.topic == ERRORS and report.payload.decode().startswith(f"{topic}: "), report)
                self.assertIn(cause, report.payload.decode()[len(topic) :])
            self.assert_gets(client, [])
            self.assertEqual(quiet.receive(), [])
        self.assertNotIn("\nforged", self.broker.log())
        for topic, properties in [
            ("in", in_property("/a[")),
            ("in", in_property("")),
            ("in", in_property("/a") + in_property("/b")),
            (in_topic("/a"), in_property("/b")),
        ]:
            self.assertEqual(client.subscribe(ERRORS, topic, properties=properties), [1, NOT_AUTHORIZED])
            self.assertEqual(len(client.receive()), 1)
        self.assert_gets(client, [])

    def test_escapes_and_topics_that_only_look_like_filters(self):
        self.serve()
        escaped = self.subscriber(in_topic("/temperature %2B 1 = 42 and '%23%25' = '%23%25' and $topic != '%2F$/'"))
        self.assert_gets(escaped, [HOT])
        self.assert_gets(self.subscriber("query?$filter=x"), [HOT, MILD, COLD], topic="query?$filter=x")
        other = self.broker.connect(version=5)
        other.subscribe("in", properties=user_property("filters", "x") + user_property("", ""))
        self.assert_gets(other, [HOT, MILD, COLD])

    def test_the_cap_is_for_each_client(self):
        self.serve("plugin_opt_max_filters 2\n")
        client = self.subscriber(ERRORS, in_topic(IS_HOT), in_topic(IS_HOT), "plain")
        self.assertEqual(client.subscribe("a", "in", "a", properties=in_property(IS_COLD)), [1, NOT_AUTHORIZED, 1])
        self.assertIn(b"plugin_opt_max_filters", client.receive()[0].payload)
        self.assert_gets(client, [HOT])
        client.unsubscribe("a")
        self.assertEqual(client.subscribe(in_topic(IS_COLD)), [1])
        self.assert_gets(client, [HOT, COLD])
        self.subscriber(in_topic(IS_HOT), in_topic(IS_COLD))

    def test_subscribing_again_replaces_the_property(self):
        self.serve()
        client = self.subscriber("in", expression=IS_HOT)
        for properties, expected in [
            (in_property("/a["), [HOT]),
            (in_property(IS_COLD), [COLD]),
            (b"", [HOT, MILD, COLD]),
            (in_property(IS_HOT), [HOT]),
        ]:
            client.subscribe("in", properties=properties)
            self.assert_gets(client, expected)
        self.assertEqual([client.unsubscribe("in"), client.unsubscribe("in")], [0, NO_SUBSCRIPTION])
        self.assert_gets(client, [])

    def test_filters_in_topics_come_and_go_by_their_names(self):
        self.serve()
        client = self.subscriber(in_topic(IS_HOT), in_topic(IS_COLD))
        for name in "in", in_topic("/other"):
            self.assertEqual(client.unsubscribe(name), NO_SUBSCRIPTION)
        self.assert_gets(client, [HOT, COLD])
        client.unsubscribe("$filter=in")
        client.subscribe("in")
        self.assert_gets(client, [HOT, MILD, COLD])
        for name, left in ("in", [HOT, COLD]), (in_topic(IS_HOT), [COLD]), (in_topic(IS_COLD), []):
            self.assertEqual(client.unsubscribe(name), 0)
            self.assert_gets(client, left)

    def test_a_broker_without_filters_ends_the_connection_that_asks_for_one(self):
        self.serve("plugin_opt_max_filters 0\n")
        self.assertRaises(ConnectionError, self.subscriber, "in", expression=IS_HOT)
        self.assertRaises(ConnectionError, self.subscriber, in_topic(IS_HOT), version=4)
        self.assertIn("plugin_opt_max_filters is 0", self.broker.log())
        self.assert_gets(self.subscriber("in"), [HOT, MILD, COLD])


class DeliveryTest(FilterTest):
    def test_overlapping_subscriptions_each_follow_their_own_filter(self):
        """Each subscription has an identifier, and a twin client has the same ones without filters."""
        self.serve()
        rng = random.Random(1)
        topics = ["a", "a/b", "a/c", "a/", "a/b/c", "b/b", "/b", "$a/b", "//"]
        choices = [*topics, "#", "+", "a/#", "a/+", "+/b", "+/+", "a/b/#", "a/+/#", "+/#", "a//#", "+/b/+", "$a/#"]
        wanted = {None: [HOT, MILD, COLD], IS_HOT: [HOT], IS_COLD: [COLD]}
        pairs = [(self.broker.connect(version=5), self.broker.connect(version=5), {}) for _ in range(6)]
        for _ in range(40):
            for client, twin, held in pairs:
                topic, expression = rng.choice(choices), rng.choice(list(wanted))
                identifier = bytes([0x0B, choices.index(topic) + 1])
                if rng.random() < 0.3:
                    self.assertEqual(client.unsubscribe(topic), twin.unsubscribe(topic))
                    continue
                client.subscribe(
                    topic, options=0, properties=identifier + (in_property(expression) if expression else b"")
                )
                twin.subscribe(topic, options=0, properties=identifier)
                held[identifier] = wanted[expression]
            for topic in rng.choices(topics, k=4):
                self.send(*rng.choices(wanted[None], k=3), topic=topic, qos=rng.randrange(3))
            for client, twin, held in pairs:
                expected = [message for message in twin.receive() if message.payload in held[message.properties]]
                self.assertEqual(client.receive(), expected)

    def test_messages_that_no_event_announces_are_told_apart(self):
        """The broker publishes the copies of one burst one after another, all with one topic and length."""
        self.rules.write_text("copy\t$topic = 'in'\n")
        self.serve(f"plugin_opt_rules {self.rules}\n")
        sender = self.broker.connect(version=5)
        sent = [(b"<n>%d</n>" % (number // 2 % 3), str(number % 5 // 3)) for number in range(60)]
        burst = b"".join(Message("in", body, properties=user_property("p", p)).encode() for body, p in sent)
        expected = [body for body, p in sent if body != b"<n>1</n>" and p == "0"]
        for topics, options, copies in [
            (["copy"], 0, 3),
            (["copy"], NO_LOCAL, 3),
            (["copy", "copy/#"], 0, 6),
            (["$share/g/copy"], 0, 1),
        ]:
            clients = [self.subscriber(*topics, expression="/n != 1 and $p = 0", options=options) for _ in range(3)]
            sender.socket.sendall(burst)
            sender.receive()
            self.assertEqual(sorted(body for client in clients for body in payloads(client)), sorted(expected * copies))
            for client in clients:
                self.leave(client)

    def test_a_message_that_is_released_after_a_retained_one_is_told_apart(self):
        self.serve()
        self.send(MILD, retain=True)
        early = self.subscriber("in", expression=IS_HOT)
        self.sender.socket.sendall(Message("in", HOT, 2).encode())
        release = packet(PUBREL, self.sender.read_until(PUBREC))
        late = self.subscriber("in", expression=IS_HOT)
        self.sender.socket.sendall(release)
        self.sender.receive()
        self.assertEqual((payloads(early), payloads(late)), ([HOT], [HOT]))

    def test_a_line_of_the_log_in_the_middle_of_a_delivery_confuses_no_messages(self):
        self.rules.write_text("copy\t$topic = 'in'\n")
        self.serve(f"plugin_opt_rules {self.rules}\nlog_dest stderr\nlog_dest topic\nmax_queued_messages 5\n")
        first = self.subscriber("copy", expression="/n = 2")
        self.leave(self.subscriber("copy", session="full"))
        self.subscriber("copy", expression="/n = 3")
        log = self.subscriber("$SYS/broker/log/#", expression="ends-with($topic, '/N')")
        self.send(*[b"<n>0</n>"] * 5, topic="copy")
        self.send_burst(Message("in", b"<n>1</n>", 1), Message("in", b"<n>2</n>", 1))
        self.assertEqual(payloads(first), [b"<n>2</n>"])
        (line,) = payloads(log)
        self.assertIn(b"being dropped for client full", line)
        self.assertEqual(log.subscribe("$SYS/broker/log/#", properties=in_property("$topic = 'other'")), [1])
        self.broker.connect()
        self.assertEqual(log.receive(), [])

    def test_no_local(self):
        self.serve()
        client = self.subscriber("in", expression=IS_HOT, options=NO_LOCAL)
        client.publish(Message("in", HOT, properties=b""))
        self.assertEqual(client.receive(), [])
        self.assert_gets(client, [HOT])

    def test_a_shared_group_shares_the_messages_of_one_filter(self):
        self.serve()
        hot = [self.subscriber("$share/g/in", expression=IS_HOT), self.subscriber(in_topic(IS_HOT, "$share/g/in"))]
        cold, plain = self.subscriber(f"$share/g/{in_topic(IS_COLD)}"), self.subscriber("$share/g/in")
        self.send(*[HOT, MILD, COLD] * 4)
        self.assertEqual([payloads(client) for client in hot], [[HOT] * 2] * 2)
        self.assertEqual((payloads(cold), len(payloads(plain))), ([COLD] * 4, 12))
        self.assertEqual(hot[0].subscribe("$share/g/in"), [NOT_AUTHORIZED])
        self.assertEqual([hot[0].unsubscribe("$share/g/in"), cold.unsubscribe(f"$share/g/{in_topic(IS_COLD)}")], [0, 0])
        self.send(HOT, HOT, COLD)
        self.assertEqual([payloads(client) for client in [*hot, cold]], [[], [HOT, HOT], []])

    def test_retained_messages_meet_the_filter_that_asks_for_them(self):
        self.serve()
        for number, payload in enumerate([HOT, MILD, COLD]):
            self.send(payload, topic=f"in/{number}", retain=True)
        client = self.subscriber("#", version=4)
        self.assertEqual(len(client.receive()), 3)
        client.subscribe(in_topic(IS_HOT, "in/+"), in_topic(IS_COLD, "in/+"), "in/1")
        expected = [Message("in/0", HOT, 1, True), Message("in/2", COLD, 1, True), Message("in/1", MILD, 1, True)]
        self.assertEqual(client.receive(), expected)

    def test_another_filter_in_a_topic_is_a_new_subscription_for_retained_messages(self):
        self.serve()
        self.send(HOT, retain=True)
        client = self.subscriber(in_topic(IS_COLD))
        for expected in [HOT], []:
            client.subscribe(in_topic(IS_HOT), options=1 | RETAINED_IF_NEW)
            self.assertEqual(payloads(client), expected)
        self.assert_gets(client, [HOT, COLD])

    def test_wills_and_the_brokers_own_messages(self):
        self.serve("sys_interval 1\n")
        client = self.subscriber("in", expression=IS_HOT)
        for payload in COLD, HOT, COLD:
            self.leave(self.broker.connect(will=Message("in", payload)))
        self.assertEqual(payloads(client), [HOT])
        client.subscribe(in_topic("ends-with($topic, '/version')", "$SYS/#"))
        self.assertEqual([message.topic for message in client.receive()], ["$SYS/broker/version"])

    def test_other_payloads_match_on_their_topic_and_properties(self):
        self.serve()
        by_topic, by_body = self.subscriber("#", expression="$topic = 'in'"), self.subscriber("#", expression="/*")
        self.send(b"", b"\xff\0", b"<a>")
        self.send(b"ON", topic="other")
        self.assertEqual((payloads(by_topic), payloads(by_body)), ([b"", b"\xff\0", b"<a>"], []))

    def test_an_undecided_filter_passes_the_message_and_spares_other_clients(self):
        self.serve("plugin_opt_max_depth 3\nplugin_opt_work_budget 10000000\n")
        costly = self.subscriber(*[in_topic(f"{COSTLY}[{number}]") for number in range(1, 33)], session="costly")
        # It needs more of the budget than one filter's share, and less than one client's.
        modest = self.subscriber("in", expression="//c[. > following-sibling::c]")
        elements = [f"<b>{row}</b>" for row in range(2000)] + [f"<c>{row}</c>" for row in range(600)]
        self.send(rows := f"<a>{''.join(elements)}</a>".encode())
        self.assertEqual((payloads(costly), payloads(modest)), ([rows], []))
        self.broker.wait_until(lambda: "filter(s) undecided, such as one of client costly" in self.broker.log())
        self.send(deep := b"<a><b><c><d/></c></b></a>")
        self.assertEqual((payloads(costly), payloads(modest)), ([deep], [deep]))

    def test_a_message_is_matched_once_and_filters_end_with_their_sessions(self):
        self.serve("sys_interval 1\n")
        clients = [self.subscriber("in", "in/#", expression=f"/temperature = {number}") for number in range(50)]
        brief = self.subscriber("in", expression=IS_HOT, session="brief", expiry=1)
        self.subscriber("elsewhere", expression=IS_HOT).subscribe(in_topic("/a["))
        self.send(HOT, HOT, COLD, b"ON")
        self.send(topic="unwatched")
        self.assertEqual([len(client.receive()) for client in clients], [{3: 2, 41: 4}.get(n, 0) for n in range(50)])
        for client in brief, *clients:
            client.close()
        self.wait_for_counters("filters", count=1, messages=4, unparsed=1, undecided=0, refused=1)


class AccessTest(FilterTest):
    def dynamic_security(self, *rules):
        """Subscribing is denied by default, and receiving is allowed. Each user has a role with the rules."""
        rules = [*rules, ("publishClientSend", "#", True), ("publishClientSend", "$CONTROL/#", True)]
        acls = [{"acltype": kind, "topic": topic, "allow": allow} for kind, topic, allow in rules]
        defaults = {"publishClientSend": False, "publishClientReceive": True, "subscribe": False, "unsubscribe": True}
        salt, names = bytes(12), ("sender", "anyone")
        secrets = {"password": hashlib.pbkdf2_hmac("sha512", PASSWORD.encode(), salt, 101), "salt": salt}
        login = {"iterations": 101, **{key: base64.b64encode(value).decode() for key, value in secrets.items()}}
        users = [{"username": name, "roles": [{"rolename": name}], **login} for name in names]
        roles = [{"rolename": name, "acls": acls} for name in names]
        path = self.directory / "security.json"
        path.write_text(json.dumps({"defaultACLAccess": defaults, "clients": users, "roles": roles}))
        path.chmod(0o600)
        return f"plugin {BUNDLED}/mosquitto_dynamic_security.so\nplugin_opt_config_file {path}\n"

    def test_an_acl_file_holds_before_and_after_a_reload(self):
        self.serve(self.access_list("user guest\ntopic read open\n"))
        self.send(HOT, topic="secret", retain=True)
        guest = self.subscriber(in_topic(IS_HOT, "#"), user="guest")
        stranger = self.subscriber("#", expression=IS_HOT, user="stranger")
        for _ in range(2):
            self.assert_gets(guest, [HOT], topic="open")
            self.assert_gets(guest, [], topic="secret")
            self.assertEqual(stranger.receive(), [])
            self.broker.reload()

    def test_dynamic_security_judges_the_real_topic(self):
        allowed = [("subscribePattern", "open/#", True), ("subscribePattern", "$filter=true()/#", True)]
        self.serve(self.dynamic_security(*allowed, ("publishClientReceive", "open/secret", False)))
        client = self.subscriber(in_topic(IS_HOT, "open/#"))
        self.assertEqual(client.subscribe(in_topic("true()", "secret"), "secret"), [NOT_AUTHORIZED] * 2)
        self.assertEqual(client.subscribe("#", properties=in_property("true()")), [NOT_AUTHORIZED])
        for topic, expected in ("open/1", [HOT]), ("open/secret", []), ("secret", []):
            self.assert_gets(client, expected, topic=topic)

    def test_a_subscription_that_dynamic_security_takes_away_is_forgotten(self):
        self.serve(self.dynamic_security(("subscribeLiteral", "in", True), ("subscribeLiteral", "#", True)))
        self.subscriber("in", in_topic(IS_HOT, "#"), session="kicked")
        command = {"command": "removeRoleACL", "rolename": "anyone", "acltype": "subscribeLiteral", "topic": "in"}
        self.send(json.dumps({"commands": [command]}).encode(), topic="$CONTROL/dynamic-security/v1", qos=0)
        self.broker.wait_until(lambda: "administrative action" in self.broker.log())
        self.assert_gets(self.broker.connect(session="kicked"), [HOT])

    def test_a_filter_that_is_found_gone_in_the_middle_of_a_delivery_confuses_no_messages(self):
        self.rules.write_text("copy\t$topic = 'in'\n")
        allowed = [("subscribeLiteral", "copy/#", True), ("subscribeLiteral", "copy", True)]
        self.serve(f"plugin_opt_rules {self.rules}\n{self.dynamic_security(*allowed)}")
        first = self.subscriber("copy/#", expression="/n = 2", user="sender")
        self.subscriber("copy/#", "copy", expression="/n = 3", session="kicked")
        command = {"command": "removeRoleACL", "rolename": "anyone", "acltype": "subscribeLiteral", "topic": "copy"}
        self.send(json.dumps({"commands": [command]}).encode(), topic="$CONTROL/dynamic-security/v1", qos=0)
        self.broker.wait_until(lambda: "administrative action" in self.broker.log())
        self.send_burst(Message("in", b"<n>1</n>"), Message("in", b"<n>2</n>"))
        self.assertEqual(payloads(first), [b"<n>2</n>"])

    def test_behind_another_plugin_filters_are_off_and_nothing_more_is_granted(self):
        self.rules.write_text("copy\t$topic = 'in'\n")
        loading = f"{self.dynamic_security(('subscribeLiteral', 'copy', True))}plugin {PLUGIN}\n"
        self.assert_does_not_start("", "put this one's line first", loading=loading)
        self.serve(f"plugin_opt_rules {self.rules}\n", loading=loading)
        client = self.subscriber("copy")
        self.assertEqual(client.subscribe("secret"), [NOT_AUTHORIZED])
        self.assert_gets(client, [HOT, MILD, COLD])
        self.assertRaises(ConnectionError, self.subscriber, "copy", expression=IS_HOT)

    def test_settings_for_each_listener_need_a_global_plugin(self):
        settings = "per_listener_settings true\n" + self.access_list("user guest\ntopic read open\n")
        self.assert_does_not_start(settings, "load it with global_plugin")
        self.serve(settings, loading=f"global_plugin {PLUGIN}\n")
        guest = self.subscriber(in_topic(IS_HOT, "#"), user="guest")
        self.assert_gets(guest, [HOT], topic="open")
        self.assert_gets(guest, [], topic="secret")

    def test_a_second_copy_of_the_plugin_leaves_filters_to_the_first(self):
        self.rules.write_text("copy\t$topic = 'in'\n")
        self.serve(f"plugin {shutil.copy(PLUGIN, self.directory / 'second.so')}\nplugin_opt_rules {self.rules}\n")
        self.assert_gets(self.subscriber("copy", expression=IS_HOT), [HOT])

    def test_a_mount_point_holds(self):
        port = free_port()
        self.serve(f"listener {port} 127.0.0.1\nallow_anonymous true\nmount_point tenant/\n")
        clients = [self.subscriber(ERRORS, in_topic(IS_HOT, "#"), port=port)]
        clients.append(self.subscriber("#", expression=f"$topic = 'tenant/in' and {IS_HOT}", port=port))
        self.send(topic="tenant/in")
        self.send(topic="in")
        for client in clients:
            self.assertEqual([message[:2] for message in client.receive()], [("in", HOT)])
        self.assertEqual(clients[0].subscribe("$filter=/a/in"), [NOT_AUTHORIZED])
        self.assertEqual([message.topic for message in clients[0].receive()], [ERRORS])


class SessionTest(FilterTest):
    def setUp(self):
        super().setUp()
        self.persistence = f"persistence true\npersistence_location {self.directory}\n"
        self.sqlite = f"plugin {BUNDLED}/mosquitto_persist_sqlite.so\nplugin_opt_sync off\n"
        self.sqlite += f"persistence_location {self.directory}\n"
        self.journal = self.directory / "xsieve.state"

    def restart(self, settings):
        self.stop()
        self.serve(settings)

    def save(self):
        self.broker.process.send_signal(signal.SIGUSR1)
        self.broker.wait_until((self.directory / "mosquitto.db").exists)

    def resume(self, session, version=5):
        client = self.broker.connect(version=version, session=session)
        self.assertTrue(client.is_resumed)
        return client

    def test_only_matches_are_queued_for_a_client_that_is_away(self):
        self.serve("max_queued_messages 2\nmax_inflight_messages 1\n")
        self.leave(self.subscriber(in_topic(IS_HOT), in_topic(IS_COLD, "#"), session="away", version=4))
        self.send(*[MILD] * 5, COLD, MILD, HOT)
        client = self.resume("away", version=4)
        self.assertEqual(payloads(client) + payloads(client), [COLD, HOT])
        self.assert_gets(client, [HOT, COLD])

    def test_a_takeover_keeps_the_filters_unless_it_starts_clean(self):
        self.serve("plugin_opt_max_filters 1\n")
        self.subscriber(in_topic(IS_HOT), session="one")
        self.assert_gets(self.resume("one"), [HOT])
        self.assert_gets(self.subscriber(in_topic(IS_COLD), session="one", clean=True, expiry=0), [COLD])
        self.assert_gets(self.subscriber(in_topic("/temperature = 20"), session="one"), [MILD])

    def test_filters_outlast_restarts(self):
        for settings in self.persistence, self.sqlite:
            self.serve(settings)
            client = self.subscriber(in_topic(IS_HOT), in_topic("/temperature%09=%0A3"), "+/b", session="tab%09")
            client.subscribe("a/b", properties=in_property(IS_COLD))
            client.subscribe("gone", properties=in_property(IS_COLD))
            client.unsubscribe("gone")
            self.leave(client)
            for _ in range(2):
                self.restart(settings)
                self.send()
            client = self.resume("tab%09")
            self.assertEqual(payloads(client), [HOT, COLD] * 2)
            self.assert_gets(client, [HOT, MILD, COLD, COLD], topic="a/b")
            self.assert_gets(client, [], topic="gone")
            client.unsubscribe(in_topic(IS_HOT))
            self.assert_gets(client, [COLD])
            self.stop()
            self.journal.unlink()

    def test_a_crash_brings_back_no_subscription_without_its_filter(self):
        self.serve(self.persistence)
        client = self.subscriber("in", expression=IS_HOT, session="one")
        self.save()
        client.unsubscribe("in")
        client.subscribe("unsaved", properties=in_property(IS_HOT))
        for number in range(30):
            client.subscribe("long", properties=in_property(f"/a = '{number:3000}'"))
        self.broker.wait_until(lambda: self.journal.stat().st_size < 10_000)
        self.broker.process.kill()
        self.broker.stop()
        with self.journal.open("a") as journal:
            journal.write("0\tone\tin\tin\t1\t0\t-")
        self.serve(self.persistence)
        client = self.resume("one")
        self.assert_gets(client, [HOT])
        self.assert_gets(client, [], topic="unsaved")

    def test_a_saved_filter_that_cannot_apply_ends_its_session(self):
        for settings in "plugin_opt_max_expression_bytes 5\n", "plugin_opt_max_filters 0\n":
            self.serve(self.persistence)
            self.subscriber("in", expression=IS_HOT, session="filtered")
            self.subscriber("in", session="plain")
            self.restart(settings + self.persistence)
            self.assertFalse(self.broker.connect(session="filtered").is_resumed)
            self.assertIn("ended the saved session of client filtered", self.broker.log())
            self.assert_gets(self.resume("plain"), [HOT, MILD, COLD])
            self.subscriber("in", session="filtered")
            time.sleep(0.02)  # The clock of a file's time may be a few milliseconds behind.
            self.restart(settings + self.persistence)
            self.assert_gets(self.resume("filtered"), [HOT, MILD, COLD])
            self.stop()

    def test_a_session_that_is_ended_at_the_start_leaves_sqlite_too(self):
        self.serve(self.sqlite)
        self.subscriber("in", expression=IS_HOT, session="filtered")
        self.subscriber("in", session="plain")
        self.restart("plugin_opt_max_filters 0\n" + self.sqlite)
        self.stop()
        self.serve(self.sqlite, loading="")
        client = self.broker.connect(session="filtered")
        self.assertFalse(client.is_resumed)
        self.assert_gets(self.resume("plain"), [HOT, MILD, COLD])
        self.assertEqual(client.receive(), [])

    def test_no_name_of_a_subscription_keeps_the_broker_from_starting(self):
        port = free_port()
        settings = f"{self.persistence}listener {port} 127.0.0.1\nallow_anonymous true\nmount_point tenant\n"
        self.serve(settings)
        client = self.subscriber("in", expression=IS_HOT, session="one")
        for topic in "$share/+/in", "$share/g/".ljust(65535, "x"):
            self.assertEqual(client.subscribe(topic, properties=in_property(IS_HOT)), [NOT_AUTHORIZED])
        self.subscriber("#", session="mounted", port=port)
        self.restart(settings)
        self.assert_gets(self.resume("one"), [HOT])

    def test_filters_that_come_and_go_between_two_saves_leave_the_file(self):
        self.serve(self.persistence)
        self.save()
        client = self.broker.connect(version=5)
        os.utime(self.directory / "mosquitto.db", (time.time() - 60,) * 2)
        for number in range(30):
            client.subscribe(f"t{number}", properties=in_property(f"/a = '{number:3000}'"))
            client.unsubscribe(f"t{number}")
        self.broker.reload()
        self.assertLess(self.journal.stat().st_size, 80_000)

    def test_a_broker_of_unknown_layout_grants_nothing_that_it_cannot_filter(self):
        self.serve(self.persistence)
        self.subscriber(in_topic(IS_HOT), session="old", version=4)
        self.use_unknown_layout()
        self.restart(self.persistence)
        old = self.resume("old", version=4)
        self.assert_gets(old, [HOT])
        self.assert_gets(self.subscriber("in", version=4), [HOT, MILD, COLD])
        self.assertRaises(ConnectionError, old.subscribe, "in")
        self.assertRaises(ConnectionError, self.subscriber, in_topic(IS_HOT), version=4)
        self.assertRaises(ConnectionError, self.subscriber, "in", expression=IS_HOT)
        self.assertIn("cannot read a SUBSCRIBE in this version", self.broker.log())
        self.stop()
        self.rules.write_text("")
        self.serve(f"plugin_opt_rules {self.rules}\nper_listener_settings true\n")
        self.assertRaises(ConnectionError, self.subscriber, "in", expression=IS_HOT)

    def test_saved_filters_that_would_be_lost_stop_the_broker(self):
        self.serve(self.persistence)
        self.subscriber("in", expression=IS_HOT, session="one")
        self.stop()
        self.rules.write_text("")
        settings = f"plugin_opt_rules {self.rules}\nper_listener_settings true\n{self.persistence}"
        self.assert_does_not_start(settings, "holds filters, which would not apply")
        saved = self.journal.read_text()
        for damage in "\n", "0\tone\n", "0\tone\tin\tin\t1\t0\tx\n", "\0\0\0\n":
            self.journal.write_text(saved + damage)
            self.assert_does_not_start(self.persistence, "xsieve.state:3: the saved filters are damaged")

    def test_a_session_from_before_the_plugin_keeps_its_subscriptions(self):
        self.serve(self.persistence, loading="")
        self.subscriber("#", session="old")
        self.restart(self.persistence)
        client = self.resume("old")
        self.assertIn("the subscriptions that the broker has restored have no filters", self.broker.log())
        client.subscribe(in_topic(IS_HOT))
        self.assert_gets(client, [HOT, HOT, MILD, COLD])

    def test_a_filter_that_cannot_be_saved_is_refused(self):
        self.serve(f"plugin_opt_state_file {self.directory}/later/state\n")
        client = self.subscriber("plain")
        self.assertEqual(client.subscribe(in_topic(IS_HOT)), [NOT_AUTHORIZED])
        self.assertIn("later/state, so new filters are refused until that works: No such file", self.broker.log())
        (self.directory / "later").mkdir()
        self.broker.reload()
        self.assertEqual(client.subscribe(in_topic(IS_HOT)), [1])

    def test_a_second_copy_of_the_plugin_leaves_the_count_of_restored_filters_alone(self):
        self.rules.write_text("")
        second = f"plugin {shutil.copy(PLUGIN, self.directory / 'second.so')}\nplugin_opt_rules {self.rules}\n"
        self.serve(self.persistence)
        self.subscriber("in", expression=IS_HOT, session="one")
        self.restart(self.persistence + second)
        self.assertEqual(self.wait_for_counters("filters", refused=0)["count"], 1)

    def test_a_reload_can_turn_persistence_on(self):
        self.serve(f"persistence_location {self.directory}\n")
        self.subscriber("in", expression=IS_HOT, session="one")
        self.assertFalse(self.journal.exists())
        with self.broker.config.open("a") as config:
            config.write("persistence true\n")
        self.broker.reload()
        self.restart(self.persistence)
        self.assert_gets(self.resume("one"), [HOT])
