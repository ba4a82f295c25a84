"""Python calls shared among threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from pgmcore.jobs.interrupts import deferred_interrupt

Item = TypeVar("Item")
Value = TypeVar("Value")


def thread_map(
    function: Callable[[Item], Value], items: Iterable[Item], threads: int, ahead: int = 64
) -> Iterator[Value]:
    """Yield the results in order, with each thread at most `ahead` items before the caller.

    An error or Ctrl-C waits only for the items under way.
    """
    waiting = iter(items)
    pool = ThreadPoolExecutor(threads)
    try:
        futures: deque[Future[Value]] = deque()
        while (fresh := list(islice(waiting, ahead * threads - len(futures)))) or futures:
            # An interrupt within the pool's own code can leave one of its locks in the wrong state.
            with deferred_interrupt():
                futures.extend(pool.submit(function, item) for item in fresh)
                value = futures.popleft().result()
            yield value
    finally:
        pool.shutdown(cancel_futures=True)
