"""The log: one JSON object a line on standard error, or plainer lines on a terminal.

No field ever holds a caller's text or a token. That rules out the messages of errors and of other
libraries, which quote their input, so a bug is logged by its type and its stack alone.
"""

import json
import logging
import os
import queue
import sys
import threading
import time
import traceback
from datetime import UTC, datetime

_QUEUED_LINES = 10_000

_logger = logging.getLogger("tokenwell")
is_on = _logger.isEnabledFor


def write(level: int, event: str, bug: BaseException | None = None, **fields: object) -> None:
    """Fields that are None are left out."""
    _logger.log(level, event, exc_info=bug, extra={"fields": fields})


def start(level: str) -> None:
    handler = _Unblocking()
    handler.setFormatter(_Lines(for_a_person=sys.stderr.isatty()))
    logging.basicConfig(handlers=[handler], force=True)
    _logger.setLevel(level.upper())


def flush() -> None:
    """Waits up to a second for the lines to be written."""
    for handler in logging.getLogger().handlers:
        handler.flush()


class Throttle:
    """For lines that come in floods. It allows one a second."""

    def __init__(self) -> None:
        self._due = 0.0

    def allows(self) -> bool:
        if (now := time.monotonic()) < self._due:
            return False
        self._due = now + 1
        return True


class _Lines(logging.Formatter):
    def __init__(self, for_a_person: bool) -> None:
        super().__init__()
        self._for_a_person = for_a_person

    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        event, given = record.msg, getattr(record, "fields", {})
        if record.name != _logger.name:
            event, given = "library", {**given, "place": f"{record.name}:{record.lineno}"}
        head = {"time": at, "level": record.levelname.lower(), "event": event}
        fields = {name: value for name, value in given.items() if value is not None}
        if record.exc_info and (bug := record.exc_info[1]):
            frames = traceback.extract_tb(bug.__traceback__)
            fields["exception"] = type(bug).__qualname__
            fields["stack"] = [f"{f.filename}:{f.lineno} in {f.name}" for f in frames]
        if self._for_a_person:
            pairs = (f"{name}={json.dumps(value)}" for name, value in fields.items())
            return " ".join([*head.values(), *pairs])
        return json.dumps({**head, **fields, "pid": record.process})


class _Unblocking(logging.Handler):
    """Drops lines, and says how many, so that a stalled log collector never stalls a call."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str] = queue.Queue(_QUEUED_LINES)
        self._dropped = 0
        self._file = os.dup(sys.stderr.fileno())
        threading.Thread(target=self._pour, name="tokenwell-log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        if self._dropped:
            record.fields = {**getattr(record, "fields", {}), "lines_dropped": self._dropped}
        try:
            self._lines.put_nowait(self.format(record))
            self._dropped = 0
        except queue.Full:
            self._dropped += 1

    def flush(self) -> None:
        deadline = time.monotonic() + 1
        while self._lines.unfinished_tasks and time.monotonic() < deadline:
            time.sleep(0.005)

    def _pour(self) -> None:
        while True:
            line = self._lines.get()
            try:
                os.write(self._file, f"{line}\n".encode())  # One write, as workers share the file.
            except OSError:
                self._dropped += 1
            self._lines.task_done()
