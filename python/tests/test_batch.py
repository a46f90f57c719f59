import gc
import hashlib
import io
import pickle
import random
import weakref

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

import xsieve


@pytest.mark.parametrize("threads", [None, 1, 2, 1000])
def test_rows_are_what_match_gives(threads):
    engine, rng = xsieve.Engine(), random.Random(1)
    engine.add_many((id, f"//n>{id}") for id in range(20))
    forms = ["<n>{}</n>", '{{"n":{}}}', "<n>{}", "<m><n>{}</n>" + "<pad/>" * 3000 + "</m>"]
    messages = [form.format(rng.randrange(25)) for form in rng.choices(forms, [500, 500, 10, 1], k=80_000)]
    batch = engine.match_batch(iter(messages), threads=threads)
    assert len(batch) == len(messages) and batch.errors
    for index, message in enumerate(messages):
        try:
            expected = engine.match(message)
        except xsieve.MessageError as error:
            assert str(batch.errors[index]) == str(error)
        else:
            assert index not in batch.errors and batch[index] == expected


def test_it_reads_as_a_sequence(engine):
    batch = engine.match_batch(["<a><b/></a>", "<a>", "<c/>", "<a/>"])
    assert (batch[0], batch[np.int64(2)], batch[-1], batch[-4]) == ([1, 3], [], [3], [1, 3])
    for index in [4, -5]:
        with pytest.raises(IndexError):
            batch[index]
    for read in [lambda: batch[1], lambda: list(batch)]:
        with pytest.raises(xsieve.MessageError):
            read()
    assert batch.offsets.tolist() == [0, 2, 2, 2, 3]
    assert repr(batch) == "<xsieve.Batch messages=4 matches=3 errors=1>"


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        *((null, "the message is null") for null in [None, float("nan"), pd.NA, pd.NaT]),
        (pa.scalar(None, pa.string()), "the message is null"),
        (7, "not int"),
        ({"a": 1}, "json.dumps"),
    ],
)
def test_what_is_no_message_is_its_rows_error(engine, message, cause):
    matched = engine.match_batch(["<a/>"] * 5000 + [message, "<", "<b/>"])
    for batch in matched, pickle.loads(pickle.dumps(matched)):
        assert (list(batch.errors), batch[4999], batch[-1]) == ([5000, 5001], [3], [1])
        assert (batch.errors[5000].line, batch.errors[5001].line) == (None, 1)
        assert batch.offsets[5000] == batch.offsets[5001]
        with pytest.raises(xsieve.MessageError, match=f"{cause}.*\nat index 5000"):
            list(batch)


def test_an_unfit_property_is_its_rows_error(engine):
    engine.add(4, "$p")
    batch = engine.match_batch(["<a/>"] * 3, properties=[{"p": 1}, {"p": 1, "q": {}}, {}])
    assert (batch[0], list(batch.errors), batch[2]) == ([3, 4], [1], [3])
    assert batch.errors[1].cause.endswith("not dict, in the property 'q'")


def test_a_line_past_the_limit_is_its_rows_error(engine):
    batch = engine.match_batch(xsieve.read_messages(io.BytesIO(b"<a/>\n\n<too-long/>\n<b/>"), max_message_bytes=5))
    assert (batch[0], list(batch.errors), batch[2]) == ([3], [1], [1])
    assert "line 3" in str(batch.errors[1])


def test_an_empty_batch(engine):
    batch = engine.match_batch([])
    assert (list(batch), batch.errors, batch.offsets.tolist(), np.asarray(batch.ids).shape) == ([], {}, [0], (0,))


def test_arrays_are_shared_read_only_and_outlive_the_batch(engine):
    batch = engine.match_batch(["<a/>", "<c/>", "<b/>"] * 1000)
    ids, offsets = np.asarray(batch.ids), np.asarray(batch.offsets)
    assert (ids.dtype, offsets.dtype) == (np.uint32, np.int64)
    assert np.shares_memory(ids, np.asarray(batch.ids)) and not ids.flags.writeable
    assert hashlib.md5(batch.ids.obj).digest() == hashlib.md5(ids.tobytes()).digest()
    with pytest.raises(TypeError):
        io.BytesIO(b"1234").readinto(batch.ids.obj)
    del batch
    engine.match_batch(["<b/>"] * 3000)

    rows = pa.LargeListArray.from_arrays(offsets, ids)
    assert rows.to_pylist() == [[3], [], [1]] * 1000
    assert [buffer.address for buffer in rows.buffers()[1::2]] == [offsets.ctypes.data, ids.ctypes.data]
    matrix = csr_array((np.ones(len(ids), bool), ids.view(np.int32), offsets.astype(np.int32)))
    assert matrix.sum(axis=0).tolist() == [0, 1000, 0, 1000] and np.shares_memory(matrix.indices, ids)


@pytest.mark.parametrize("wrap", [lambda buffer: buffer, lambda buffer: memoryview(buffer).toreadonly()])
def test_a_reused_buffer_is_read_as_it_was(engine, wrap):
    def messages():
        buffer = bytearray(4)
        for message in [b"<a/>", b"<b/>", b"<c/>"]:
            buffer[:] = message
            yield wrap(buffer)

    assert list(engine.match_batch(messages())) == [[3], [1], []]


def test_the_iterable_may_use_the_engine_and_raise(engine):
    def messages():
        engine.add(9, "/c")
        yield f"<a>{engine.match('<c/>')}</a>"
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        engine.match_batch(messages())


def test_a_lazy_iterable_is_not_held_whole(engine):
    class Counted(str):
        alive = most = 0

        def __del__(self):
            Counted.alive -= 1

    def messages():
        for _ in range(100_000):
            Counted.alive += 1
            Counted.most = max(Counted.most, Counted.alive)
            yield Counted("<a/>")

    assert len(engine.match_batch(messages(), threads=1)) == 100_000
    assert Counted.alive == 0 and Counted.most < 20_000


def test_a_cycle_through_an_error_is_collected(engine):
    batch = engine.match_batch(["<"])
    batch.errors[0].batch = batch
    error = weakref.ref(batch.errors[0])
    del batch
    gc.collect()
    assert error() is None
