"""Keeps workers busy, wherever they are, and gives their results in order."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from tokenwell_server.cli.corpus.files import File
from tokenwell_server.cli.corpus.parts import START, Part, Position, tasks
from tokenwell_server.cli.corpus.reader import Reader
from tokenwell_server.cli.inputs import Advance

T = TypeVar("T")

Task: TypeAlias = list[Part]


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
