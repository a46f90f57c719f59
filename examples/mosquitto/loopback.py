"""A Mosquitto on loopback, and just enough MQTT to test and time it."""

from __future__ import annotations

import ctypes
import getpass
import io
import os
import shlex
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

PATIENCE = 60
CONNECT, CONNACK, PUBLISH, PUBACK, PUBREC, PUBREL, PUBCOMP = 0x10, 0x20, 0x30, 0x40, 0x50, 0x62, 0x70
SUBSCRIBE, SUBACK, UNSUBSCRIBE, UNSUBACK, PING, PONG = 0x82, 0x90, 0xA2, 0xB0, 0xC0, 0xD0
HAS_LOGIN, HAS_WILL, CLEAN_SESSION = 0xC0, 0x04, 0x02
# That of every user.
PASSWORD = "password"
PACKET_ID = b"\0\1"
# The command that starts a broker.
MOSQUITTO = shlex.split(os.environ.get("XSIEVE_MOSQUITTO", "")) or [shutil.which("mosquitto") or "/usr/sbin/mosquitto"]


class Message(NamedTuple):
    topic: str
    payload: bytes
    qos: int = 0
    retain: bool = False
    # Those of MQTT 5, as they are sent but without their length. Earlier versions have None.
    properties: bytes | None = None

    def encode(self) -> bytes:
        packet_id = PACKET_ID if self.qos else b""
        properties = b"" if self.properties is None else counted(self.properties)
        body = string(self.topic) + packet_id + properties + self.payload
        return packet(PUBLISH | self.qos << 1 | self.retain, body)


def string(text: str) -> bytes:
    return len(text.encode()).to_bytes(2, "big") + text.encode()


def user_property(name: str, value: str) -> bytes:
    return b"\x26" + string(name) + string(value)


def packet(kind: int, body: bytes = b"") -> bytes:
    return bytes([kind]) + counted(body)


def counted(body: bytes) -> bytes:
    head, length = [], len(body)
    while length > 127:
        length, low = divmod(length, 128)
        head.append(low | 128)
    return bytes([*head, length]) + body


def read_counted(reader: BinaryIO) -> bytes:
    length = 0
    for shift in range(0, 28, 7):
        byte = reader.read(1)[0]
        length |= (byte & 127) << shift
        if byte < 128:
            break
    return reader.read(length)


class Client:
    """With a session's name, the broker keeps the subscriptions and messages of a client that is away."""

    def __init__(
        self,
        port: int,
        user: str = "anyone",
        version: int = 4,
        session: str = "",
        *,
        clean: bool = False,
        expiry: int = 3600,
        will: Message | None = None,
    ) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb")
        self.version = version
        self.inbox: list[Message] = []
        flags, last_will = HAS_LOGIN | (CLEAN_SESSION if clean or not session else 0), b""
        if will:
            flags |= HAS_WILL | will.qos << 3 | will.retain << 5
            last_will = self.properties(will.properties or b"") + string(will.topic) + string(will.payload.decode())
        lasting = b"\x11" + expiry.to_bytes(4, "big") if session else b""
        header = string("MQTT") + bytes([version, flags, 0, 0]) + self.properties(lasting)
        self.socket.sendall(packet(CONNECT, header + string(session) + last_will + string(user) + string(PASSWORD)))
        self.is_resumed, refusal = self.read_until(CONNACK)[:2]
        if refusal:
            self.close()
            raise ConnectionError("the broker refused the connection")

    def close(self) -> None:
        self.reader.close()
        self.socket.close()

    def properties(self, encoded: bytes) -> bytes:
        return counted(encoded) if self.version == 5 else b""

    def read_packet(self) -> tuple[int, bytes]:
        """A message also goes to the inbox."""
        if not (first := self.reader.read(1)):
            raise ConnectionError("the broker closed the connection")
        kind, body = first[0], read_counted(self.reader)
        if kind & 0xF0 == PUBLISH:
            self.accept_message(kind, body)
        elif kind == PUBREL:
            self.socket.sendall(packet(PUBCOMP, body[:2]))
        return kind, body

    def read_until(self, wanted: int) -> bytes:
        """The body of the next such packet."""
        while True:
            kind, body = self.read_packet()
            if kind == wanted:
                return body

    def accept_message(self, kind: int, body: bytes) -> None:
        qos, end = kind >> 1 & 3, 2 + int.from_bytes(body[:2], "big")
        rest = io.BytesIO(body[end + 2 * bool(qos) :])
        properties = read_counted(rest) if self.version == 5 else None
        self.inbox.append(Message(body[2:end].decode(), rest.read(), qos, bool(kind & 1), properties))
        if qos:
            self.socket.sendall(packet(PUBACK if qos == 1 else PUBREC, body[end : end + 2]))

    def subscribe(self, *topic_filters: str, options: int = 1, properties: bytes = b"") -> list[int]:
        """Returns the broker's answer for each: the QoS, or a refusal from 0x80 on."""
        requests = b"".join(string(topic_filter) + bytes([options]) for topic_filter in topic_filters)
        self.socket.sendall(packet(SUBSCRIBE, PACKET_ID + self.properties(properties) + requests))
        return list(self.read_until(SUBACK)[-len(topic_filters) :])

    def unsubscribe(self, topic_filter: str) -> int:
        """Returns the reason code of MQTT 5, and 0 before that version."""
        self.socket.sendall(packet(UNSUBSCRIBE, PACKET_ID + self.properties(b"") + string(topic_filter)))
        answer = self.read_until(UNSUBACK)
        return answer[-1] if self.version == 5 else 0

    def publish(self, message: Message) -> None:
        self.socket.sendall(message.encode())
        if message.qos == 2:
            self.socket.sendall(packet(PUBREL, self.read_until(PUBREC)[:2]))

    def receive(self) -> list[Message]:
        """All that the broker sends before it answers a ping, so that no test has to wait for silence."""
        # Mosquitto 2.1 may answer a ping in the same turn of its loop as the packet before it, and sends what plugins
        # have published only in the next.
        for _ in range(2):
            self.socket.sendall(packet(PING))
            self.read_until(PONG)
        return self.take(0)

    def take(self, count: int) -> list[Message]:
        """Empties the inbox, once it has at least this many messages."""
        while len(self.inbox) < count:
            self.read_packet()
        messages, self.inbox = self.inbox, []
        return messages


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Broker:
    def __init__(self, directory: Path, settings: str, environment: dict[str, str] | None = None) -> None:
        self.port = free_port()
        self.config, self.log_file = directory / "mosquitto.conf", directory / "mosquitto.log"
        # This one must come before any listener.
        first = "per_listener_settings true\n" if "per_listener_settings true\n" in settings else ""
        listener = f"listener {self.port} 127.0.0.1\nallow_anonymous true"
        self.config.write_text(f"{first}user {getpass.getuser()}\n{listener}\n{settings.replace(first, '')}")
        with self.log_file.open("w") as log:
            command = [*MOSQUITTO, "-c", str(self.config)]
            self.process = subprocess.Popen(command, stderr=log, env=os.environ | (environment or {}))
        self.clients: list[Client] = []
        self.wait_until(lambda: " running\n" in self.log() or self.process.poll() is not None)

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def cpu_seconds(self) -> float:
        """That of all its threads, past and present."""
        clock = ctypes.c_int()
        if error := ctypes.CDLL(None).clock_getcpuclockid(self.process.pid, ctypes.byref(clock)):
            raise OSError(error, self.log())
        return time.clock_gettime(clock.value)

    def wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                self.process.kill()
                raise TimeoutError(self.log())
            time.sleep(0.005)

    def connect(self, *arguments: Any, port: int = 0, **options: Any) -> Client:
        """Takes what a Client does."""
        self.clients.append(Client(port or self.port, *arguments, **options))
        return self.clients[-1]

    def reload(self) -> None:
        before = self.log().count("Reloading config")
        self.process.send_signal(signal.SIGHUP)
        self.wait_until(lambda: self.log().count("Reloading config") > before)
        self.connect()  # The broker answers only once it has finished.

    def stop(self) -> int:
        for client in self.clients:
            client.close()
        self.process.terminate()
        self.wait_until(lambda: self.process.poll() is not None)
        return self.process.returncode
