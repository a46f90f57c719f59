import io
import pickle

import pytest

import xsieve


def test_costs_come_from_a_path_or_a_file_and_survive_pickling(tmp_path):
    path = tmp_path / "costs.txt"
    path.write_text("rename author writer 0.5\n")
    for costs in (path, str(path), io.BytesIO(path.read_bytes())):
        engine = xsieve.Engine(costs=costs)
        engine.add_many({1: "approximately(/book/author, 1.4)", 2: "approximately(/book/author, 1.5)"})
        for each in (engine, pickle.loads(pickle.dumps(engine))):
            assert each.match('{"book": {"credits": {"writer": "Li"}}}') == [2]


def test_a_bad_or_missing_costs_file_is_refused(tmp_path):
    with pytest.raises(xsieve.SubscriptionError, match="2 bad lines:\nline 1: `x` is not a cost.*\nline 3: write"):
        xsieve.Engine(costs=io.BytesIO(b"insert a x\n\ndelete\n"))
    with pytest.raises(FileNotFoundError):
        xsieve.Engine(costs=tmp_path / "missing")
