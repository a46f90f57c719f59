"""Usage: cuts.py SUBSCRIPTIONS MESSAGES whole|records|until PATH. The twin of bench/harness/src/cuts.rs."""

import io
import re
import sys
import timeit
from pathlib import Path

import xsieve


def main() -> None:
    subscriptions, file, way, path = sys.argv[1:]
    bindings = re.findall(r'(?m)^xmlns:(\w+)="(.*)"', Path(subscriptions).read_text("utf-8"))
    engine = xsieve.Engine(namespaces=dict(bindings))
    engine.add_file(subscriptions)
    messages = Path(file).read_bytes().split(b"\0")[:-1]
    document, until = b"\n".join([b"<all>", *messages, b"</all>"]), engine.until(path)

    def one_pass() -> int:
        if way == "records":
            return sum(len(record.matches) for record in engine.records(path, io.BytesIO(document)))
        return sum(len(engine.match(message)) for message in (map(until.cut, messages) if way == "until" else messages))

    print([min(timeit.repeat(one_pass, number=1, repeat=15)) / len(messages), one_pass()])


if __name__ == "__main__":
    main()
