"""Tokenwell beside tiktoken, in one run. `docs/performance.md` has the method and figures."""
