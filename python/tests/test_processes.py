import multiprocessing
import pickle
import threading

import pytest

import xsieve

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")

PATIENCE = 60
EVERY_CHILD = "<a>" + "".join(f"<b{id}/>" for id in range(1000)) + "</a>"


def run_forked(work):
    """The child inherits what `work` uses, and unpickles nothing."""
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(PATIENCE)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_a_pool_takes_engines_and_returns_batches_and_errors(sharded, method):
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map_async(sharded.match, [EVERY_CHILD, "<a/>"]).get(PATIENCE) == [list(range(1000)), []]
        batch = pool.apply_async(sharded.match_batch, [["<a><b9/></a>", "<a>\n</b>"]]).get(PATIENCE)
        assert batch[0] == [9] and batch.errors[1].line == 2
        assert pool.apply_async(sharded.stats).get(PATIENCE).subscriptions == 1000
        with pytest.raises(xsieve.MessageError) as caught:
            pool.apply_async(sharded.match, ["<a>\n</b>"]).get(PATIENCE)
        assert caught.value.line == 2


def test_a_sharded_engine_that_has_matched_works_after_fork(sharded):
    def work():
        assert sharded.match(EVERY_CHILD) == list(range(1000))
        sharded.remove(0)
        assert list(sharded.match_batch([EVERY_CHILD] * 20)) == [list(range(1, 1000))] * 20

    run_forked(work)
    assert sharded.match(EVERY_CHILD) == list(range(1000))


def test_fork_and_pickle_see_each_change_whole(sharded):
    stop = threading.Event()

    def change():
        while not stop.is_set():
            sharded.add_many((id, f"/a[b{id - 1000}]") for id in range(1000, 1300))
            for id in reversed(range(1000, 1300)):
                sharded.remove(id)
                sharded.replace(id - 1000, f"//b{id - 1000}")
                if id % 50 == 0:
                    sharded.match("<a/>")

    def check(engine):
        size = len(engine)
        assert size >= 1000 and engine.match(EVERY_CHILD) == list(range(size))
        engine.add(2000, "/a")
        assert engine.match("<a/>") == [2000]

    writer = threading.Thread(target=change)
    writer.start()
    try:
        for _ in range(20):
            run_forked(lambda: check(sharded))
            check(pickle.loads(pickle.dumps(sharded)))
    finally:
        stop.set()
        writer.join()
