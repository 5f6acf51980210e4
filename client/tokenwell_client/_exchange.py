"""One open stream. Its items go out on a thread of gRPC's while its responses come back."""

import threading
from collections.abc import Iterable, Iterator
from typing import Any, Self

import grpc
from google.protobuf.message import Message

from tokenwell_client._batches import for_grpc
from tokenwell_client._errors import typed
from tokenwell_client._streams import Stream
from tokenwell_client.v1.tokenizer_pb2_grpc import TokenizerServiceStub


class Exchange:
    """Leaving the `with` block cancels what is left of the call, from any thread."""

    def __init__(
        self, stub: TokenizerServiceStub, address: str, stream: Stream[Any], items: Iterable[Any]
    ) -> None:
        self._address = address
        self._stream = stream
        self._own_error: BaseException | None = None
        self._sent = 0
        self._opened = threading.Event()
        rpc = getattr(stub, stream.method)
        self._call = rpc(self._requests(items), timeout=for_grpc(stream.timeout))
        self._opened.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._call.cancel()

    def responses(self) -> Iterator[Message]:
        """If the caller's items raise, those before are answered, and then this raises too."""
        answered = 0
        try:
            for response in self._call:
                if self._own_error and answered == self._sent:
                    break  # What a DecodeStream adds at its end belongs to a finished stream.
                yield response
                answered += 1
        except grpc.RpcError as failure:
            raise self._explain(failure, answered) from None
        if self._own_error:
            raise self._own_error

    def _explain(self, failure: grpc.RpcError, answered: int) -> BaseException:
        error = typed(failure, self._address, self._stream.method)
        if self._stream.all_or_nothing:
            return self._own_error or error
        if self._own_error and answered == self._sent:
            return self._own_error
        # Each item is a batch of one, so the one at fault is the first with no answer.
        error.shift(min(answered, self._sent - 1))
        return error

    def _requests(self, items: Iterable[Any]) -> Iterator[Message]:
        try:
            yield from self._stream.opening
            for index, item in enumerate(items):
                for request in self._stream.send(item, index):
                    self._sent += 1
                    yield request
            yield from self._stream.closing()
        except GeneratorExit:
            raise
        except BaseException as error:
            self._own_error = error
            if self._stream.all_or_nothing:
                self._opened.wait()
                self._call.cancel()  # Merely stopping would pass for the end of the items.
