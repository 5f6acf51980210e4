"""A server of the benchmark's own, on loopback."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from tokenwell_client import Client

_SERVE = "serve --engine=native --host=127.0.0.1 --port=0 --http-port=0 --log-level=warning"


@contextmanager
def fresh_server(model: str) -> Iterator[Client]:
    """It has one worker, so that every call meets the same cache and the same GIL."""
    with tempfile.TemporaryDirectory() as store:
        flags = ["--workers=1", f"--default-model={model}", f"--store={store}"]
        command = [sys.executable, "-m", "tokenwell_server", *_SERVE.split(), *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                found = (re.search(r"gRPC +(\S+)", line) for line in server.stdout or ())
                with Client(next(filter(None, found))[1]) as client:
                    client.get_model()
                    yield client
            finally:
                server.kill()
