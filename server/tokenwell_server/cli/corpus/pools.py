"""Runs tasks on many cores, and gives their results in order."""

import multiprocessing
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from tokenwell import TokenwellError
from tokenwell_server.cli.corpus.files import File
from tokenwell_server.cli.corpus.parts import PART_BYTES, START, Part, Position, tasks
from tokenwell_server.cli.corpus.reader import Reader
from tokenwell_server.cli.inputs import Advance
from tokenwell_server.processes import machine

T = TypeVar("T")

Task: TypeAlias = list[Part]

_TASK_BYTES = 8_000_000

_work: Callable[[Task], Any]


class Pool(NamedTuple, Generic[T]):
    submit: Callable[[Task], Callable[[], T]]
    """Starts a task, and gives a function that waits for its result."""
    room: Callable[[], int]
    """How many may be started and not yet taken. That is what bounds the memory."""
    task_bytes: int
    least_whole: int
    """As in `parts.tasks`."""

    def results(
        self, files: Sequence[File], reader: Reader, advance: Advance, start: Position = START
    ) -> Iterator[tuple[Task, T]]:
        started: deque[tuple[Task, Callable[[], T]]] = deque()

        def until_fewer_than(most: int) -> Iterator[tuple[Task, T]]:
            while len(started) >= most:
                task, wait = started.popleft()
                yield task, wait()
                advance(sum(part.size for part in task))

        advance(sum(file.size or 0 for file in files[: start.file]) + start.offset)
        for task in tasks(files, reader, self.task_bytes, self.least_whole, start):
            started.append((task, self.submit(task)))
            yield from until_fewer_than(self.room())
        yield from until_fewer_than(1)


@contextmanager
def processes(
    work: Callable[[Task], T], files: Sequence[File], workers: int, task_mb: float | None
) -> Iterator[Pool[T]]:
    """Open it before any thread starts: on Linux it forks, so that the model is loaded once."""
    task_bytes = round(task_mb * 1e6) if task_mb else _TASK_BYTES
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
