"""The compose file with mutual TLS, tokens and a folder of models."""

import pytest

from certificates import Authority
from stack import composed
from tokenwell_client import Client, NotAllowedError, UnauthenticatedError, UnavailableError

pytestmark = pytest.mark.containers

TOKEN = "user-0123456789abcdef"


def test_only_a_certificate_and_a_token_get_in(project, vocab, tmp_path):
    authority = Authority()
    authority.write_server_files(tmp_path)
    (tmp_path / "tokens").write_text(TOKEN)
    tmp_path.chmod(0o755)
    with composed(
        project,
        TOKENWELL_MODELS=vocab,
        TOKENWELL_OFFLINE=1,
        TOKENWELL_SECRETS=tmp_path,
        TOKENWELL_TOKEN_FILE="/secrets/tokens",
        TOKENWELL_TLS_CERT="/secrets/server.crt",
        TOKENWELL_TLS_KEY="/secrets/server.key",
        TOKENWELL_TLS_CLIENT_CA="/secrets/ca.crt",
    ) as stack:
        known = authority.trusted(authority.identity())
        with Client(stack.address, credentials=known, token=TOKEN) as client:
            assert client.encode("Hello, world", "gpt-4o") == [13225, 11, 2375]
            with pytest.raises(NotAllowedError):
                client.train("denied", "abab " * 1_000_000, 257)
        for tls, token, error in (
            (known, None, UnauthenticatedError),
            (None, TOKEN, UnavailableError),
            (authority.trusted(), TOKEN, UnavailableError),
            (authority.trusted(Authority().identity()), TOKEN, UnavailableError),
        ):
            with (
                Client(stack.address, credentials=tls, token=token) as client,
                pytest.raises(error),
            ):
                client.count("a" * 800_000)
