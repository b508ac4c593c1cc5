"""Timing one job in a process of its own, so that its peak memory is its own too."""

import multiprocessing
import resource
import signal
import sys
import time
from collections.abc import Callable, Iterable
from functools import cache
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from benchmarks.data import Data, write_rows

# Takes the data and further arguments, loads what it needs, and returns the work to be timed.
Contender = Callable[..., Callable[[], Any] | None]


class Result(NamedTuple):
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{shown(self.seconds)} ({self.gigabytes:.1f})"


def shown(seconds: float) -> str:
    return f"{seconds:.{4 if seconds < 0.01 else 3 if seconds < 0.1 else 2}f}"


def _time(limit: float, contender: Contender, data: Data, *arguments: Any) -> Result | None:
    work = contender(data, *arguments)
    if work is None:
        return None
    times: list[float] = []
    signal.setitimer(signal.ITIMER_REAL, limit)  # ends the process, even inside native code
    # A first run also pays for memory that the process has never touched.
    while len(times) < 50 and sum(times) < (5 if len(times) == 1 else 1.5):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
        signal.setitimer(signal.ITIMER_REAL, 0)
    peak = max(
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    return Result(min(times), peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024))


def _send(pipe: Connection, function: Callable[..., Any], *arguments: Any) -> None:
    pipe.send(function(*arguments))


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Its small result, or an error that tells its timer, the system's memory and a crash apart."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_send, args=(sender, function, *arguments))
    process.start()
    process.join()
    if process.exitcode == -signal.SIGALRM:
        raise TimeoutError(f"{function.__name__}{arguments} ran out of time")
    if process.exitcode == -signal.SIGKILL:
        raise MemoryError(f"{function.__name__}{arguments} ran out of memory")
    if process.exitcode:
        raise RuntimeError(f"{function.__name__}{arguments} crashed with {process.exitcode}")
    return receiver.recv()


@cache
def prepare(rows: int) -> None:
    in_new_process(write_rows, rows)


@cache
def measure(contender: Contender, data: Data, *arguments: Any, limit: float = 90) -> Any:
    """The best of several runs, the first within `limit` seconds. None if it is not its job."""
    prepare(data.rows)
    return in_new_process(_time, limit, contender, data, *arguments)


def print_table(title: str, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
