"""The asyncio client."""

import asyncio
from collections.abc import (
    AsyncGenerator,
    AsyncIterator,
    Callable,
    Coroutine,
    Mapping,
)
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

import grpc

from tokenwell_client import _chats, _cutting, _plans, _streams, _training
from tokenwell_client._batches import Plan
from tokenwell_client._channel import DEFAULT_ADDRESS, DEFAULT_TIMEOUT, channel_options
from tokenwell_client._errors import TokenwellError, typed
from tokenwell_client._exchange import Exchange
from tokenwell_client._methods import as_method
from tokenwell_client._relay import relayed
from tokenwell_client._streams import Stream
from tokenwell_client._sync import Client
from tokenwell_client.v1.tokenizer_pb2_grpc import TokenizerServiceStub

if TYPE_CHECKING:
    from tokenwell_client.v1.tokenizer_pb2_grpc import TokenizerServiceAsyncStub

P = ParamSpec("P")
T = TypeVar("T")


def _unary(
    make: Callable[P, Plan[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(make(*args, **kwargs))

    return as_method(method, make)


def _streaming(
    make: Callable[P, Stream[T]],
) -> Callable[Concatenate["AsyncClient", P], AsyncIterator[T]]:
    def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> AsyncIterator[T]:
        return self._exchange(make(*args, **kwargs))

    return as_method(method, make)


def _to_result(
    make: Callable[P, Stream[T | None]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        async with aclosing(self._exchange(make(*args, **kwargs))) as events:
            [result] = [event async for event in events if event]
        return result

    return as_method(method, make)


class AsyncClient:
    """`Client` for asyncio, with the same arguments and methods.

    It belongs to the event loop in which it is first used.
    """

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        timeout: float | None = DEFAULT_TIMEOUT,
        credentials: grpc.ChannelCredentials | None = None,
        options: Mapping[str, str | int] | None = None,
    ) -> None:
        self.address = address
        self.timeout = timeout
        self._credentials = credentials
        self._options = channel_options(options)
        self._blocking = Client(address, credentials=credentials, options=options)

    encode = _unary(_plans.encode)
    encode_batch = _unary(_plans.encode_batch)
    tokenize = _unary(_plans.tokenize)
    count = _unary(_plans.count)
    count_batch = _unary(_plans.count_batch)
    decode = _unary(_plans.decode)
    decode_batch = _unary(_plans.decode_batch)
    decode_bytes = _unary(_plans.decode_bytes)
    truncate = _unary(_cutting.truncate)
    truncate_batch = _unary(_cutting.truncate_batch)
    chunk = _unary(_cutting.chunk)
    chunk_batch = _unary(_cutting.chunk_batch)
    count_chat = _unary(_chats.count_chat)
    count_chat_batch = _unary(_chats.count_chat_batch)
    fit_chat = _unary(_chats.fit_chat)
    fit_chat_batch = _unary(_chats.fit_chat_batch)
    list_models = _unary(_plans.list_models)
    get_model = _unary(_plans.get_model)
    get_server_info = _unary(_plans.get_server_info)
    encode_stream = _streaming(_streams.encode_stream)
    count_stream = _streaming(_streams.count_stream)
    decode_stream = _streaming(_streams.decode_stream)
    train = _to_result(_training.train)

    @cached_property
    def stub(self) -> "TokenizerServiceAsyncStub":
        """The generated stub, for whatever the methods do not cover."""
        return TokenizerServiceStub(self._channel)

    async def close(self) -> None:
        self._blocking.close()
        await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @cached_property
    def _channel(self) -> grpc.aio.Channel:
        """Made late, because a channel binds to the event loop of the moment."""
        if self._credentials:
            return grpc.aio.secure_channel(self.address, self._credentials, self._options)
        return grpc.aio.insecure_channel(self.address, self._options)

    async def _run(self, plan: Plan[T]) -> T:
        try:
            call = next(plan)
            while True:
                rpc = getattr(self.stub, call.method)
                try:
                    response = await rpc(call.request, timeout=call.timeout(self.timeout))
                except grpc.RpcError as failure:
                    call = plan.throw(typed(failure, self.address))
                except asyncio.CancelledError:
                    if (task := asyncio.current_task()) and task.cancelling():
                        raise
                    raise TokenwellError("the client was closed during the call.") from None
                else:
                    call = plan.send(response)
        except StopIteration as end:
            result: T = end.value
            return result

    async def _exchange(self, stream: Stream[T]) -> AsyncGenerator[T, None]:
        """Streams go over a blocking channel, each read by a thread.

        When a server refuses a stream that is still being sent, grpc.aio replaces the status
        with INTERNAL: https://github.com/grpc/grpc/issues/36066.
        """
        loop, reader = asyncio.get_running_loop(), ThreadPoolExecutor(1, "tokenwell-stream")
        try:
            with (
                relayed(stream.items) as items,
                Exchange(self._blocking.stub, self.address, stream, items) as exchange,
            ):
                read = partial(next, exchange.responses(), None)
                while (response := await loop.run_in_executor(reader, read)) is not None:
                    yield stream.receive(response)
        finally:
            reader.shutdown(wait=False)
