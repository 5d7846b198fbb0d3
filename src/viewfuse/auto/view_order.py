"""The order in which the views enter a fit, whatever order they were given in."""

import numpy as np

from viewfuse.blocks.stored import is_sparse, sum_rows
from viewfuse.core.duplicates import row_hashes, sample_hashes
from viewfuse.errors import warn
from viewfuse.views import View, Views


def ordered_views(data: Views, in_use: list[int], *, drop_copies: bool) -> list[int]:
    """By their width, and then by their values. A view that was given twice would count twice."""
    # Sums round by the order of their terms, which can tip a close k-means run. Looking at the
    # values takes a pass, so it is left to views of equal width.
    widths = {v: data.views[v].n_features for v in in_use}
    keys = {
        v: (width, _signature(data.views[v]) if list(widths.values()).count(width) > 1 else 0)
        for v, width in widths.items()
    }
    kept: list[int] = []
    for v in sorted(in_use, key=keys.__getitem__):
        view, alike = data.views[v], (data.views[u] for u in kept if keys[u] == keys[v])
        original = next((other for other in alike if drop_copies and _same(view, other)), None)
        if original is None:
            kept.append(v)
        else:
            warn(f"{view.title} is a copy of {original.name!r}, so it gets weight 0.")
    return kept


def _signature(view: View) -> int:
    """Tells views apart by their values, whatever the order of the rows."""
    values = view.values if is_sparse(view.values) else view.values[:, :4]
    return sum_rows(lambda part: int(row_hashes(part, rounded=True).sum()), values) % 2**64


def _same(first: View, second: View) -> bool:
    own, other = (sample_hashes([(view.values, view.observed)]) for view in (first, second))
    return np.array_equal(own, other)
