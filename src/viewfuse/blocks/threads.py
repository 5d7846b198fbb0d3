"""Run a function over blocks of rows, one block per thread."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Block = TypeVar("Block")
Result = TypeVar("Result")


def row_blocks(n_rows: int, n_columns: int, cells: int = 1 << 17) -> list[slice]:
    """Row ranges of about `cells` cells; the default keeps a temporary in the processor's cache."""
    step = max(1, cells // max(n_columns, 1))
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def map_blocks(function: Callable[[Block], Result], blocks: Iterable[Block]) -> list[Result]:
    """Apply `function` to each block, in order, with as many threads as BLAS may use.

    Threads over blocks also speed up the steps between the products, which BLAS's own threads
    leave serial. BLAS is held to one thread meanwhile, so nested calls run serially.
    """
    blocks, blas = list(blocks), _blas()
    allowed = max((library.num_threads for library in blas.lib_controllers), default=1)
    if min(allowed, len(blocks)) <= 1:
        return [function(block) for block in blocks]
    with blas.limit(limits=1), ThreadPoolExecutor(allowed) as pool:
        return list(pool.map(function, blocks))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
