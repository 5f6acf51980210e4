"""Who may call: TLS, tokens and their rights."""
