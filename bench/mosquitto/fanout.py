"""The messages that a broker carries to 1,000 clients in a second of its CPU time, with filters and without.

`run` starts this with the plugin's path. One client publishes a burst on one topic. The subscribers read only once the
broker has sent it all, so that the broker spends no time on waking them. The brokers take turns, so that a disturbance
meets them all. Every delivery is checked.
"""

import re
import resource
import statistics
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import quotes
from loopback import Broker, Message

CLIENTS, ROUNDS = 1000, 10
# Prices run from 0 to 500, so a band of this width holds 1% of them.
BAND = 5


class Trial:
    def __init__(self, stack: ExitStack, settings: str, has_filters: bool, qos: int) -> None:
        self.broker = Broker(Path(stack.enter_context(tempfile.TemporaryDirectory())), settings)
        stack.callback(self.broker.stop)
        self.sender = self.broker.connect()
        self.clients = [self.broker.connect(session=f"subscriber-{number:012}") for number in range(CLIENTS)]
        self.bands = [(0.0, float("inf"))] * CLIENTS
        if has_filters:
            self.bands = [(low, low + BAND) for low in (number * (500 - BAND) / CLIENTS for number in range(CLIENTS))]
        for client, (low, high) in zip(self.clients, self.bands, strict=True):
            prefix = f"$filter=/quotes/quote[1][price >= {low} and price < {high}]/$/" if has_filters else ""
            client.subscribe(f"{prefix}ticker/#", options=qos)
        self.qos = qos
        self.rates: list[float] = []
        self.sent = self.delivered = 0

    def run(self, payloads: list[bytes]) -> None:
        prices = [float(re.findall(rb"<price>(.*?)<", payload)[0]) for payload in payloads]
        burst = b"".join(Message("ticker/quotes", payload, self.qos).encode() for payload in payloads)
        start = self.broker.cpu_seconds()
        self.sender.socket.sendall(burst)
        self.sender.receive()
        for client, (low, high) in zip(self.clients, self.bands, strict=True):
            expected = [payload for payload, price in zip(payloads, prices, strict=True) if low <= price < high]
            if [message.payload for message in client.take(len(expected))] != expected:
                raise RuntimeError("a client got the wrong messages")
            self.delivered += len(expected)
        self.sender.receive()
        self.rates.append(len(payloads) / (self.broker.cpu_seconds() - start))
        self.sent += len(payloads)

    def check_that_nothing_else_came(self) -> None:
        if any(client.receive() for client in self.clients):
            raise RuntimeError("a client got too many messages")


def compare(quotes_each: int, burst_size: int, qos: int = 0, settings: str = "") -> None:
    payloads = [text.encode() for text in quotes.messages(ROUNDS * burst_size, quotes_each)]
    print(f"payloads of {len(payloads[0])} bytes at QoS {qos} {settings}".strip())
    plugin = f"plugin {sys.argv[1]}\n{settings}"
    with ExitStack() as stack:
        trials = {
            "no plugin": Trial(stack, settings, False, qos),
            "no filters": Trial(stack, plugin, False, qos),
            "filters": Trial(stack, plugin, True, qos),
        }
        for number in range(ROUNDS):
            for trial in trials.values():
                trial.run(payloads[number::ROUNDS])
        for trial in trials.values():
            trial.check_that_nothing_else_came()
    for name, trial in trials.items():
        ratios = [ours / plain for ours, plain in zip(trial.rates, trials["no plugin"].rates, strict=True)]
        print(
            f"  {name:10} {trial.delivered / trial.sent:6.1f} deliveries a message,"
            f" median {statistics.median(trial.rates):6.0f} a second,"
            f" {statistics.median(ratios):5.2f} of no plugin ({min(ratios):.2f} to {max(ratios):.2f})"
        )


if __name__ == "__main__":
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    compare(1, 100)
    compare(1, 100, settings="set_tcp_nodelay true\n")
    compare(1, 20, qos=1)
    compare(100, 5)
