"""A worker's TLS, whose certificate can change while it serves."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import grpc

from tokenwell_server.access.credentials import Tls
from tokenwell_server.processes import machine


class Certificates:
    def __init__(self, tls: Tls) -> None:
        self.latest = self._in_use = tls
        """Replace it, and new connections get it."""

    def for_grpc(self) -> grpc.ServerCredentials:
        is_mutual = self.latest.client_ca is not None
        fetch: Any = self._if_changed  # The stubs do not know that it may give None.
        return grpc.dynamic_ssl_server_credentials(self._take(), fetch, is_mutual)

    def for_http(self) -> ssl.SSLContext:
        return _context(self.latest)

    def _if_changed(self) -> grpc.ServerCertificateConfiguration | None:
        return None if self.latest == self._in_use else self._take()

    def _take(self) -> grpc.ServerCertificateConfiguration:
        key, chain, client_ca = self._in_use = self.latest
        return grpc.ssl_server_certificate_configuration([(key, chain)], client_ca)


@lru_cache(maxsize=1)
def _context(tls: Tls) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with _as_file(tls.chain) as chain, _as_file(tls.key) as key:
        context.load_cert_chain(chain, key)
    if tls.client_ca is not None:
        context.verify_mode = ssl.CERT_REQUIRED
        with _as_file(tls.client_ca) as authority:
            context.load_verify_locations(authority)
    return context


@contextmanager
def _as_file(data: bytes) -> Iterator[str]:
    """`ssl` takes only paths, and the operator's files may have changed since they were checked."""
    with open(machine.nameless_file(), "wb", buffering=0) as file:
        os.pwrite(file.fileno(), data, 0)
        yield f"/dev/fd/{file.fileno()}"
