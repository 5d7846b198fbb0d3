"""Map and reduce over blocks that are held in this process."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, Generic

import numpy as np

from viewfuse.blocks.threads import Block, Result, map_blocks


@dataclass(frozen=True)
class MemoryBlocks(Generic[Block]):
    """Blocks of samples. Solvers reach them only through these methods, wherever they are kept.

    Set `threaded` to False if the work on a block is parallel already, as on a torch device.
    """

    blocks: Sequence[Block]
    threaded: bool = True

    def map(self, function: Callable[[Block], Result]) -> list[Result]:
        """The result for each block, in order."""
        return self._apply(function, self.blocks)

    def stack(self, function: Callable[[Block], np.ndarray]) -> np.ndarray:
        """The results, which have a row for each sample, as one array."""
        return np.concatenate(self.map(function))

    def sum(self, function: Callable[[Block], Result]) -> Result:
        """The sum of the results. The order of addition does not depend on the threads' timing."""
        # Each lane adds as it goes, so that memory does not grow with the number of blocks.
        n_lanes = min(len(self.blocks), 2 * (os.cpu_count() or 1))
        lanes = [self.blocks[first::n_lanes] for first in range(n_lanes)]
        return reduce(add, self._apply(lambda lane: reduce(add, map(function, lane)), lanes))

    def _apply(self, function: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
        return map_blocks(function, items) if self.threaded else [function(x) for x in items]
