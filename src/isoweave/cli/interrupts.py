"""Stopping promptly on Ctrl-C, a scheduler's SIGTERM or a closed terminal."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from isoweave.formats.staging import abandon_outputs

_STOPS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
_GRACE_SECONDS = 1.0
_SHOW_CURSOR = b"\x1b[?25h\n"


@contextmanager
def prompt_stops() -> Iterator[None]:
    """Python hears of a signal only between its own steps, not in a kernel or a wait on a pipe.

    So a thread listens too, and ends a run that is still writing after a moment's grace.
    """
    # polars has the system resume whatever Ctrl-C interrupts.
    signal.siginterrupt(signal.SIGINT, True)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    outlet, inlet = os.pipe()
    os.set_blocking(inlet, False)
    usual, heard = signal.set_wakeup_fd(inlet), threading.Event()
    threading.Thread(target=_listen, args=(outlet, heard), daemon=True).start()
    try:
        yield
    except Exception:
        # Compiled code that is interrupted may report it as an error of its own.
        if heard.wait(0.02):
            raise KeyboardInterrupt from None
        raise
    finally:
        signal.set_wakeup_fd(usual)
        os.close(inlet)


def _listen(outlet: int, heard: threading.Event) -> None:
    while numbers := os.read(outlet, 64):
        if _STOPS.intersection(numbers):
            heard.set()
            time.sleep(_GRACE_SECONDS)
            if abandon_outputs():
                if os.isatty(2):
                    os.write(2, _SHOW_CURSOR)
                os._exit(130)
    os.close(outlet)
