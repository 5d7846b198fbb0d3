"""A call that is yet to be made, here or on a worker."""

from collections.abc import Iterator
from typing import Any


class Step:
    """``function(*arguments)``. The function and each argument may be a `Step` or `Remote` too.

    It is no tuple or dataclass, since Dask would look inside those.
    """

    def __init__(self, function: Any, *arguments: Any) -> None:
        self.parts = function, *arguments


class Remote:
    """A value that a Dask worker holds. Only its key travels with a `Step`."""

    def __init__(self, future: Any) -> None:
        self.future, self.key = future, future.key

    def __getstate__(self) -> dict[str, Any]:
        return {"key": self.key}


def evaluate(plan: Any, find: Any = None) -> Any:
    """Make the calls. `find` has the value of each `Remote`, by its key."""
    if isinstance(plan, Step):
        function, *arguments = (evaluate(part, find) for part in plan.parts)
        return function(*arguments)
    return find[plan.key] if isinstance(plan, Remote) else plan


def remote_parts(plan: Any) -> Iterator[Remote]:
    """What a plan needs from workers."""
    if isinstance(plan, Remote):
        yield plan
    elif isinstance(plan, Step):
        for part in plan.parts:
            yield from remote_parts(part)
