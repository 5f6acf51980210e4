"""Real servers, each in a process of its own, on loopback."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass

from prometheus_client.parser import text_string_to_metric_families

TOKENWELL = [sys.executable, "-m", "tokenwell_server"]


@dataclass
class Running:
    process: subprocess.Popen
    banner: str
    log_file: object

    @property
    def address(self):
        return re.search(r"gRPC +(\S+)", self.banner)[1]

    @property
    def http(self):
        return re.search(r"(http://\S+)/metrics", self.banner)[1]

    def log(self):
        return os.pread(self.log_file.fileno(), 1_000_000, 0).decode()

    def scrape(self):
        with urllib.request.urlopen(f"{self.http}/metrics", timeout=10) as response:
            return response.read().decode()

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.scrape())
        samples = [sample for family in families for sample in family.samples]
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )


@contextmanager
def serving(*flags, command=TOKENWELL, env=None, cwd=None):
    """Flags that are given win over the free ports that this asks for."""
    arguments = [*command, "serve", "--port=0", "--http-port=0", *map(str, flags)]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            arguments, stdout=subprocess.PIPE, stderr=log, text=True, env=env, cwd=cwd
        ) as process,
    ):
        try:
            server = Running(process, "", log)
            while "--text" not in server.banner:
                line = process.stdout.readline()
                assert line, f"the server did not start: {server.log()}"
                server.banner += line
            yield server
        finally:
            process.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(holds, seconds=20):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
