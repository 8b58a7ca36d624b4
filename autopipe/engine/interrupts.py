"""Put off a Ctrl-C until the search is between two results, so that what is saved of it is whole."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class InterruptedTwice(KeyboardInterrupt):
    """The user will not wait, and the search may be in the middle of an update."""


@contextmanager
def deferred_interrupt() -> Iterator[list[int]]:
    """Note a Ctrl-C in the list that this gives, and raise it on leaving. A second one is raised at once."""
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        received.append(number)
        if received.count(signal.SIGINT) > 1:
            raise InterruptedTwice

    is_main = threading.current_thread() is threading.main_thread()
    numbers = [
        n for n in (signal.SIGINT, signal.SIGTERM) if is_main and signal.getsignal(n) is signal.default_int_handler
    ]
    for number in numbers:
        signal.signal(number, note)
    try:
        yield received
    finally:
        for number in numbers:
            signal.signal(number, signal.default_int_handler)
    if received:
        raise KeyboardInterrupt
