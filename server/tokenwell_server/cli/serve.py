"""`tokenwell serve`."""

import logging
import os
import shlex
import shutil
import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import tokenwell
from tokenwell import Catalog, DamagedModelError, ModelUnavailableError, engines
from tokenwell_server import ports
from tokenwell_server.cli import options
from tokenwell_server.cli.output import note
from tokenwell_server.settings import MB, Limits, Settings

if TYPE_CHECKING:
    from tokenwell_server.server import Server


def _setting(name: str, help: str, **checks: Any) -> Any:
    """A flag, and the TOKENWELL_* variable of the same name."""
    variable = f"TOKENWELL_{name.upper().replace('-', '_')}"
    return Option(f"--{name}", envvar=variable, help=help, **checks)


def serve(
    host: Annotated[str, _setting("host", "The address to listen on.")] = Settings.host,
    port: Annotated[
        int, _setting("port", "For gRPC. 0 picks a free one.", min=0, max=65535)
    ] = Settings.port,
    http_port: Annotated[
        int, _setting("http-port", "For /metrics and /healthz.", min=0, max=65535)
    ] = Settings.http_port,
    models: options.Models = None,
    store: options.Store = None,
    cache_dir: options.CacheDir = None,
    offline: options.Offline = False,
    default_model: Annotated[
        str, _setting("default-model", "For requests that name none. Loaded at start.")
    ] = Settings.default_model,
    engine: Annotated[str, _setting("engine", "auto, native or python.")] = "auto",
    cache_mb: Annotated[
        float, _setting("cache-mb", "Each model's piece cache. 0 turns it off.", min=0, max=16_000)
    ] = Settings.cache_bytes / MB,
    # A protobuf message holds under 2 GB, and a reply can be three times the size that is limited.
    max_request_mb: Annotated[
        int, _setting("max-request-mb", "The size of one request.", min=1, max=512)
    ] = Limits.max_request_bytes // MB,
    max_decoded_mb: Annotated[
        int, _setting("max-decoded-mb", "The text from one Decode or Chunk.", min=1, max=512)
    ] = Limits.max_decoded_bytes // MB,
    max_corpus_mb: Annotated[
        int, _setting("max-corpus-mb", "The corpus of one Train.", min=1, max=1_000_000)
    ] = Limits.max_corpus_bytes // MB,
    max_streams: Annotated[
        int, _setting("max-streams", "Streams open at once.", min=1, max=10_000)
    ] = Limits.max_streams,
) -> None:
    """Serve the tokenizers over gRPC."""
    from tokenwell_server.server import Server  # Here, so that other commands do not load gRPC.

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    limits = Limits(
        max_request_bytes=max_request_mb * MB,
        max_decoded_bytes=max_decoded_mb * MB,
        max_corpus_bytes=max_corpus_mb * MB,
        max_streams=max_streams,
    )
    catalog = Catalog(models, store, cache_dir, offline)
    catalog.resolve(default_model)
    cache_bytes = round(cache_mb * MB)
    server = Server(
        Settings(host, port, http_port, default_model, engine, cache_bytes, catalog, limits)
    )
    if server.models.engine == "python" and engine != "python":
        note(f"serving on the slower Python engine: {engines.NO_KERNEL}")
    model = _load_default_model(server)

    stop = threading.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: stop.set())
    server.start()
    print(_banner(server, host, model), flush=True)
    # The signal may reach another thread, and only this one runs its handler, so it keeps waking.
    while not stop.wait(0.2):
        pass
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_DFL)  # A second signal does not wait for calls to end.
    server.stop()
    os._exit(0)  # A normal exit would wait for handlers whose callers are gone.


def _load_default_model(server: "Server") -> str:
    """Gives a model that works. Calls for a missing default fail: other ids would be wrong."""
    entry = server.models.resolve("")
    try:
        return server.models.tokenizer(entry).name
    except (ModelUnavailableError, DamagedModelError) as error:
        note(f"the default model is not available: {error}")
        note("serving all the same: `bytes` and Train need no files.")
        return "bytes"


def _banner(server: "Server", host: str, model: str) -> str:
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    call = f"count --server {shlex.quote(ports.address(reachable, server.port))} --model {model}"
    return (
        f"Tokenwell {tokenwell.__version__} is serving, on the {server.models.engine} engine.\n"
        f"  gRPC     {ports.address(host, server.port)}\n"
        f"  metrics  http://{ports.address(host, server.http_port)}/metrics\n"
        f"  store    {server.models.catalog.store}\n"
        f"Try this in another terminal:\n"
        f"  {_own_command()} {call} --text 'Hello, world'"
    )


def _own_command() -> str:
    script = Path(sys.argv[0])
    if script.name != "tokenwell":
        return f"{shlex.quote(sys.executable)} -m tokenwell_server"
    on_path = shutil.which(script.name) == str(script)
    return script.name if on_path else shlex.quote(str(script.absolute()))
