"""The gRPC face of the library: it translates messages, and holds no tokenizer logic."""
