"""Spreads a batch over threads. That pays on the kernel, which releases the GIL."""

import os
from bisect import bisect_left
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import accumulate, pairwise
from typing import TypeVar

from tokenwell.errors import InvalidInputError, TokenwellError, quote

T = TypeVar("T")


@cache
def _pool(pid: int) -> ThreadPoolExecutor:
    """One for each process: a pool's threads do not survive a fork."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="tokenwell")


def in_shares(work: Callable[[list[bytes]], T], texts: list[bytes], threads: int) -> list[T]:
    """The results of `work` on up to `threads` runs of `texts`, of about equal size, in order."""
    if isinstance(threads, str) or threads < 1:
        raise InvalidInputError(f"threads is {quote(threads)}; use 1 or more.")
    threads = min(threads, len(texts))
    if threads <= 1:
        return [work(texts)]
    starts = [0, *accumulate(map(len, texts))]
    cuts = [bisect_left(starts, starts[-1] * share // threads) for share in range(threads)]

    def work_on(share: tuple[int, int]) -> T:
        try:
            return work(texts[slice(*share)])
        except TokenwellError as error:
            if error.index is not None:
                error.index += share[0]
            raise

    return list(_pool(os.getpid()).map(work_on, pairwise([*cuts, len(texts)])))
