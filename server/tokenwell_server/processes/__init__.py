"""The server's processes: one supervisor, its workers, and a trainer for each Train."""
