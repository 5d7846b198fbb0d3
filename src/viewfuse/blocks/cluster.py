"""Run plans on the workers of a Dask cluster.

Every task is a pure function of other tasks, so the scheduler can redo what a lost worker held.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import reduce
from typing import Any

from viewfuse.blocks.plan import Remote, Step, evaluate, remote_parts
from viewfuse.errors import InputError, require

# Results are added this many at a time, on the workers, so that the client receives just one.
_FAN_IN = 32
_CONNECT_SECONDS = 10


def current_client() -> Any:
    """The Dask client in use, or None."""
    if "distributed" in sys.modules:
        with suppress(ValueError):
            return sys.modules["distributed"].get_client()
    return None


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Make the running cluster at `address` the current one."""
    distributed = require("distributed", extra="dask", purpose="Using a Dask cluster")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r} ({error}). Give the address that "
            "`dask scheduler` printed, such as tcp://127.0.0.1:8786."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"The Dask scheduler at {address} has no workers. Start some with `dask worker`."
            ) from error
        yield


def submit(client: Any, plans: Sequence[Any]) -> list[Remote]:
    """Start the plans. Their results stay on the workers for as long as they are referred to."""
    needs = [{part.key: part.future for part in remote_parts(plan)} for plan in plans]
    tasks = [_Task(plan, list(need)) for plan, need in zip(plans, needs, strict=True)]
    futures = client.map(_run, tasks, [list(need.values()) for need in needs], pure=False)
    return [Remote(future) for future in futures]


def fetch(client: Any, plans: Sequence[Any]) -> list[Any]:
    """Run the plans, and bring their results here."""
    return client.gather([part.future for part in submit(client, plans)])


def fold(client: Any, plans: Sequence[Any], combine: Callable[[Any, Any], Any]) -> Any:
    """Combine the plans' results in a fixed order, whichever worker finishes first."""
    while len(plans) > 1:
        parts = submit(client, plans)
        groups = (parts[first : first + _FAN_IN] for first in range(0, len(parts), _FAN_IN))
        plans = [Step(_combined, combine, *group) for group in groups]
    return fetch(client, plans)[0]


class _Task:
    def __init__(self, plan: Any, keys: list[Any]) -> None:
        self.plan, self.keys = plan, keys


def _run(task: _Task, values: Sequence[Any]) -> Any:
    return evaluate(task.plan, dict(zip(task.keys, values, strict=True)))


def _combined(combine: Callable[[Any, Any], Any], *results: Any) -> Any:
    return reduce(combine, results)
