import subprocess

import pytest

from running import TOKENWELL


@pytest.fixture(params=["in-process", "server"])
def run(request, vocab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if request.param == "server":
        where = ["--server", request.getfixturevalue("server").address]
    else:
        where = ["--models", vocab, "--store", tmp_path / "store"]

    def tokenwell(*arguments, stdin=b"", code=0):
        done = subprocess.run([*TOKENWELL, *arguments, *where], input=stdin, capture_output=True)
        assert done.returncode == code, done.stderr
        assert b"Traceback" not in done.stderr
        return done

    return tokenwell
