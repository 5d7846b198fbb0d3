"""The survival columns of a run: keep them from the fit, check them before it, and test after."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from viewfuse.blocks.stored import gather_rows, map_rows
from viewfuse.errors import InputError, examples, warn
from viewfuse.preprocessing.blanks import NO_CLUSTER
from viewfuse.preprocessing.schema import fitted_columns
from viewfuse.progress import stage
from viewfuse.study.survival import Survival, has_follow_up, survival
from viewfuse.study.survival_input import as_events, as_times, follow_up_columns
from viewfuse.study.words import has_features
from viewfuse.tables.text import n_terms
from viewfuse.views import View, Views
from viewfuse.views.facts import with_facts
from viewfuse.views.kinds import dense
from viewfuse.views.view import make_view, some_columns

# A wider view is an assay, in which EFS is a gene and not event-free survival.
_MAX_CLINICAL_COLUMNS = 200
_CHECKED_ROWS = 1000


class Endpoint(NamedTuple):
    """The columns of --survival, the event's value if the user named one, and --survival-adjust."""

    time: str
    event: str
    meaning: str | None = None
    adjust: Sequence[str] = ()

    def values(self, facts: pd.DataFrame | None, data: Views) -> pd.DataFrame:
        """The two columns as numbers and then those to adjust for, once all can be analysed."""
        if facts is None:
            raise InputError(
                f"--survival names the columns {examples(self[:2])}, which the files lack. Add "
                "--metadata FILE."
            )
        if unknown := [name for name in self[:2] if name not in facts]:
            raise InputError(
                f"The metadata has no column {examples(unknown)} for --survival. Choose from: "
                f"{examples(follow_up_columns(facts) or facts.columns, 20)}."
            )
        times, events = as_times(facts[self.time]), as_events(facts[self.event], self.meaning)
        has_follow_up(times, events)
        columns = {name: self._covariate(name, facts, data) for name in self.adjust}
        return pd.DataFrame({self.time: times, "_event": events} | columns, facts.index)

    def _covariate(self, name: str, facts: pd.DataFrame, data: Views) -> Any:
        """A column of the metadata, or of a view, in which it stays."""
        if name in self[:2]:
            raise InputError(f"--survival-adjust {name} is a column of --survival. Leave it out.")
        if name in facts:
            return facts[name].array
        for view in data.views:
            if name in headers_of(view):
                return columns_of(view, [name])[name].array
        raise InputError(
            f"Neither the metadata nor a view has a column {name!r} for --survival-adjust. The "
            f"metadata has: {examples(facts.columns, 20)}."
        )


def compare_survival(
    values: pd.DataFrame | None,
    clusters: Any,
    covariates: pd.DataFrame | None,
    reference: int | None = None,
) -> Survival | None:
    """Analyse the `values` of an endpoint. The tables and `clusters` are in the samples' order."""
    if values is None:
        return None
    labels = pd.Series(np.asarray(clusters), values.index)
    if covariates is not None:
        more = covariates.drop(columns=values.columns, errors="ignore")
        values = pd.concat([values, more.set_axis(values.index)], axis=1)
    # The fit or the prediction has named the samples that are in no cluster.
    if not (placed := labels.to_numpy() != NO_CLUSTER).all():
        labels, values = labels[placed], values[placed]
    covariates = values.iloc[:, 2:] if values.shape[1] > 2 else None
    with stage("Comparing survival"):
        return survival(
            labels, values.iloc[:, 0], values.iloc[:, 1], covariates, reference=reference
        )


def validate_survival(
    model: Any,
    values: pd.DataFrame | None,
    clusters: pd.Series,
    covariates: pd.DataFrame | None,
    is_new: np.ndarray,
) -> Survival | None:
    """`compare_survival` in the new samples, against the reference cluster of the study."""
    if values is None:
        return None
    is_followed = values.iloc[:, :2].notna().all(axis=1).to_numpy() & (clusters != NO_CLUSTER)
    if (is_new & is_followed).any():
        clusters = clusters.where(is_new, NO_CLUSTER)
    else:
        warn("All samples with follow-up were in the fit, so their survival validates nothing.")
    # A fit without --survival has no reference, and its largest cluster serves in every cohort.
    largest = np.bincount(model.labels_[model.labels_ != NO_CLUSTER]).argmax()
    reference = int(getattr(model, "survival_reference_", largest))
    return compare_survival(values, clusters, covariates, reference)


def survival_record(found: Survival | None, endpoint: Endpoint | None) -> dict[str, Any]:
    """The entry of summary.json, if there is one."""
    if found is None or endpoint is None:
        return {}
    names = (
        "p_value",
        "statistic",
        "n_permutations",
        "adjusted_p_value",
        "reference",
        "covariates",
    )
    table = found.hazard_ratios.reset_index()
    record = {"time": endpoint.time, "event": endpoint.event, "event_value": endpoint.meaning}
    record |= {name: getattr(found, name) for name in names}
    return {"survival": record | {"clusters": table.to_dict("records")}}


def refuse_adjusting(
    adjust: Sequence[str], facts: pd.DataFrame | None, endpoint: Endpoint | None
) -> None:
    """A covariate reaches the fit, which survival must not."""
    named = endpoint[:2] if endpoint else ()
    alike = follow_up_columns(facts) if adjust and facts is not None else []
    for name in adjust:
        if name in named or name in alike:
            raise InputError(
                f"--adjust {name} would let survival shape the clusters that it is to test. Leave "
                f"it out{'' if name in named else ', or rename the column if it is no follow-up'}."
            )


def refuse_fitted(model: Any, endpoint: Endpoint | None) -> None:
    """Clusters that were made from survival would pass its test in any cohort."""
    if endpoint is None:
        return
    used = fitted_columns(model.preprocessor_.schemas) | {
        c.name for c in model.preprocessor_.covariates
    }
    if names := [name for name in endpoint[:2] if name in used]:
        raise InputError(
            f"The model was fitted on {examples(names)}, so its clusters cannot be tested against "
            "survival. Cluster again with --survival, which keeps these columns out of the fit."
        )


def without_follow_up(
    data: Views, facts: pd.DataFrame | None, endpoint: Endpoint | None, *, guess: bool = True
) -> tuple[Views, pd.DataFrame | None]:
    """Move the endpoint's columns, and with `guess` other follow-up, from the views to the facts.

    Without an endpoint nothing moves, and columns that look like follow-up get a warning.
    """
    views, notes = [], []
    for view in data.views:
        names = _look_alikes(view) if guess else []
        if endpoint is None and names:
            warn(
                f"{view.title} has {examples(names, 6)}, which look like follow-up. They shape the "
                "clusters, so these cannot be tested against survival. To keep them out of the "
                "fit, name them with --survival TIME,EVENT."
            )
        named = [name for name in endpoint[:2] if name in headers_of(view)] if endpoint else []
        if endpoint is None or not (names := list(dict.fromkeys(named + names))):
            views.append(view)
            continue
        taken = columns_of(view, names).set_axis(data.sample_ids)
        facts = taken if facts is None else with_facts(facts, taken)
        views += _rest(view, names)
        notes.append(f"{view.title}: {examples(names, 6)} hold follow-up, so are no features.")
        warn(notes[-1])
    if not views:
        raise InputError("The files hold nothing but follow-up. Add the views to cluster on.")
    if notes:
        data = data.with_views(views)
        data.notes = data.notes + notes
    return data, facts


def _number_names(view: View) -> list[str]:
    if view.feature_names is None or not has_features(view):
        return []
    return list(view.feature_names[: view.n_features - n_terms(view.encoding)])


def headers_of(view: View) -> list[str]:
    """The columns of numbers and of text that a view came with."""
    return _number_names(view) + ([] if view.text is None else list(view.text.columns))


def _look_alikes(view: View) -> list[str]:
    if not 0 < len(headers := headers_of(view)) <= _MAX_CLINICAL_COLUMNS:
        return []
    top = view.take(np.arange(min(len(view.observed), _CHECKED_ROWS)), load=True)
    found = follow_up_columns(columns_of(top, headers))
    # One column alone may be a measurement with an unlucky name.
    return found if len(found) > 1 else []


def columns_of(view: View, names: Collection[str]) -> pd.DataFrame:
    """Some of those, as they were given."""
    places = {name: at for at, name in enumerate(_number_names(view)) if name in names}
    numbers = gather_rows(partial(_dense_columns, list(places.values())), view.values)
    table = pd.DataFrame(np.where(view.observed[:, None], numbers, np.nan), columns=list(places))
    for name, column in () if view.text is None else view.text.items():
        if name in names:
            table[name] = column.to_numpy()
    return table


def _dense_columns(places: list[int], values: Any) -> np.ndarray:
    return dense(values[:, places])


def _rest(view: View, names: Collection[str]) -> list[View]:
    """The view as if its file had lacked these columns, or none if nothing else is in it."""
    numbers = view.numbers_only()
    places = [at for at, name in enumerate(_number_names(view)) if name not in names]
    encoding = [column for column in view.encoding if column.header not in names]
    if not places and not encoding:
        return []
    rest = make_view(
        view.name,
        map_rows(partial(some_columns, places), numbers.values),
        sample_ids=view.sample_ids,
        feature_names=np.array(_number_names(view), dtype=object)[places],
        observed=numbers.observed,
        source=view.source,
        text=None if view.text is None else view.text.drop(columns=names, errors="ignore"),
        text_columns=[column.header for column in encoding] or ["none"],
        column_kinds={**view.column_kinds, **{c.header: c.kind for c in encoding}},
    )
    return [replace(rest, notes=view.notes, id_column=view.id_column, turned=view.turned)]
