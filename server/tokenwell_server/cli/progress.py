"""Progress bars. They show on a terminal only, and leave nothing behind."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress, ProgressColumn


@contextmanager
def training_progress(
    sizes: Iterable[int | None],
) -> Iterator[tuple[Callable[[int], object], Callable[[int, int], None]]]:
    """Gives a function of the bytes just read, and one of the merges done and wanted."""
    with ExitStack() as shown:
        read = shown.enter_context(byte_progress("Reading", sizes))

        @cache
        def merging() -> Callable[..., None]:
            shown.close()
            bar = shown.enter_context(_bar())
            return partial(bar.update, bar.add_task("Merging", total=None))

        yield read, lambda done, wanted: merging()(completed=done, total=wanted)


@contextmanager
def byte_progress(title: str, sizes: Iterable[int | None]) -> Iterator[Callable[[int], object]]:
    """Gives a function of the bytes just read. A size of None is a pipe's."""
    known = list(sizes) if sys.stderr.isatty() else []
    # A bar would draw over what someone is typing.
    if not known or (None in known and sys.stdin and sys.stdin.isatty()):
        yield int
        return
    from rich.progress import DownloadColumn, TransferSpeedColumn

    with _bar(DownloadColumn(), TransferSpeedColumn()) as bar:
        task = bar.add_task(title, total=None if None in known else sum(filter(None, known)))
        yield lambda size: bar.advance(task, size)


def _bar(*more: "ProgressColumn") -> "Progress":
    from rich.console import Console  # Here, so that commands with no bar start sooner.
    from rich.progress import Progress

    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), *more
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
