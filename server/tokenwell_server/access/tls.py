"""A worker's TLS, whose certificate can change while it serves."""

from typing import Any

import grpc

from tokenwell_server.access.credentials import Tls


class Certificates:
    def __init__(self, tls: Tls) -> None:
        self.latest = self._in_use = tls
        """Replace it, and new connections get it."""

    def for_grpc(self) -> grpc.ServerCredentials:
        is_mutual = self.latest.client_ca is not None
        fetch: Any = self._if_changed  # The stubs do not know that it may give None.
        return grpc.dynamic_ssl_server_credentials(self._take(), fetch, is_mutual)

    def _if_changed(self) -> grpc.ServerCertificateConfiguration | None:
        return None if self.latest == self._in_use else self._take()

    def _take(self) -> grpc.ServerCertificateConfiguration:
        key, chain, client_ca = self._in_use = self.latest
        return grpc.ssl_server_certificate_configuration([(key, chain)], client_ca)
