"""One open stream. Its items go out on a thread of gRPC's while its responses come back."""

import threading
from collections.abc import Iterable, Iterator
from typing import Any, Self

import grpc
from google.protobuf.message import Message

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
        self._own_error: Exception | None = None
        self._opened = threading.Event()
        self._call = getattr(stub, stream.method)(self._requests(items), timeout=stream.timeout)
        self._opened.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._call.cancel()

    def responses(self) -> Iterator[Message]:
        answered = 0
        try:
            for response in self._call:
                yield response
                answered += 1
        except grpc.RpcError as failure:
            if self._own_error:
                raise self._own_error from None
            error = typed(failure, self._address)
            # Each item is a batch of one, so the one at fault is the first with no answer. In
            # Train, the server counts the documents itself.
            error.shift(0 if self._stream.method == "Train" else answered)
            raise error from None

    def _requests(self, items: Iterable[Any]) -> Iterator[Message]:
        try:
            yield from self._stream.opening
            for index, item in enumerate(items):
                yield from self._stream.send(item, index)
            yield from self._stream.closing
        except Exception as error:
            self._own_error = error
            self._opened.wait()
            self._call.cancel()  # Merely stopping would pass for the end of the items.
