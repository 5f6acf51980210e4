"""The examples in the docs give what they show."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import reference


def examples(page, language):
    text = (reference.ROOT / "docs" / page).read_text()
    return "".join(re.findall(rf"(?s)```{language}\n(.*?)```", text))


def test_budgeting(server, vocab, monkeypatch):
    monkeypatch.setenv("TOKENWELL_MODELS", str(vocab))
    session = examples("budgeting.md", "pycon").replace("127.0.0.1:50051", server.address)
    test = doctest.DocTestParser().get_doctest(session, {}, "budgeting.md", None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(test)
    assert (failed, attempted > 0) == (0, True)


def test_counting(vocab, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "TOKENWELL_MODELS": str(vocab)}
    steps = examples("counting.md", "console").split("$ ")[1:]
    assert steps
    for command, _, shown in (step.partition("\n") for step in steps):
        done = subprocess.run(command, shell=True, cwd=tmp_path, env=env, stdout=subprocess.PIPE)
        assert done.stdout.decode() == shown
