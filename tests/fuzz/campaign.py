"""Runs seeded rounds. TOKENWELL_FUZZ=5 runs five times as many. Each number has its own seed."""

import os
import traceback
from random import Random

import pytest

# Read at import, since conftest.py clears our variables before the first test.
SCALE = int(os.environ.get("TOKENWELL_FUZZ", "1"))


def run(name, rounds, check):
    """Calls `check(random, round)`, and reports the first round that fails at each place."""
    failures = {}
    for round in range(rounds * SCALE):
        try:
            check(Random(f"{SCALE} {name} {round}"), round)
        except BaseException as error:
            if not isinstance(error, Exception) and not is_a_panic(error):
                raise
            place = traceback.extract_tb(error.__traceback__)[-1]
            trace = "".join(traceback.format_exception(error, limit=-4, chain=False))
            report = f"TOKENWELL_FUZZ={SCALE}, {name}, round {round}:\n{trace[:3000]}"
            failures.setdefault((type(error), place.filename, place.lineno), report)
    if failures:
        pytest.fail("\n".join(failures.values()), pytrace=False)


def is_a_panic(error):
    """Hugging Face's library lets one out as a `BaseException`."""
    return type(error).__name__ == "PanicException"
