"""One admitted call, from its start to its status: what it holds, and whether it is wanted."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import grpc

from tokenwell import checkpoints
from tokenwell_server.admission.large import Share
from tokenwell_server.admission.slots import Release
from tokenwell_server.errors import OverloadedError
from tokenwell_server.rpc.context import Context
from tokenwell_server.rpc.record import Record

T = TypeVar("T")

# Of a thread's own processor time. A call that needs more than the first is large.
_SECONDS_BEFORE_TURNS = 0.005
_SECONDS_A_TURN = 0.01


class _UnwantedError(Exception):
    """Ends work whose result nobody would receive."""


class Call:
    _context: Context
    _pause_at = math.inf

    def __init__(self, record: Record, free_slot: Release, share: Share, is_stream: bool) -> None:
        self.record = record
        self.tally = record.tally
        self.hold = share.hold
        """Counts more bytes against the worker's bound, or raises if there is no room."""
        self.latest_model = ""
        """In a stream, the model of the request before."""
        self.fingerprints: dict[str, str] = {}
        """Of the models that it has used, by name."""
        self._free_slot = free_slot
        self._share = share
        self._is_stream = is_stream

    def require_wanted(self) -> None:
        """Raises once the caller has left or the deadline has passed."""
        if not self._context.is_active():
            raise _UnwantedError

    def when_over(self, action: Callable[[], object]) -> None:
        """Runs it, on any thread, once the status is sent or the caller has left."""
        if not self._context.add_callback(action):
            action()

    def checkpoint(self) -> None:
        """Lets other calls run, if this one has had its turn."""
        if time.thread_time() >= self._pause_at:
            self._take_turn()

    def paced(self, items: Iterable[T]) -> Iterator[T]:
        """For work that is done an item at a time. The library has its own checkpoints."""
        for item in items:
            self.checkpoint()
            yield item

    def begin_request(self, size: int) -> None:
        self._pause_at = math.inf
        self.hold(size)

    def begin_work(self) -> None:
        """Waits for the processor. Whatever else a request may wait for comes before this."""
        self._share.begin_work(self._context.is_active)
        self.require_wanted()
        self._pause_at = time.thread_time() + _SECONDS_BEFORE_TURNS

    def end_work(self) -> None:
        """Gives up the processor, ahead of a wait."""
        self._pause_at = math.inf
        self._share.end_turn()

    def end_request(self, response_size: int) -> None:
        self._share.end_work(response_size)

    def rest(self) -> None:
        """A stream holds nothing while it waits for its next request."""
        self._share.release()

    @contextmanager
    def running(self, context: Context) -> Iterator[None]:
        """Records the block, and turns any error from it into the call's status."""
        self._context = context
        self.record.add_in_flight(1)
        checkpoints.listener.set(self.checkpoint)
        try:
            yield
            self.require_wanted()
        except (grpc.RpcError, GeneratorExit):  # The two ways that a stream loses its caller.
            self.record.ended(self._why_unwanted(), context)
            raise
        except Exception as error:
            # A refused upload has had its status already, from the thread that refused it.
            if context.is_active() or isinstance(error, OverloadedError):
                context.abort_with_status(self.record.failed(error, context))
            self.record.ended(code := self._why_unwanted(), context)
            context.abort(code, "the caller has left.")
        else:
            self.record.ended(grpc.StatusCode.OK, context)
        finally:
            checkpoints.listener.set(None)
            self._share.end_turn()
            if self._is_stream:  # Now, so that its caller can open the next one at once.
                self._release()
            else:  # The response is in memory until it is sent.
                self.when_over(self._release)
            self.record.add_in_flight(-1)

    def _release(self) -> None:
        self._share.release()
        self._free_slot()

    def _take_turn(self) -> None:
        self._share.take_turn(self._context.is_active)
        self.require_wanted()
        self._pause_at = time.thread_time() + _SECONDS_A_TURN

    def _why_unwanted(self) -> grpc.StatusCode:
        # The caller's clock started first, so it hangs up a moment before the deadline here.
        late = self._context.time_remaining() < 0.05
        return grpc.StatusCode.DEADLINE_EXCEEDED if late else grpc.StatusCode.CANCELLED
