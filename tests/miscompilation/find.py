"""Lists the functions in some MIR files that can read a `bool` before it is assigned, and fails if there are any.

Safe Rust cannot do that, so each one has been miscompiled. In this block, the compiler has turned a branch on
`_2 = Eq(copy _3, const 46_u8)` into a branch on `_3`, and deleted the comparison that the cast still needs:

    bb4: {
        _7 = copy _2 as usize (IntToInt);
        switchInt(copy _3) -> [46: bb1, otherwise: bb2];
    }
"""

import re
import sys
from pathlib import Path

FUNCTION = re.compile(r"^fn (.*?) \{$(.*?)^\}$", re.MULTILINE | re.DOTALL)
BLOCK = re.compile(r"^    (bb\d+)(?: \(cleanup\))?: \{$(.*?)^    \}$", re.MULTILINE | re.DOTALL)
BOOL = re.compile(r"let (?:mut )?(_\d+): bool;")
READ = re.compile(r"(?:copy|move) (_\d+)")
ASSIGNMENT = re.compile(r"\s*(_\d+) = ")
LABEL = re.compile(r"\bbb\d+")


def reads_unassigned(body: str) -> bool:
    """Follows every path from the first block, with the `bool`s that it has not assigned yet."""
    blocks = {label: lines.strip().splitlines() for label, lines in BLOCK.findall(body)}
    seen: dict[str, set[str]] = {label: set() for label in blocks}
    waiting = [("bb0", set(BOOL.findall(body)))]
    while waiting:
        label, unassigned = waiting.pop()
        if not (unassigned := unassigned - seen[label]):
            continue
        seen[label] |= unassigned
        for line in blocks[label]:
            if unassigned.intersection(READ.findall(line)):
                return True
            if assignment := ASSIGNMENT.match(line):
                unassigned.discard(assignment[1])
        targets = LABEL.findall(blocks[label][-1].rpartition(" -> ")[2])
        waiting += [(target, unassigned) for target in targets]
    return False


def main() -> None:
    found = [
        f"{path.name}: {signature}"
        for path in map(Path, sys.argv[1:])
        for signature, body in FUNCTION.findall(path.read_text())
        if reads_unassigned(body)
    ]
    if found:
        sys.exit("\n".join(["These functions are miscompiled; see docs/testing.md:", *found]))


if __name__ == "__main__":
    main()
