import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import xsieve


def test_threads_share_an_engine():
    engine = xsieve.Engine()
    engine.add(0, "/a")

    def work(id):
        message = f"<a>{id}</a>" + " " * (40_000 * (id % 2))
        for _ in range(100):
            engine.add(id, f"/a={id}")
            assert engine.match(message) == [0, id]
            assert list(engine.match_batch([message] * 100)) == [[0, id]] * 100
            assert engine.remove(id) and engine.match(message) == [0]

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(1, 7)))
    assert len(engine) == 1


@pytest.mark.parametrize(
    "call",
    [
        "engine.match(long)",
        "engine.match('<a/>')",
        "engine.match_batch(['<a/>'])",
        "engine.prepare()",
        "len(engine)",
        "engine.save(path)",
        "xsieve.Engine.load(path)",
        "pickle.dumps(engine)",
        "pickle.loads(pickled)",
    ],
)
def test_slow_calls_let_other_threads_run(run_python, call, tmp_path):
    # With so long a switch interval, the other thread runs only if the call gives up the lock.
    run_python(f"""
        import pickle, sys, threading, xsieve
        engine = xsieve.Engine()
        engine.add_many((id, f"/a[b='{{id}}']" + "".join(f"[c{{n}}]" for n in range(5))) for id in range(20_000))
        path, pickled = {str(tmp_path / "saved")!r}, pickle.dumps(xsieve.Engine())
        xsieve.Engine().save(path)
        long = "<a>" + "<b/>" * 100_000 + "</a>"
        sys.setswitchinterval(1000)
        go, ran = threading.Event(), []
        threading.Thread(target=lambda: (go.wait(), ran.append(True))).start()
        go.set()
        while not ran:
            {call}
    """)


def test_a_slow_match_of_a_short_message_lets_other_threads_run(run_python):
    run_python("""
        import sys, threading, xsieve
        engine = xsieve.Engine()
        engine.add_many((id, f"sum(//b) = {id} + count(//b)") for id in range(5000))
        engine.match("<a/>")
        sys.setswitchinterval(1000)
        go, ran = threading.Event(), []
        threading.Thread(target=lambda: (go.wait(), ran.append(True))).start()
        go.set()
        while not ran:
            engine.match("<a><b>1</b></a>")
    """)


@pytest.mark.parametrize(
    "call",
    [
        "engine.match_batch(itertools.repeat(b'<a/>'))",
        "engine.match_batch(itertools.repeat(b'<a/>'), threads=1)",
        "engine.add_many(zip(itertools.count(), itertools.repeat('/a')))",
        "next(xsieve.read_messages(f'/dev/fd/{os.pipe()[0]}'))",
    ],
)
def test_ctrl_c_stops_an_endless_call(run_python, call):
    printed = run_python(f"""
        import itertools, os, signal, xsieve
        engine = xsieve.Engine()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            {call}
        except KeyboardInterrupt:
            print(len(engine), engine.match_batch(["<a/>"])[0])
    """)
    assert printed == "0 []\n"


def test_fork_while_other_threads_match_and_change(run_python):
    run_python("""
        import os, signal, threading, xsieve
        engine = xsieve.Engine()
        engine.add(1, "/a")
        messages, stop = [b"<a/>"] * 5000, threading.Event()

        def match():
            while not stop.is_set():
                engine.match_batch(messages)

        def change():
            while not stop.is_set():
                engine.add_many((id, f"/b={id}") for id in range(10, 300))
                for id in range(10, 300):
                    engine.remove(id)

        engine.match_batch(messages)
        threads = [threading.Thread(target=work, daemon=True) for work in (match, change)]
        for thread in threads:
            thread.start()
        for round in range(40):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                engine.add(2, "//a")
                is_right = engine.match("<a/>") == [1, 2]
                if round % 2:
                    is_right &= list(engine.match_batch(messages)) == [[1, 2]] * 5000
                del engine
                os._exit(0 if is_right else 1)
            assert os.waitpid(child, 0)[1] == 0
        stop.set()
        for thread in threads:
            thread.join()
        assert engine.match("<a/>") == [1]
    """)


def test_fork_during_the_first_results(run_python):
    run_python("""
        import os, signal, threading, time, xsieve
        message = "<a><b/></a>" + " " * 40_000
        engine = xsieve.Engine()
        engine.add_many((id * 1000, "/a/c" if id else "/a/b") for id in range(300_000))
        engine.match(message)
        first, children = threading.Thread(target=engine.results, args=[message]), []
        first.start()
        for _ in range(8):
            time.sleep(0.001)
            if (child := os.fork()) == 0:
                signal.alarm(60)
                os._exit(engine.results(message) != {0: ["<b/>"]})
            children.append(child)
        assert [os.waitpid(child, 0)[1] for child in children] == [0] * 8
    """)


@pytest.mark.skipif(sys.platform != "linux", reason="it needs __cxa_atexit")
def test_a_daemon_thread_may_read_a_path_after_python_has_ended(run_python):
    run_python("""
        import ctypes, os, threading, time, xsieve
        reading, writing = os.pipe()
        os.set_inheritable(writing, True)
        threading.Thread(target=next, args=[xsieve.read_messages(f"/dev/fd/{reading}")], daemon=True).start()
        time.sleep(0.1)
        libc = ctypes.CDLL(None)
        libc.strdup.restype = ctypes.c_void_p
        feed = libc.strdup(b"printf x >/dev/fd/%d; sleep 0.1" % writing)
        libc["__cxa_atexit"](libc.system, ctypes.c_void_p(feed), None)
    """)


def test_a_child_frees_the_engine_and_exits(run_python):
    run_python("""
        import os, xsieve
        engine = xsieve.Engine()
        engine.match_batch([b"<a/>"] * 50_000)
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
        del engine
    """)


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_threads_start_on_demand_and_end_with_the_engine(run_python):
    run_python("""
        import os, xsieve
        count_threads = lambda: len(os.listdir("/proc/self/task"))
        engine, messages = xsieve.Engine(), [b"<a/>"] * 50_000
        engine.match_batch(messages, threads=1)
        assert count_threads() == 1
        batch = engine.match_batch(messages)
        del engine
        # A thread that has been joined may be listed for a moment longer.
        while count_threads() > 1:
            os.sched_yield()
    """)


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_shard_workers_start_after_loading_and_end_with_the_engine(run_python, sharded, tmp_path):
    sharded.save(tmp_path / "saved")
    run_python(f"""
        import os, xsieve
        count_threads = lambda: len(os.listdir("/proc/self/task"))
        engine = xsieve.Engine.load({str(tmp_path / "saved")!r})
        assert engine.match("<a><b7/></a>") == [7]
        has_shards = count_threads() >= 3
        del engine
        while count_threads() > 1:
            os.sched_yield()
        # A batch starts a helper exactly when the process may use a second core.
        engine = xsieve.Engine()
        engine.match_batch([b"<a/>"] * 50_000)
        assert has_shards == (count_threads() > 1)
    """)
