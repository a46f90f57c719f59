"""Matches the messages of a Parquet table on Dask, and writes each row with the labels that it matches.

It needs dask[dataframe,distributed], and xsieve on every worker. Without --scheduler it runs on this machine:

    python examples/python/match_dask.py examples/subscriptions.txt messages.parquet body matches.parquet
"""

import argparse

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from distributed import Client

import xsieve


def match(frame: pd.DataFrame, engine: xsieve.Engine, column: str) -> pd.DataFrame:
    # Dask already runs a task on each core.
    answers = pa.table(engine.match_table(frame, column, threads=1)).to_pandas(types_mapper=pd.ArrowDtype)
    return pd.concat([frame, answers.set_axis(frame.index)], axis="columns")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in "subscriptions", "input", "column", "output":
        parser.add_argument(name)
    parser.add_argument("--scheduler", help="the address of a cluster's scheduler")
    arguments = parser.parse_args()

    engine = xsieve.Engine()
    engine.add_file(arguments.subscriptions)

    with Client(arguments.scheduler) if arguments.scheduler else Client(dashboard_address="127.0.0.1:0") as client:
        table = dd.read_parquet(arguments.input)
        # The engine is sent to each worker once. Its threads share the index.
        shared = client.scatter(engine, broadcast=True, hash=False)
        columns = match(dd.utils.make_meta(table), xsieve.Engine(), arguments.column)
        table.map_partitions(match, shared, arguments.column, meta=columns).to_parquet(arguments.output)


if __name__ == "__main__":
    main()
