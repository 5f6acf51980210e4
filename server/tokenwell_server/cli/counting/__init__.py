"""`tokenwell count`: files become records, records become tallies, and tallies a report."""

from tokenwell_server.cli.counting.command import count

__all__ = ["count"]
