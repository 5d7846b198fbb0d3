"""What estimators do with views that are on disk or on a cluster."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from viewfuse.blocks.stored import Mapped, list_chunks
from viewfuse.core.duplicates import sample_hashes
from viewfuse.core.memory_limit import require_memory
from viewfuse.errors import InputError, collected_warnings, warn
from viewfuse.preprocessing.samples import Samples, covariates_of, niches_of
from viewfuse.views import View, Views
from viewfuse.views.lazy import bytes_in_memory


class Chunk(Samples):
    """Rows of views that were matched to a model and screened as a whole."""

    def __init__(
        self, views: list[View], rows: range, covariates: np.ndarray, niches: np.ndarray
    ) -> None:
        self.covariates, self.niches, self.patches = covariates, niches, None
        self.sample_ids, self.labels, self.notes = np.arange(rows.start, rows.stop), None, []
        self.views = tuple(replace(view, sample_ids=self.sample_ids) for view in views)


def prepare_stored(data: Views, method: str, *, streams: bool) -> Views:
    """The data as it is if the method can stream it, and otherwise in memory if it fits."""
    graphs = [view for view in data.views if view.kind == "graph"]
    if streams and not graphs:
        return data
    reason = f"{method} cannot stream"
    instead = "MAGIC or AutoCluster, which stream, or fewer samples"
    if streams:
        reason = f"{graphs[0].title} is a graph, so nothing can be streamed"
        instead = "the other views alone"
    # Chunks and the whole exist side by side for a moment, and a scaled copy may follow.
    n_bytes = 2 * sum(bytes_in_memory(view.values) for view in data.views)
    require_memory(n_bytes, work=f"{reason}, and loading the views", instead=instead)
    warn(f"{reason}. The views were loaded into memory.")
    return data.with_views(replace(view, values=view.values[:]) for view in data.views)


def map_samples(function: Callable[[Views], np.ndarray], data: Views) -> np.ndarray:
    """A function that gives a row for each sample, applied chunk by chunk to stored data."""
    return np.concatenate(_results(function, data)) if data.is_stored else function(data)


def _map_chunks(function: Callable[[Views], Any], data: Views) -> Mapped:
    """A function of each chunk of stored data, to be called on demand."""
    tables = [table for view in data.views for table in (view.values, view.observed)]
    nothing = np.empty(0)
    shells = [
        replace(v, values=nothing, observed=nothing, sample_ids=None, text=None) for v in data.views
    ]
    carried = range(len(data)), covariates_of(data), niches_of(data)
    return Mapped(partial(_on_chunk, function, shells), [*carried, *tables])


def _results(function: Callable[[Views], Any], data: Views) -> list[Any]:
    """The function's result for each chunk. Each kind of warning is given once."""
    visits = list_chunks(_map_chunks(partial(_visit, function), data), heavy=True)
    kinds: dict[str, list[tuple[str, str]]] = {}
    for place, _, messages in visits:
        for message in messages:
            kinds.setdefault(re.sub(r"(?<!\w)\d[\d.,]*", "", message), []).append((place, message))
    for (place, message), *others in kinds.values():
        more = f" The like was found in {len(others):,} more chunk(s) of rows." if others else ""
        warn(f"{place}: {message}{more}")
    return [result for _, result, _ in visits]


def _on_chunk(
    function: Callable[[Views], Any],
    shells: list[View],
    rows: range,
    covariates: np.ndarray,
    niches: np.ndarray,
    *tables: Any,
) -> Any:
    parts = zip(shells, tables[::2], tables[1::2], strict=True)
    views = [replace(shell, values=values, observed=observed) for shell, values, observed in parts]
    return function(Chunk(views, rows, covariates, niches))


def _visit(function: Callable[[Views], Any], chunk: Views) -> tuple[str, Any, list[str]]:
    place = f"In rows {chunk.sample_ids[0] + 1:,} to {chunk.sample_ids[-1] + 1:,}"
    with collected_warnings() as messages:
        try:
            return place, function(chunk), messages
        except InputError as error:
            raise InputError(f"{place}: {error}") from None


def row_identities(data: Views) -> np.ndarray:
    """A hash of each sample's values."""
    if data.is_stored:
        return np.concatenate(list_chunks(_map_chunks(row_identities, data)))
    return sample_hashes((view.values, view.observed) for view in data.views)
