"""JSON-ready accounts of the data and the software behind a result."""

import platform
import sys
from collections.abc import Mapping
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd

from viewfuse import __version__
from viewfuse.errors import examples
from viewfuse.preprocessing.imputation import count_gaps
from viewfuse.study.wording import counted
from viewfuse.views import View, Views
from viewfuse.views.positions import SECTION

_EXAMPLES = 3
_LONGEST_ID = 40


def describe_data(data: Views) -> dict[str, Any]:
    """What was understood of the input, as every summary has it."""
    known = pd.Series([] if data.labels is None else data.labels).dropna()
    return {
        "n_samples": data.n_samples,
        "first_sample_ids": data.sample_ids[:_EXAMPLES].tolist() if data.has_ids else None,
        "n_classes": known.nunique() or None,
        "n_labelled": len(known),
        "views": [_describe_view(view) for view in data.views],
        "positions": _describe_positions(data),
        "encoders": {view.name: view.encoder._asdict() for view in data.views if view.encoder},
        "prose": [x.header for view in data.views for x in view.encoding if x.is_prose],
        "notes": list(data.notes),
    }


def _describe_positions(data: Views) -> dict[str, Any] | None:
    if (places := data.positions) is None:
        return None
    return {
        "n_dimensions": len(places.columns.difference([SECTION])),
        "n_placed": int(places["x"].count()),
        "sections": places[SECTION].dropna().unique().tolist() if SECTION in places else [],
        "images": [str(image.path) for image in data.images.values()],
    }


def placed_samples(found: Mapping[str, Any]) -> str:
    """The `positions` of a summary in words.

    >>> placed_samples({"n_dimensions": 2, "n_placed": 90, "sections": [], "images": []})
    '90 samples in 2 dimensions, in one section'
    """
    names, n_images = found["sections"], len(found["images"])
    where = f"{len(names):,} sections ({examples(names)})" if names[1:] else "one section"
    images = f", with {counted(n_images, 'image')}" if n_images else ""
    return (
        f"{found['n_placed']:,} samples in {found['n_dimensions']} dimensions, in {where}{images}"
    )


def counted_samples(summary: Mapping[str, Any]) -> str:
    """The number and the first IDs of what was taken for samples, so that a misreading shows.

    >>> counted_samples({"n_samples": 1200, "first_sample_ids": ["a", "b", "c"]})
    '1,200 samples (a, b, c, …)'
    """
    count, ids = summary["n_samples"], summary["first_sample_ids"] or []
    shown = [name if len(name) <= _LONGEST_ID else f"{name[:_LONGEST_ID]}…" for name in ids]
    named = f" ({', '.join(shown + ['…'] * (count > len(ids)))})" if ids else ""
    return counted(count, "sample") + named


def _describe_view(view: View) -> dict[str, Any]:
    names = view.feature_names
    named = names is not None and names.dtype == object and view.kind != "embedding"
    return {
        "name": view.name,
        "n_features": view.n_features,
        "kind": view.kind,
        "n_missing": int(np.sum(~view.observed)),
        "n_missing_cells": count_gaps(view),
        "first_features": names[:_EXAMPLES].tolist() if names is not None and named else None,
        "source": view.source,
    }


def versions() -> dict[str, str]:
    """The releases that decide a result."""
    packages = ["numpy", "scipy", "scikit-learn", "pandas"]
    packages += ["torch"] if sys.modules.get("torch") else []
    return {
        "viewfuse": __version__,
        "python": platform.python_version(),
        **{name: metadata.version(name) for name in packages},
    }
