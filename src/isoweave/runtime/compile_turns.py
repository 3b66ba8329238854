"""Processes that start together take turns at the compiler, and so each kernel is compiled once."""

import fcntl
import threading
from contextlib import suppress
from pathlib import Path

from numba.core import event

from isoweave.runtime.jit import cache_folder


class _Turns(event.Listener):  # type: ignore[misc]
    """Extends Numba's own lock, under which it looks in the cache, compiles and stores."""

    def __init__(self, path: Path) -> None:
        self._file, self._depth, self._counting = path.open("wb"), 0, threading.Lock()

    def on_start(self, _: object) -> None:
        self._change(1, fcntl.LOCK_EX)

    def on_end(self, _: object) -> None:
        self._change(-1, fcntl.LOCK_UN)

    def _change(self, step: int, operation: int) -> None:
        # Some cluster file systems have no locks.
        with self._counting, suppress(OSError):
            self._depth += step
            if self._depth == max(step, 0):
                fcntl.flock(self._file, operation)


def take_turns() -> None:
    # Without a cache to write, there is nothing to wait for.
    with suppress(OSError):
        event.register("numba:compiler_lock", _Turns(cache_folder(Path(__file__)) / "lock"))
