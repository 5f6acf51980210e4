"""Runs tasks on this machine's cores."""

import multiprocessing
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from tokenwell import TokenwellError
from tokenwell_server.cli.corpus.files import File
from tokenwell_server.cli.corpus.parts import PART_BYTES
from tokenwell_server.cli.corpus.pools import Pool, Task
from tokenwell_server.processes import machine
from tokenwell_server.settings import MB

T = TypeVar("T")

_TASK_MB = 8

_work: Callable[[Task], Any]


@contextmanager
def processes(
    work: Callable[[Task], T], files: Sequence[File], workers: int, task_mb: float | None
) -> Iterator[Pool[T]]:
    """Open it before any thread starts: on Linux it forks, so that the model is loaded once."""
    task_bytes = round((task_mb or _TASK_MB) * MB)
    workers = workers or machine.usable_cores()
    if None not in (sizes := [file.size for file in files]):
        workers = min(
            workers, 1 + (sum(filter(None, sizes)) + PART_BYTES * len(sizes)) // task_bytes
        )
    if workers == 1:
        yield Pool(lambda task: lambda: work(task), lambda: 1, task_bytes, sys.maxsize)
        return
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    executor = ProcessPoolExecutor(workers, context, _begin, (work,))
    try:
        executor.submit(int).result()  # The first task starts them all.
        yield Pool(
            lambda task: executor.submit(_run, task).result,
            lambda: 3 * workers,
            task_bytes,
            least_whole=4 * workers,
        )
    except BrokenExecutor:
        raise TokenwellError(
            "a worker process was killed, perhaps for lack of memory. Run it again to go on, with "
            "fewer --workers and no --force."
        ) from None
    finally:
        for child in multiprocessing.active_children():
            child.kill()  # One that is in a long task would hold up an error or a Ctrl-C.
        executor.shutdown(cancel_futures=True)


def _begin(work: Callable[[Task], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    machine.die_with_parent()


def _run(task: Task) -> Any:
    return _work(task)
