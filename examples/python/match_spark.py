"""Matches the messages of a Parquet table on Spark, and writes each row with the labels that it matches.

It needs PySpark, PyArrow and Java, and xsieve on every worker:

    spark-submit examples/python/match_spark.py examples/subscriptions.txt messages.parquet body matches.parquet
"""

import argparse
from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql.types import ArrayType, LongType, StringType, StructField, StructType

import xsieve

# Spark has no unsigned integers.
ANSWERS = {
    "ids": (pa.list_(pa.int64()), ArrayType(LongType())),
    "names": (pa.list_(pa.string()), ArrayType(StringType())),
    "undecided": (pa.list_(pa.int64()), ArrayType(LongType())),
    "error": (pa.string(), StringType()),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in "subscriptions", "input", "column", "output":
        parser.add_argument(name)
    arguments = parser.parse_args()

    engine = xsieve.Engine()
    engine.add_file(arguments.subscriptions)

    # The engine travels with this function. A worker unpickles it for each task, and builds its index only once.
    def match(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            # Spark already runs a task on each core.
            answers = pa.table(engine.match_table(batch, arguments.column, threads=1))
            for name, (kind, _) in ANSWERS.items():
                batch = batch.append_column(name, answers[name].combine_chunks().cast(kind))
            yield batch

    spark = SparkSession.builder.appName("xsieve").getOrCreate()
    table = spark.read.parquet(arguments.input)
    schema = StructType([*table.schema, *(StructField(name, kind) for name, (_, kind) in ANSWERS.items())])
    table.mapInArrow(match, schema).write.parquet(arguments.output)
    spark.stop()


if __name__ == "__main__":
    main()
