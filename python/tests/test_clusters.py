"""The examples for Spark and Dask, in local mode."""

import os
import shutil
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

# Each process that builds an index leaves a line with its id.
SPY = """
import os, sys

def watch(event, arguments):
    if event == "pickle.find_class" and arguments[0] == "xsieve":
        import xsieve._unpickling as unpickling
        if not hasattr(unpickling, "Real"):
            unpickling.Real = unpickling.Engine
            def build(saved):
                with open(os.environ["BUILDS"], "a") as file:
                    print(os.getpid(), file=file)
                return unpickling.Real._build(saved)
            unpickling.Engine = type("Spy", (), {"_build": build})

sys.addaudithook(watch)
"""
SPARK = "--master local[2] -c spark.ui.enabled=false -c spark.sql.files.maxPartitionBytes=1m pyspark-shell"


@pytest.mark.parametrize("name", ["spark", "dask"])
def test_parquet_goes_in_and_out_and_each_worker_builds_the_index_once(name, pytestconfig, tmp_path):
    if name == "spark" and not shutil.which("java") and not os.environ.get("XSIEVE_TEST_ALL"):
        pytest.skip("Spark needs Java")
    (tmp_path / "in").mkdir()
    for part in range(8):
        bodies = ['{"total": 250}', '{"total": 1}', "<a>", None]
        pq.write_table(pa.table({"n": range(4 * part, 4 * part + 4), "body": bodies}), tmp_path / f"in/{part}.parquet")
    (tmp_path / "sitecustomize.py").write_text(SPY)
    examples = pytestconfig.rootpath / "examples"
    environment = os.environ | {
        "BUILDS": str(tmp_path / "builds"),
        "PYTHONPATH": str(tmp_path),
        "PYSPARK_PYTHON": sys.executable,
        "PYSPARK_SUBMIT_ARGS": SPARK,
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    command = [
        sys.executable,
        examples / f"python/match_{name}.py",
        examples / "subscriptions.txt",
        "in",
        "body",
        "out",
    ]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=240)

    rows = pq.read_table(tmp_path / "out").sort_by("n").to_pylist()
    assert [row["names"] for row in rows] == [["big-order"], [], None, None] * 8
    assert [row["error"] for row in rows[2:4]] == ["1:4: the message ends before <a> is closed", "the message is null"]
    builders = (tmp_path / "builds").read_text().split()
    assert len(builders) == len(set(builders)) and (len(builders) < 8 or name == "dask")
