"""Runs a Spark job, and stays until the file `done` is in the folder that its argument names."""

import pathlib
import sys
import time

from pyspark import SparkContext

folder = pathlib.Path(sys.argv[1])
context = SparkContext(appName="browsed")
context.parallelize(range(100), 4).map(lambda n: (n % 3, n)).groupByKey().count()
(folder / "ready").write_text(context.applicationId + "\n")
while not (folder / "done").exists():
    time.sleep(0.2)
context.stop()
