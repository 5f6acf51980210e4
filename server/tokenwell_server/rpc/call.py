"""One call, from its start to its status: what it used, and how it ended."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import grpc

from tokenwell_server.metrics import UNKNOWN_MODEL, Metrics
from tokenwell_server.rpc.status import status_of

T = TypeVar("T")


class _UnwantedError(Exception):
    """Ends work whose result nobody would receive."""


class Call:
    def __init__(self, method: str, context: grpc.ServicerContext, metrics: Metrics) -> None:
        self.model_label = UNKNOWN_MODEL
        self.latest_model = ""
        """In a stream, the model of the request before."""
        self._method = method
        self._context = context
        self._metrics = metrics

    @property
    def is_wanted(self) -> bool:
        """False once the caller has left or the deadline has passed."""
        return self._context.is_active()

    def while_wanted(self, items: Iterable[T]) -> Iterator[T]:
        """For work that is done an item at a time, so that it stops when its caller leaves."""
        for item in items:
            if not self.is_wanted:
                raise _UnwantedError
            yield item

    def tally(self, text_bytes: int, tokens: int) -> None:
        self._metrics.bytes.labels(self._method, self.model_label).inc(text_bytes)
        self._metrics.tokens.labels(self._method, self.model_label).inc(tokens)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Measures the block, and turns any error from it into the call's status."""
        in_flight = self._metrics.in_flight.labels(self._method)
        in_flight.inc()
        start, code = time.perf_counter(), grpc.StatusCode.OK
        try:
            yield
        except (grpc.RpcError, GeneratorExit):  # The two ways that a stream loses its caller.
            code = self._why_unwanted()
            raise
        except _UnwantedError:
            self._context.abort(self._why_unwanted(), "the caller has left.")
        except Exception as error:
            status = status_of(error)
            code = status.code
            self._context.abort_with_status(status)
        finally:
            if not self.is_wanted:
                code = self._why_unwanted()
            labels = self._method, self.model_label
            self._metrics.duration.labels(*labels).observe(time.perf_counter() - start)
            self._metrics.calls.labels(*labels, code.name).inc()
            in_flight.dec()

    def _why_unwanted(self) -> grpc.StatusCode:
        # The caller's clock started first, so it hangs up a moment before the deadline here.
        late = self._context.time_remaining() < 0.05
        return grpc.StatusCode.DEADLINE_EXCEEDED if late else grpc.StatusCode.CANCELLED
