"""Keeping exceptions from signals out of foreign code that cannot take them."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Hold Ctrl-C and its kin back until the block is over."""
    numbers = [signal.SIGINT, signal.SIGTERM, *([signal.SIGALRM] if hasattr(signal, "SIGALRM") else [])]
    handled = [number for number in numbers if callable(signal.getsignal(number))]
    arrived, handlers = list[int](), {}
    try:
        for number in handled if threading.current_thread() is threading.main_thread() else ():
            handlers[number] = signal.signal(number, lambda arrival, _: arrived.append(arrival))
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for arrival in arrived:
            signal.raise_signal(arrival)
