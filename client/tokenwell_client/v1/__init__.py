"""The stubs that `make stubs` generates from `proto/tokenwell/v1/tokenizer.proto`."""
