"""A Mosquitto on loopback, and just enough MQTT to test and time it."""

from __future__ import annotations

import getpass
import io
import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, NamedTuple

PATIENCE = 60
CONNECT, PUBLISH, PUBACK, SUBSCRIBE, PING = 0x10, 0x30, 0x40, 0x82, 0xC0
HAS_USER, CLEAN_SESSION = 0x80, 0x02


class Message(NamedTuple):
    topic: str
    payload: bytes
    qos: int = 0
    retain: bool = False
    # Those of MQTT 5, as they are sent but without their length. Earlier versions have None.
    properties: bytes | None = None

    def encode(self) -> bytes:
        packet_id = b"\0\1" if self.qos else b""
        properties = b"" if self.properties is None else counted(self.properties)
        body = string(self.topic) + packet_id + properties + self.payload
        return packet(PUBLISH | self.qos << 1 | self.retain, body)


def string(text: str) -> bytes:
    return len(text.encode()).to_bytes(2, "big") + text.encode()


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
    """With a session's name, the broker keeps the subscriptions and messages of a version 4 client that is away."""

    def __init__(self, port: int, user: str, version: int, session: str) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb")
        self.version = version
        self.no_properties = counted(b"") if version == 5 else b""
        header = bytes([version, HAS_USER if session else HAS_USER | CLEAN_SESSION, 0, 0]) + self.no_properties
        self.socket.sendall(packet(CONNECT, string("MQTT") + header + string(session) + string(user)))
        kind, body = self.read_packet()
        if (kind, body[1]) != (0x20, 0):
            raise ConnectionError("the broker refused the connection")

    def close(self) -> None:
        self.reader.close()
        self.socket.close()

    def read_packet(self) -> tuple[int, bytes]:
        return self.reader.read(1)[0], read_counted(self.reader)

    def subscribe(self, topic_filter: str) -> None:
        self.socket.sendall(packet(SUBSCRIBE, b"\0\1" + self.no_properties + string(topic_filter) + b"\1"))

    def publish(self, message: Message) -> None:
        self.socket.sendall(message.encode())

    def receive(self) -> list[Message]:
        """All that the broker sends before it answers a ping, so that no test has to wait for silence."""
        self.socket.sendall(packet(PING))
        messages: list[Message] = []
        while True:
            kind, body = self.read_packet()
            if kind == 0xD0:
                return messages
            if kind & 0xF0 == PUBLISH:
                qos, end = kind >> 1 & 3, 2 + int.from_bytes(body[:2], "big")
                rest = io.BytesIO(body[end + 2 * bool(qos) :])
                properties = read_counted(rest) if self.version == 5 else None
                messages.append(Message(body[2:end].decode(), rest.read(), qos, bool(kind & 1), properties))
                if qos:
                    self.socket.sendall(packet(PUBACK, body[end : end + 2]))


class Broker:
    def __init__(self, directory: Path, settings: str, environment: dict[str, str] | None = None) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        self.config, self.log_file = directory / "mosquitto.conf", directory / "mosquitto.log"
        listener = f"listener {self.port} 127.0.0.1\nallow_anonymous true"
        self.config.write_text(f"user {getpass.getuser()}\n{listener}\n{settings}")
        command = [shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-c", str(self.config)]
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log, env=os.environ | (environment or {}))
        self.clients: list[Client] = []
        self.wait_until(lambda: " running\n" in self.log() or self.process.poll() is not None)

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                self.process.kill()
                raise TimeoutError(self.log())
            time.sleep(0.01)

    def connect(self, user: str = "anyone", version: int = 4, session: str = "") -> Client:
        self.clients.append(Client(self.port, user, version, session))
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
