"""The Tokenwell server and command line. `docs/architecture.md` follows a request through it."""
