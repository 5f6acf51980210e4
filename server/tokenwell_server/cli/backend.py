"""Lets a command run the same way in this process or against a server."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Protocol

import tokenwell
from tokenwell import Catalog, TokenwellError, engines
from tokenwell.specials import Special
from tokenwell.streaming import Errors
from tokenwell_server.cli.output import note
from tokenwell_server.settings import Settings

if TYPE_CHECKING:
    from tokenwell_client import Client

# A command's files can be as large as the server allows, and nothing waits behind it.
_TIMEOUT_SECONDS = 600


class AnyTokenizer(Protocol):
    name: str

    def encode(self, text: str, special: Special) -> list[int]: ...
    def count(self, text: str, special: Special) -> int: ...
    def decode(self, ids: Iterable[int], errors: Errors) -> str: ...
    def decode_bytes(self, ids: Iterable[int]) -> bytes: ...


@contextmanager
def open_tokenizer(
    model: str, server: str | None, catalog: Callable[[], Catalog]
) -> Iterator[AnyTokenizer]:
    if server:
        with connect(server) as client:
            yield _Remote(client, model)
    else:
        note_missing_kernel()
        model = model or os.environ.get("TOKENWELL_DEFAULT_MODEL") or Settings.default_model
        yield tokenwell.load(model, catalog=catalog())


@contextmanager
def connect(server: str) -> Iterator["Client"]:
    import tokenwell_client  # Here, so that in-process commands do not wait for gRPC to load.

    try:
        with tokenwell_client.Client(server, timeout=_TIMEOUT_SECONDS) as client:
            yield client
    except tokenwell_client.TokenwellError as error:
        raise TokenwellError(str(error)) from None


def note_missing_kernel() -> None:
    if engines.select().NAME == "python" and os.environ.get("TOKENWELL_ENGINE") != "python":
        note(f"using the slower Python engine: {engines.NO_KERNEL}")


class _Remote:
    def __init__(self, client: "Client", model: str) -> None:
        self._client = client
        self.name = client.get_model(model).name

    def encode(self, text: str, special: Special) -> list[int]:
        with _blaming_the_text():
            return self._client.encode(text, self.name, special=special)

    def count(self, text: str, special: Special) -> int:
        with _blaming_the_text():
            return self._client.count(text, self.name, special=special)

    def decode(self, ids: Iterable[int], errors: Errors) -> str:
        return self._client.decode(ids, self.name, errors=errors)

    def decode_bytes(self, ids: Iterable[int]) -> bytes:
        return self._client.decode_bytes(ids, self.name)


@contextmanager
def _blaming_the_text() -> Iterator[None]:
    """Raises what the library would for one bad text, so that a command can go on to the next."""
    import tokenwell_client

    try:
        yield
    except (tokenwell_client.InvalidInputError, tokenwell_client.LimitError) as error:
        raise tokenwell.InvalidInputError(str(error)) from None
