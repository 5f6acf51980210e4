"""How long small Counts take while the same server trains, or works through a bulk job."""

import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from multiprocessing.synchronize import Event
from typing import NoReturn, TypeAlias

from benchmarks.measuring import ROUNDS, row, table, times
from benchmarks.servers import fresh_server
from tokenwell_client import Client

CALLS_A_ROUND = 1500
SECONDS_APART = 0.002

Job: TypeAlias = Callable[[Client, list[str]], object]


def train(client: Client, texts: list[str]) -> None:
    name = f"bench-{time.monotonic_ns()}"
    client.train(name, texts, 32_768)
    client.delete_model(name)


def count_in_bulk(client: Client, texts: list[str]) -> None:
    client.count_batch(texts)


def encode_in_bulk(client: Client, texts: list[str]) -> None:
    client.encode_batch(texts)


LOADS: dict[str, Sequence[Job]] = {
    "nothing": [],
    "a Train": [train],
    "a bulk Count": [count_in_bulk],
    "a bulk Encode": [encode_in_bulk],
    "a Train and a bulk Count": [train, count_in_bulk],
}


def run(model: str, corpora: dict[str, list[str]]) -> None:
    texts = [text for documents in corpora.values() for text in documents]
    small = [text[:200] for text in texts[:CALLS_A_ROUND]]
    table(
        "Microseconds for a Count of 200 characters, on the worker that has the other load",
        *("during", "median", "p99", "p99 / idle"),
    )
    taken: dict[str, list[float]] = {load: [] for load in LOADS}
    with fresh_server(model) as client:
        for _ in range(ROUNDS):
            for load, jobs in LOADS.items():
                with ExitStack() as running:
                    for job in jobs:
                        running.enter_context(_repeating(job, client.address, texts))
                    taken[load] += (_seconds_for(client, text) for text in small)
    p99 = {load: statistics.quantiles(seconds, n=100)[98] for load, seconds in taken.items()}
    for load, seconds in taken.items():
        cells = (f"{value * 1e6:,.0f}" for value in (statistics.median(seconds), p99[load]))
        row(load, *cells, times(p99[load] / p99["nothing"]))


def _seconds_for(client: Client, text: str) -> float:
    time.sleep(SECONDS_APART)
    start = time.perf_counter()
    client.count(text)
    return time.perf_counter() - start


@contextmanager
def _repeating(job: Job, address: str, texts: list[str]) -> Iterator[None]:
    """In a process of its own, so that it does not hold the GIL of the one that measures."""
    processes = multiprocessing.get_context("spawn")
    begun = processes.Event()
    process = processes.Process(target=_repeat, args=(job, address, texts, begun))
    process.start()
    try:
        begun.wait(60)
        yield
        if not process.is_alive():
            raise ChildProcessError(f"{job.__name__} failed")
    finally:
        process.kill()
        process.join()


def _repeat(job: Job, address: str, texts: list[str], begun: Event) -> NoReturn:
    # It stands for a caller on another machine, which would take none of this one's time.
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    with Client(address) as client:
        begun.set()
        while True:
            job(client, texts)
