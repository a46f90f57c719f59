import gzip
import io

import pytest

import xsieve


@pytest.mark.parametrize("give", [str, lambda path: path, lambda path: io.BytesIO(path.read_bytes())])
def test_a_subscriptions_file(tmp_path, give):
    path = tmp_path / "règles.txt"
    path.write_bytes("\ufeff# note\r\nxmlns:p='urn:a'\r\n\r\n/p:a\r\nété\t/*\r\n".encode())
    engine = xsieve.Engine()
    assert engine.add_file(give(path)) == {5: "été"}
    assert engine.match("<a xmlns='urn:a'/>") == [4, 5]


def test_every_bad_line_is_reported():
    engine = xsieve.Engine()
    with pytest.raises(xsieve.SubscriptionError, match=r"(?s)2 bad lines:\nline 2, column 6.*\nline 4") as caught:
        engine.add_file(io.BytesIO(b"/a\n/a = true\n/b\n12\t/c\n"))
    assert [(error.id, error.column) for error in caught.value.errors] == [(2, 6), (4, None)]
    assert len(engine) == 0


@pytest.mark.parametrize("read", [xsieve.Engine().add_file, lambda source: list(xsieve.read_messages(source))])
def test_what_cannot_be_read(tmp_path, read):
    with pytest.raises(FileNotFoundError) as caught:
        read(tmp_path / "absent")
    assert caught.value.filename == str(tmp_path / "absent")
    with pytest.raises(IsADirectoryError):
        read(tmp_path)
    with pytest.raises(TypeError, match="binary mode"):
        read(io.StringIO("/a"))
    with pytest.raises(TypeError, match="a path or a binary file, not int"):
        read(7)
    with pytest.raises(ValueError, match="UTF-16"):
        read(io.BytesIO("/a\n".encode("utf-16-le")))
    with pytest.raises(gzip.BadGzipFile), gzip.open(io.BytesIO(b"plain text")) as file:
        read(file)


def test_messages_come_with_their_line(tmp_path):
    path = tmp_path / "messages"
    path.write_bytes(b"<a/>\r\n\r\n<too-long/>\n{}")
    reader = xsieve.read_messages(path, max_message_bytes=5)
    assert (next(reader), reader.line) == (b"<a/>", 1)
    with pytest.raises(xsieve.MessageError, match="messages, line 3: .*max_message_bytes"):
        next(reader)
    assert (list(reader), reader.line, list(reader)) == ([b"{}"], 4, [])


def test_a_compressed_file_of_many_chunks(engine):
    messages = [b"<a>%d</a>" % n for n in range(100_000)]
    packed = gzip.compress(b"\n".join(messages), 1)
    with gzip.open(io.BytesIO(packed)) as file:
        assert list(xsieve.read_messages(file)) == messages
        file.seek(0)
        assert engine.match_batch(xsieve.read_messages(file)).ids.tolist() == [3] * 100_000


def test_a_live_pipe_is_served_line_by_line(run_python):
    assert (
        run_python("""
        import os, xsieve
        out, into = os.pipe()
        reader = xsieve.read_messages(open(out, "rb"))
        for message in [b"<a/>", b"<b/>"]:
            os.write(into, message + b"\\n")
            print(next(reader).decode(), end="")
    """)
        == "<a/><b/>"
    )


def test_a_stream_of_documents_is_fed_or_read():
    engine = xsieve.Engine(max_message_bytes=20)
    engine.add(1, "/a")
    data = b'{\n"a": 1}<a>far too long a text</a><b>]</c></b>7'
    batch = engine.match_batch(engine.stream(io.BytesIO(data)))
    assert (batch[0], list(batch.errors), batch[3]) == ([1], [1, 2], [])
    stream = engine.stream()
    assert list(stream.feed(data[:5])) == [] and next(stream.feed(data[5:])) == b'{\n"a": 1}'
    with pytest.raises(xsieve.MessageError, match="document 2: .*max_message_bytes"):
        next(stream)
    assert (list(stream), list(stream.finish()), stream.document) == ([b"<b>]</c></b>"], [b"7"], 4)
    with pytest.raises(ValueError, match="finished"):
        stream.feed(b"")
