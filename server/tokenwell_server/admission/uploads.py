"""Bounds the unary requests that are still arriving.

gRPC gives a request's size only once it holds all of it, so what arrives cannot be weighed first.
Instead a thread watches the reads that take a while, and ends the newest if they use up the
worker's memory or its threads.
"""

import threading
import time
from collections.abc import Callable, Iterator

import grpc

from tokenwell import InvalidInputError
from tokenwell_server.errors import OverloadedError
from tokenwell_server.rpc.context import Context

MAX_STALLED = 40

_SECONDS_A_ROUND = 0.05
_ROUNDS_TO_STALL = 20
_ALWAYS_SPARED = 2
_REFUSAL = "the server is busy receiving other requests. Try again shortly."


class Uploads:
    def __init__(self, max_stalled: int, max_growth: int, memory: Callable[[], int]) -> None:
        self._max_stalled = max_stalled
        self._max_growth = max_growth
        self._memory = memory
        self._round = 0  # Not the clock, by which a pause of the whole process would stall all.
        self._reading: dict[Context, int] = {}  # Oldest first.
        threading.Thread(target=self._watch, name="tokenwell-uploads", daemon=True).start()

    def read(self, requests: Iterator[bytes], context: Context) -> bytes:
        self._reading[context] = self._round
        try:
            request = next(requests, None)
        finally:
            if self._reading.pop(context, None) is None:
                raise OverloadedError(_REFUSAL, "uploads")
        if request is None:
            raise InvalidInputError("the call has no request. Send one.")
        return request

    def _watch(self) -> None:
        memory_at_rest, busy_round = self._memory(), 0
        while True:
            time.sleep(_SECONDS_A_ROUND)
            self._round += 1
            if len(slow := self._older_than(1)) > _ALWAYS_SPARED:
                busy_round = self._round
                if self._memory() - memory_at_rest > self._max_growth:
                    self._refuse(slow[_ALWAYS_SPARED:])
            elif self._round - busy_round > _ROUNDS_TO_STALL:
                memory_at_rest = self._memory()
            self._refuse(self._older_than(_ROUNDS_TO_STALL)[self._max_stalled :])

    def _older_than(self, rounds: int) -> list[Context]:
        return [
            call for call, since in self._reading.copy().items() if self._round - since > rounds
        ]

    def _refuse(self, calls: list[Context]) -> None:
        for context in calls:
            if self._reading.pop(context, None) is None:
                continue
            # The handler's thread is blocked in the read, and gRPC's `cancel` takes no status.
            try:
                call = context._rpc_event.call  # type: ignore[attr-defined]
                call.cancel(grpc.StatusCode.RESOURCE_EXHAUSTED.value[0], _REFUSAL.encode())
            except (AttributeError, TypeError):
                context.cancel()
