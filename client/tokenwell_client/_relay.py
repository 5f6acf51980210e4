"""Lets a thread read an asynchronous iterable."""

import asyncio
from collections.abc import AsyncIterable, Iterable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import TypeVar

from tokenwell_client._streams import Source

T = TypeVar("T")

_READ_AHEAD = 8


@contextmanager
def relayed(source: Source[T]) -> Iterator[Iterable[T]]:
    """The source runs in a task of the event loop, until the block ends."""
    if not isinstance(source, AsyncIterable):
        yield source
        return

    loop, room = asyncio.get_running_loop(), asyncio.Semaphore(_READ_AHEAD)
    waiting: SimpleQueue[list[T]] = SimpleQueue()  # One item in each, and none marks the end.

    async def fill() -> None:
        async for item in source:
            await room.acquire()
            waiting.put([item])

    def drain() -> Iterator[T]:
        while items := waiting.get():
            loop.call_soon_threadsafe(room.release)
            yield from items
        if task.cancelled():
            raise RuntimeError("the items were cancelled before their end")
        task.result()

    task = loop.create_task(fill())
    task.add_done_callback(lambda _: waiting.put([]))
    try:
        yield drain()
    finally:
        task.cancel()
