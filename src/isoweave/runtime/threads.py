"""Threads whose results do not depend on how many there are."""

import os
import queue
import threading
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from typing import TypeVar

from isoweave.runtime.errors import UsageError

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(requested: int | None) -> int:
    """The requested number, or else the CPUs that this process may use."""
    if requested is None:
        usable = getattr(os, "sched_getaffinity", None)
        return len(usable(0)) if usable else os.cpu_count() or 1
    if requested < 1:
        raise UsageError(f"threads must be at least 1, not {requested}")
    return requested


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Like `map`, on a pool of threads, with at most two items a thread in memory."""
    if threads == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def meanwhile(function: Callable[[], Result], threads: int) -> Future[Result]:
    """Start `function` on a thread of its own; with only one thread, finish it first."""
    pool = ThreadPoolExecutor(1)
    outcome = pool.submit(function)
    pool.shutdown(wait=threads == 1)
    return outcome


def read_ahead(items: Generator[Item], depth: int = 3) -> Generator[Item]:
    """The same items, made on a thread of their own that starts at once."""
    ready: queue.Queue[tuple[Item] | BaseException | None] = queue.Queue(depth)
    abandoned = threading.Event()

    def offer(message: tuple[Item] | BaseException | None) -> bool:
        while not abandoned.is_set():
            with suppress(queue.Full):
                ready.put(message, timeout=0.1)
                return True
        return False

    def produce() -> None:
        try:
            with closing(items):
                if all(offer((item,)) for item in items):
                    offer(None)
        except BaseException as error:
            offer(error)

    def take() -> tuple[Item] | BaseException | None:
        # Once polars has loaded, Ctrl-C no longer interrupts a wait without a timeout.
        while True:
            with suppress(queue.Empty):
                return ready.get(timeout=0.1)

    def consume() -> Generator[Item]:
        while (message := take()) is not None:
            if isinstance(message, BaseException):
                raise message
            yield message[0]

    consumer = consume()
    weakref.finalize(consumer, abandoned.set)
    # A daemon, since it may be waiting on a pipe when the program has to stop.
    threading.Thread(target=produce, daemon=True).start()
    return consumer
