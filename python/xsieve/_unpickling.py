"""Builds the index of a pickled engine once for a process, since Spark, Dask and pools unpickle it for each task.

The engine that was built is kept, and never changed. Each caller gets a copy, which shares its index.
"""

import copy
import os
import threading
import time

from ._native import Engine

MOST_KEPT = 4
# When another engine must be built, those that have not been asked for in so many seconds are let go.
KEPT_SECONDS = 10

# The saved bytes, their engine and when it was last asked for. The latest comes last.
kept: list[tuple[bytes, Engine, float]] = []
lock = threading.Lock()


def renew_lock() -> None:
    """A thread that held the lock has stayed with the parent process."""
    global lock
    lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=renew_lock)


def engine_of(saved: bytes) -> Engine:
    with lock:
        place = next((place for place, entry in enumerate(kept) if entry[0] == saved), None)
        if place is not None:
            saved, engine, _ = kept.pop(place)
        else:
            kept[:] = [entry for entry in kept[1 - MOST_KEPT :] if time.monotonic() - entry[2] < KEPT_SECONDS]
            engine, is_shared = Engine._build(saved)
            if not is_shared:
                return engine
        kept.append((saved, engine, time.monotonic()))
    return copy.copy(engine)
