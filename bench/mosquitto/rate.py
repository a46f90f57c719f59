"""The messages that a broker passes on in a second of its CPU time. `run` starts this with the plugin's path.

One client publishes at QoS 0 as fast as the broker reads, and another subscribes to every topic. The brokers
all run at once and take turns, so that a disturbance meets them all.
"""

import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import quotes
from loopback import Broker, Message

RULES, ROUNDS, BURSTS = 100_000, 30, 10
END = Message("end", b"end of burst").encode()


class Trial:
    def __init__(self, stack: ExitStack, expressions: list[str] | None) -> None:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        rules = directory / "rules.txt"
        rules.write_text("".join(f"alerts/{number}\t{xpath}\n" for number, xpath in enumerate(expressions or [])))
        plugin = "" if expressions is None else f"plugin {sys.argv[1]}\nplugin_opt_rules {rules}\n"
        self.broker = Broker(directory, f"max_queued_messages 0\n{plugin}")
        stack.callback(self.broker.stop)
        self.sender, self.listener = self.broker.connect(), self.broker.connect()
        self.listener.subscribe("#")
        self.listener.receive()
        self.rates: list[float] = []
        self.sent = self.copies = 0

    def run(self, pool: ThreadPoolExecutor, burst: bytes, count: int) -> None:
        start, received = self.broker.cpu_seconds(), bytearray()
        sending = pool.submit(self.sender.socket.sendall, burst + END)
        while not received.endswith(END):
            # A subscriber that the broker had to wake for each message would add to the broker's time.
            time.sleep(0.001)
            if not (chunk := self.listener.socket.recv(1 << 20)):
                raise ConnectionError(self.broker.log())
            received += chunk
        sending.result()
        self.rates.append(count / (self.broker.cpu_seconds() - start))
        if received.count(b"ticker") != count:
            raise RuntimeError("the broker dropped messages")
        self.sent += count
        self.copies += received.count(b"alerts/")


def compare(quotes_each: int, burst_size: int, rule_sets: dict[str, list[str]]) -> None:
    messages = [Message("ticker", text.encode()).encode() for text in quotes.messages(BURSTS * burst_size, quotes_each)]
    print(f"messages of {len(messages[0])} bytes")
    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(1))
        trials = {"no plugin": Trial(stack, None), "no rules": Trial(stack, [])}
        trials |= {name: Trial(stack, expressions) for name, expressions in rule_sets.items()}
        for number in range(ROUNDS):
            burst = b"".join(messages[number % BURSTS :: BURSTS])
            for trial in trials.values():
                trial.run(pool, burst, burst_size)
    for name, trial in trials.items():
        ratio = statistics.median(ours / none for ours, none in zip(trial.rates, trials["no rules"].rates, strict=True))
        print(
            f"  {name:14} {trial.copies / trial.sent:6.3f} copies a message,"
            f" best {max(trial.rates):7.0f} and median {statistics.median(trial.rates):7.0f} a second,"
            f" {ratio:.2f} of no rules"
        )


if __name__ == "__main__":
    margins = {"rare matches": 0.5, "some matches": 5, "many matches": 50}
    alerts = {name: quotes.subscriptions(RULES, margin) for name, margin in margins.items()}
    compare(1, 5000, {**alerts, "one true rule": ["/*"]})
    compare(10, 2000, {"rare matches": quotes.subscriptions(RULES, 0.05)})
