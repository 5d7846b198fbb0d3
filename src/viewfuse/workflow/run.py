"""Cluster files, or assign their samples to a saved model's clusters."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from viewfuse.base.results import mark_as_subcluster
from viewfuse.errors import InputError
from viewfuse.progress import stage
from viewfuse.store.models import load
from viewfuse.study.fitted_samples import new_samples
from viewfuse.study.validation import Cohort, assign, for_cohort, replication, require_predict
from viewfuse.views import Views
from viewfuse.workflow.checksums import checksums, input_checksums
from viewfuse.workflow.domains import positions_for_domains
from viewfuse.workflow.follow_up import (
    Endpoint,
    refuse_fitted,
    survival_record,
    validate_survival,
    without_follow_up,
)
from viewfuse.workflow.inputs import (
    Source,
    chosen_columns,
    read_facts,
    read_new_samples,
    remembered,
    with_places,
)
from viewfuse.workflow.result import Result
from viewfuse.workflow.study import Study
from viewfuse.workflow.summary import (
    provenance,
    recorded_warnings,
    summarize,
)
from viewfuse.workflow.within import Within


def cluster(
    model: Any,
    source: Source,
    metadata: Path | None = None,
    adjust: Sequence[str] = (),
    within: Within | None = None,
    endpoint: Endpoint | None = None,
    *,
    domains: bool = False,
) -> Result:
    """Fit `model` on the source. Of the `metadata`, only the columns to `adjust` for reach it."""
    with recorded_warnings() as heard:
        source, data, facts, inputs = read_with_metadata(source, metadata)
        data, facts = without_follow_up(data, facts, endpoint)
        if within is not None:
            rows = within.rows(data)
            data, facts = data[rows], None if facts is None else facts.iloc[rows]
            inputs += checksums([within.path])
            within.warn_of_unadjusted(adjust)
        study = Study(source, inputs, data, facts, metadata, adjust, endpoint)
        places = positions_for_domains(source, data, facts, adjust) if domains else None
        start, n_heard = time.perf_counter(), len(heard)
        with stage(f"Clustering with {type(model).__name__}"):
            model.fit(data.with_labels(None), covariates=study.covariates, positions=places)
        seconds = time.perf_counter() - start
        model.read_options_ = remembered(source, data)
        record: dict[str, Any] = {"fit_warnings": heard[n_heard:]}
        if within is not None:
            mark_as_subcluster(model)
            record["within"] = {"model": str(within.path), "cluster": within.cluster}
        return study.result("cluster", model, seconds, record, heard)


def predict(
    model_path: Path,
    source: Source,
    metadata: Path | None = None,
    *,
    endpoint: Endpoint | None = None,
    reuse_options: bool = True,
    align: bool = False,
    device: str | None = None,
) -> Result:
    """Assign the source's samples to the clusters of a saved model."""
    model = load(model_path)
    require_predict(model, f"{model_path} holds")
    # The device belongs to the machine, not to the model.
    if "device" in model.get_params():
        model.set_params(device=device)
    elif device is not None:
        raise InputError(f"{type(model).__name__} runs on the CPU only. Leave out --device.")
    model.check_settings()
    refuse_fitted(model, endpoint)
    with recorded_warnings() as heard:
        reused = {"positions", "section"} - set(source.options)
        data, source = read_new_samples(
            model, _without(metadata, source), reuse_options=reuse_options
        )
        data, facts = with_places(source, data, read_facts(metadata, source, data), reused)
        if model.preprocessor_.tissue is not None:
            positions_for_domains(source, data, facts, model.preprocessor_.removed_names)
        if endpoint is not None:
            data, facts = without_follow_up(data, facts, endpoint, guess=False)
        follow_up = None if endpoint is None else endpoint.values(facts, data)
        covariates = facts if model.preprocessor_.given_covariates else None
        inputs = checksums([model_path]) + input_checksums(source, data, metadata)
        start = time.perf_counter()
        with stage("Assigning the samples"):
            samples = data.with_labels(None)
            model = model.aligned_to(samples) if align else model
            model, covariates = for_cohort(model, samples, covariates)
            labels = assign(model, samples, covariates)
        seconds = time.perf_counter() - start
        is_new = new_samples(model, samples, labels["cluster"].to_numpy(), covariates)
        validation = replication(model, samples, labels, covariates, is_new)
        adjusted = [
            c.name for c in model.preprocessor_.covariates if facts is not None and c.name in facts
        ]
        survival = validate_survival(
            model, follow_up, labels["cluster"], chosen_columns(facts, adjusted), is_new
        )
    findings = ({"aligned": True} if align else {}) | survival_record(survival, endpoint)
    findings["validation"] = validation.reset_index().to_dict("records")
    if "outlier" in labels:
        findings["n_outliers"] = int(labels["outlier"].sum())
    summary = summarize("predict", model, data, labels, seconds, findings)
    labels.insert(0, "sample", data.sample_ids)
    return Result(
        summary | provenance(source, inputs, heard),
        labels,
        survival=survival,
        validation=validation,
        cohort=Cohort(model, samples, covariates),
    )


def read_with_metadata(
    source: Source, metadata: Path | None
) -> tuple[Source, Views, pd.DataFrame | None, list[dict[str, Any]]]:
    """The source less the metadata, its views, the samples' metadata, and all checksums."""
    source = _without(metadata, source)
    data = source.read()
    data, facts = with_places(source, data, read_facts(metadata, source, data))
    return source, data, facts, input_checksums(source, data, metadata)


def _without(metadata: Path | None, source: Source) -> Source:
    """A wildcard easily lists the metadata among the views."""
    if metadata and (paths := [p for p in source.paths if p.resolve() != metadata.resolve()]):
        return replace(source, paths=tuple(paths), metadata=metadata)
    return source
