"""What the results of release 0.1 leave out, worked out from what they do hold."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.errors import InputError, collected_warnings
from viewfuse.preprocessing.covariates.encoding import encode_known, value_name
from viewfuse.study.survival_input import as_events, as_times


def flags_of_release(summary: Mapping[str, Any]) -> dict[str, Any]:
    """The values of --metadata and --adjust. The metadata is the input that has no other role."""
    labels, adjust = summary["read_options"].get("labels"), list(summary.get("covariates", ()))
    roles = [*summary["paths"], *(view["source"] for view in summary["views"])]
    roles += [labels, summary.get("within", {}).get("model")]
    taken = {Path(path) for path in roles if path}
    files = (Path(record["path"]) for record in summary["inputs"])
    others = [str(file) for file in files if not taken & {file, file.parent}]
    # One file may have been both the labels and the metadata, and is then listed once.
    others += [labels] * bool(labels and (adjust or "survival" in summary))
    return {"metadata": next(iter(others), None), "adjust": adjust}


def add_covariate_codes(model: Any, covariates: pd.DataFrame | None) -> None:
    """Give a model that was saved without its covariates' values those that markers need."""
    fitted = model.preprocessor_.covariates
    if covariates is None or hasattr(model, "covariate_codes_"):
        return
    if all(covariate.name in covariates for covariate in fitted):
        model.covariate_codes_ = encode_known(covariates, fitted)


def event_value(record: Mapping[str, Any], facts: pd.DataFrame, labels: np.ndarray) -> str | None:
    """The VALUE of --survival TIME,EVENT=VALUE that gives each cluster its recorded events."""
    if not {record["time"], record["event"]} <= set(facts):
        return None
    column = facts[record["event"]]
    recorded = {row["cluster"]: row["n_events"] for row in record["clusters"]}
    with collected_warnings():
        has_time = ~np.isnan(as_times(facts[record["time"]]))
        for meaning in (None, *map(value_name, column.dropna().unique())):
            with suppress(InputError):
                happened = labels[has_time & (as_events(column, meaning) == 1)]
                if all(np.sum(happened == cluster) == n for cluster, n in recorded.items()):
                    return meaning
    raise InputError(
        f"The result does not say which value of {record['event']!r} was the event. Cluster again."
    )
