"""From a model and the samples of its fit to a full result, for `cluster` and `revise` alike."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from viewfuse.base.results import at_max_clusters, fitted_table, found_nothing, too_few_to_tell
from viewfuse.errors import warn
from viewfuse.study.artefacts import artefacts
from viewfuse.study.causes import technical_cautions
from viewfuse.study.relations import relations
from viewfuse.views import Views
from viewfuse.workflow.follow_up import (
    Endpoint,
    compare_survival,
    refuse_adjusting,
    survival_record,
)
from viewfuse.workflow.inputs import Source, chosen_columns
from viewfuse.workflow.names import names_table, naming_column
from viewfuse.workflow.result import Result
from viewfuse.workflow.summary import column_kinds, provenance, summarize, tree_records


class Study:
    """The samples of a run, and what is known about them. Faults in that show before any fit."""

    def __init__(
        self,
        source: Source,
        inputs: list[dict[str, Any]],
        data: Views,
        facts: pd.DataFrame | None,
        metadata: Path | None,
        adjust: Sequence[str],
        endpoint: Endpoint | None,
    ) -> None:
        refuse_adjusting(adjust, facts, endpoint)
        self.source, self.inputs, self.data, self.endpoint = source, inputs, data, endpoint
        self.flags = {"metadata": metadata and str(metadata), "adjust": list(adjust)}
        self.covariates = chosen_columns(facts, adjust)
        self.follow_up = None if endpoint is None else endpoint.values(facts, data)
        if facts is not None and endpoint is not None:
            facts = facts.drop(columns=list(endpoint[:2]))
        self.facts = facts

    def result(
        self, command: str, model: Any, seconds: float, record: dict[str, Any], heard: list[str]
    ) -> Result:
        """Study the model's clusters. `record` joins the summary; `heard` collects the warnings."""
        data, facts = self.data, self.facts
        survival = compare_survival(self.follow_up, model.labels_, self.covariates)
        if survival is not None:
            model.survival_reference_ = int(survival.reference)
        related = [] if facts is None or model.n_clusters_ == 1 else relations(model, facts)
        causes = artefacts(model, data)
        for caution in technical_cautions(model, related, causes):
            warn(caution)
        naming = naming_column(model, data, related)

        labels = fitted_table(model)
        labels.insert(0, "sample", model.sample_ids_)
        findings = _evidence(model) | {
            "links": [relation.record() for relation in related],
            "artefacts": [cause._asdict() for cause in causes],
            "column_kinds": column_kinds(model, data),
            "names_suggested_by": None if naming is None else naming.name,
        }
        findings |= record | survival_record(survival, self.endpoint)
        summary = summarize(command, model, data, labels, seconds, findings)
        summary |= self.flags | provenance(self.source, self.inputs, heard)
        names = names_table(model, naming)
        return Result(summary, labels, model, data, facts, survival, names=names)


def _evidence(model: Any) -> dict[str, Any]:
    """What the model itself says about its clusters, as far as its method has it."""
    found = {
        name: getattr(model, f"{name}_")
        for name in ("stability", "choices", "scaling", "n_iter", "structure", "neighbor_recall")
        if getattr(model, f"{name}_", None) is not None
    }
    if model.covariates_ is not None:
        found["covariates"] = model.covariates_.to_dict("index")
    too_few = too_few_to_tell(model)
    found |= {"no_structure": found_nothing(model) and not too_few, "too_few_samples": too_few}
    if hasattr(model, "tree_"):
        found["at_max_clusters"] = at_max_clusters(model)
        found["tree"] = tree_records(model.tree_)
    return found
