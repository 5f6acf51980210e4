"""Runs the benchmarks, and prints their tables in Markdown."""

import argparse
import os
import platform
import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks import budget, corpus, encode, files, latency, long_runs, service
from tokenwell import TokenwellError

BENCHMARKS = ("encode", "long-runs", "service", "latency", "budget", "files")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", choices=BENCHMARKS, action="append")
    parser.add_argument("--model", action="append", help="by default, one for each split")
    parser.add_argument("--text", type=Path, action="append", help="your own corpus, in UTF-8")
    options = parser.parse_args()
    models = options.model or ["gpt2", "cl100k_base", "o200k_base"]
    chosen = options.only or BENCHMARKS

    print(
        f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, "
        f"tiktoken {version('tiktoken')}, semchunk {version('semchunk')}, "
        f"tokenwell {version('tokenwell')}"
    )
    if "long-runs" in chosen:
        long_runs.run(models[len(models) // 2])
    if set(chosen) - {"long-runs"}:
        paths = options.text or [corpus.fetch(kind) for kind in corpus.SOURCES]
        corpora = {path.stem: corpus.documents(path) for path in paths}
        if "encode" in chosen:
            encode.run(models, corpora)
        if "service" in chosen:
            service.run(models[len(models) // 2], corpora)
        if "latency" in chosen:
            latency.run(models[len(models) // 2], corpora)
        if "budget" in chosen:
            budget.run(models[len(models) // 2 :], {path.stem: path for path in paths})
        if "files" in chosen:
            files.run(models[len(models) // 2], next(iter(corpora.values())))


if __name__ == "__main__":
    try:
        main()
    except (TokenwellError, OSError, UnicodeError) as error:
        sys.exit(f"benchmarks: {error}")
