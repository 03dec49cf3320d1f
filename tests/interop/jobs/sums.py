"""A PySpark job with a shuffle, which prints the sums of 0..99,999 by their last digit.

With `kill`, an executor is killed once the map side has run. With `grow`, the job goes on only when
there are two executors, and ends only when the idle ones have been given back.
"""
import os
import signal
import sys
import time
from operator import add

from pyspark import SparkContext

mode = sys.argv[1] if len(sys.argv) > 1 else ""
folder = sys.argv[2] if len(sys.argv) > 2 else ""
context = SparkContext(appName="sums")


def container(_):
    return os.environ["CONTAINER_ID"]


def kill_executor_once(_):
    try:
        os.close(os.open(folder + "/killed", os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        return
    pid = os.getpid()
    while open(f"/proc/{pid}/cmdline").read().split("\0")[0].endswith("python"):
        pid = int(open(f"/proc/{pid}/stat").read().rpartition(")")[2].split()[1])
    os.kill(pid, signal.SIGKILL)
    time.sleep(600)


def meet_another_executor(_):
    open(f"{folder}/met-{container(_)}", "w").close()
    while sum(name.startswith("met-") for name in os.listdir(folder)) < 2:
        time.sleep(0.1)


def executors():
    # The driver is counted too.
    return len(context._jsc.sc().statusTracker().getExecutorInfos()) - 1


if mode == "grow":
    context.parallelize(range(2), 2).foreach(meet_another_executor)

sums = context.parallelize(range(100_000), 4).map(lambda n: (n % 10, n)).reduceByKey(add, 3)
if mode == "kill":
    sums.count()
    context.parallelize([0], 1).foreach(kill_executor_once)
print("sums", [total for _, total in sorted(sums.collect())])

while mode == "grow" and executors() > 0:
    time.sleep(0.2)
context.stop()
