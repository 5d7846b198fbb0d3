"""Progress of long work. The library reports it here; the command line listens and draws it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[], None]
Listener = Callable[[str, int | None], AbstractContextManager[Advance]]

_logger = logging.getLogger("viewfuse")
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def stage(description: str, total: int | None = None) -> Iterator[Advance]:
    """Announce a stage of at most `total` steps; call the yielded function after each step."""
    _logger.info(description)
    listener = _listener.get()
    if listener is None:
        yield lambda: None
    else:
        with listener(description, total) as advance:
            yield advance


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Hand every stage started inside the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
