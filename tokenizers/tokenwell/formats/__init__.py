"""One module for each kind of vocabulary file. `docs/formats.md` says what each can hold."""
