import copy
import errno
import pickle

import pytest

import xsieve
from xsieve import _unpickling


def through_file(engine, path):
    engine.save(path)
    return xsieve.Engine.load(path)


@pytest.mark.parametrize(
    "duplicate",
    [
        through_file,
        lambda engine, path: through_file(engine, f"{path} \udcff"),
        lambda engine, _: pickle.loads(pickle.dumps(engine, 0)),
        lambda engine, _: pickle.loads(pickle.dumps(engine, pickle.HIGHEST_PROTOCOL)),
        lambda engine, _: copy.copy(engine),
        lambda engine, _: copy.deepcopy(engine),
    ],
)
def test_a_duplicate_has_everything_and_shares_nothing(duplicate, tmp_path):
    engine = xsieve.Engine(namespaces={"p": "urn:a"}, format="xml")
    engine.add_many([(1, "/p:a"), (2, "/*"), (3, "/*")])
    engine.add(2**32 - 1, "/p:a", namespaces={"p": "urn:b"})
    engine.remove(3)
    twin = duplicate(engine, tmp_path / "saved")
    engine.remove(1)
    twin.add(4, "//p:a")
    assert twin.match("<a xmlns='urn:a'/>") == [1, 2, 4]
    assert twin.match("<a xmlns='urn:b'/>") == [2, 2**32 - 1]
    assert engine.match("<a xmlns='urn:a'/>") == [2]
    with pytest.raises(xsieve.MessageError):
        twin.match("{}")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda saved: saved[:-1], "cut short"),
        (lambda _: b"", "cut short"),
        (lambda saved: saved.replace(b"//b", b"//c"), "damaged"),
        (lambda _: b"/a\n", "not a saved xsieve engine"),
    ],
)
def test_a_bad_file_is_refused_by_name(engine, tmp_path, spoil, cause):
    path = tmp_path / "saved"
    engine.save(path)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(xsieve.LoadError, match=cause) as caught:
        xsieve.Engine.load(path)
    assert isinstance(caught.value, ValueError) and str(path) in str(caught.value)


def test_a_damaged_pickle_is_refused(engine):
    with pytest.raises(xsieve.LoadError, match="damaged"):
        pickle.loads(pickle.dumps(engine).replace(b"//b", b"//c"))
    restore, ((offsets, ids, *errors),) = engine.match_batch(["<a/>"]).__reduce__()
    for arrays in [(offsets, b""), (b"", ids), (offsets + offsets, ids)]:
        with pytest.raises(ValueError, match="damaged"):
            restore((*arrays, *errors))


def test_a_bad_path_is_named(engine, tmp_path):
    missing = tmp_path / "missing" / "saved"
    with pytest.raises(FileNotFoundError) as caught:
        xsieve.Engine.load(missing)
    assert (caught.value.errno, caught.value.filename) == (errno.ENOENT, str(missing))
    with pytest.raises(FileNotFoundError, match="missing.saved"):
        engine.save(missing)
    with pytest.raises(IsADirectoryError):
        xsieve.Engine.load(tmp_path)
    with pytest.raises(OSError, match="not a regular file"):
        engine.save(tmp_path)
    for call in (engine.save, xsieve.Engine.load):
        with pytest.raises(TypeError, match="PathLike"):
            call(3)
    assert not list(tmp_path.iterdir())


def test_a_pickled_batch_answers_as_the_first(engine, costly):
    engine.add(9, costly[0])
    batch = engine.match_batch(["<a><b/></a>", "<a>", costly[1], "<c/>"])
    twin = pickle.loads(pickle.dumps(copy.copy(batch)))
    assert (twin[0], twin[-1], twin.offsets, twin.ids) == ([1, 3], [], batch.offsets, batch.ids)
    assert repr(twin) == repr(batch) and (list(twin.errors), list(twin.undecided)) == ([1], [2])
    for index, error in (batch.errors | batch.undecided).items():
        with pytest.raises(type(error)) as caught:
            twin[index]
        assert str(caught.value) == str(error)
        assert vars(caught.value) == vars(error) | {"__notes__": [f"at index {index}"]}
    for index in (4, -5):
        with pytest.raises(IndexError):
            twin[index]
    assert list(copy.copy(engine.match_batch([]))) == []


def test_unpickling_again_builds_nothing_and_gives_an_independent_engine(engine):
    pickled = pickle.dumps(engine)
    first = pickle.loads(pickled)
    built = _unpickling.kept[-1][1]
    first.remove(3)
    second = pickle.loads(pickled)
    second.add(4, "/a")
    assert _unpickling.kept[-1][1] is built
    assert [it.match("<a/>") for it in (first, second, copy.deepcopy(second), pickle.loads(pickled))] == [
        [],
        [3, 4],
        [3, 4],
        [3],
    ]
    for id in range(10, 20):
        engine.add(id, "/a")
        pickle.loads(pickle.dumps(engine))
    assert len(_unpickling.kept) == _unpickling.MOST_KEPT

    counting = xsieve.Engine(count_matches=True)
    counting.add(1, "/a")
    twins = [pickle.loads(pickle.dumps(counting)), pickle.loads(pickle.dumps(counting)), copy.copy(counting)]
    twins[0].match("<a/>")
    assert [twin.match_counts() for twin in twins] == [{1: 1}, {}, {}]
