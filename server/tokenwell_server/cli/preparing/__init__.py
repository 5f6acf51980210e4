"""`tokenwell prepare`: workers encode parts into spool files, and the command joins those."""

from tokenwell_server.cli.preparing.command import prepare

__all__ = ["prepare"]
