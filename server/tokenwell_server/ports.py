"""Takes a port, or says why not."""

import os
import socket

from tokenwell import TokenwellError


class PortError(TokenwellError):
    """The server cannot listen where it was told to."""


def address(host: str, port: int) -> str:
    """
    >>> address("127.0.0.1", 80), address("::1", 80)
    ('127.0.0.1:80', '[::1]:80')
    """
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def listen(host: str, port: int, flag: str) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, place = min(found)  # IPv4, where a name has both.
        return socket.create_server(place, family=family, dualstack_ipv6=host == "::")
    except socket.gaierror as error:
        raise refusal(host, port, flag, error.strerror) from None
    except OSError as error:
        raise refusal(host, port, flag, os.strerror(error.errno or 0)) from None
    except UnicodeError:
        raise refusal(host, port, flag, "that is not a host name") from None


def refusal(host: str, port: int, flag: str, cause: str | None) -> PortError:
    return PortError(
        f"cannot listen on {address(host, port)}: {cause}. Choose another {flag} or --host."
    )
