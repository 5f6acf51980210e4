"""`tokenwell count`: parts of files become counts, counts become tallies, and tallies a report."""

from tokenwell_server.cli.counting.command import count

__all__ = ["count"]
