"""The files of a run and their options, and reading new samples as the fitted ones were read."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.errors import InputError, examples, warn
from viewfuse.progress import stage
from viewfuse.reading.layout.fitted_layout import FittedLayout, inferred_in
from viewfuse.reading.metadata import read_metadata
from viewfuse.reading.opening import name_of
from viewfuse.reading.options import ReadOptions
from viewfuse.reading.position_columns import located
from viewfuse.reading.read import read_like
from viewfuse.views import Views
from viewfuse.views.facts import with_facts

# New samples are read as the fitted ones were. Only their labels and which of them to keep are
# matters of their own, and the model already knows each view's kind, text columns and encoder.
_REUSED = {option.name for option in fields(ReadOptions)} - {
    "label_column",
    "text_columns",
    "embed",
    "device",
}
_FIRST_READING = partial(read_like, FittedLayout())


@dataclass(frozen=True)
class Source:
    """The files of a run, and the keywords of `viewfuse.read` for them and for the `metadata`."""

    paths: tuple[Path, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    reader: Callable[..., Views] = _FIRST_READING
    metadata: Path | None = None

    @property
    def files(self) -> list[Path]:
        """The paths, and the file of labels if there is one."""
        labels = self.options.get("labels")
        return [*self.paths, *([] if labels is None else [Path(labels)])]

    @property
    def view_options(self) -> dict[str, Any]:
        """The options, less those that are given by the name of the metadata alone."""
        if self.metadata is None or (own := name_of(self.metadata)) in map(name_of, self.files):
            return self.options
        options = {
            name: {k: v for k, v in value.items() if k != own} if isinstance(value, dict) else value
            for name, value in self.options.items()
        }
        return {name: value for name, value in options.items() if value != {}}

    def read(self) -> Views:
        with stage("Reading"):
            return self.reader(*self.paths, **self.view_options)


def _reusable(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in _REUSED}


def read_facts(path: Path | None, source: Source, data: Views) -> pd.DataFrame | None:
    """The metadata of a run, from its own file and from the views', a row for each sample."""
    if path is None:
        return data.metadata
    sources = {view.name: Path(view.source).resolve() for view in data.views if view.source}
    if own := [name for name, file in sources.items() if file == path.resolve()]:
        raise InputError(
            f"{path} is the metadata, but was also read as the view {own[0]!r}, so it would shape "
            "the clusters that it is to check. Name the files of the views, not their folder."
        )
    facts = read_metadata(path, data, **_reusable(source.options))
    return facts if data.metadata is None else with_facts(facts, data.metadata)


def with_places(
    source: Source, data: Views, facts: pd.DataFrame | None, reused: Collection[str] = ()
) -> tuple[Views, pd.DataFrame | None]:
    """Follow --positions and --section. New files may lack the columns of the `reused` options."""
    options, known = ReadOptions(**_reusable(source.options)), {*([] if facts is None else facts)}
    axes, section = options.positions, options.section
    if "positions" in reused and not known.issuperset(axes or ()):
        axes = None
    if "section" in reused and (section not in known or (data.positions is None and not axes)):
        section = None
    return located(data, facts, axes, section)


def chosen_columns(facts: pd.DataFrame | None, names: Sequence[str]) -> pd.DataFrame | None:
    """The columns of the metadata that are to be adjusted for, or None if there are none."""
    if not names:
        return None
    if facts is None:
        raise InputError(
            f"--adjust {names[0]} names a column of the metadata. Add --metadata FILE."
        )
    if unknown := [name for name in names if name not in facts]:
        raise InputError(
            f"The metadata has no column {examples(unknown)} to adjust for. Choose from: "
            f"{examples(facts.columns, 20)}."
        )
    return facts[list(dict.fromkeys(names))]


def remembered(source: Source, data: Views) -> dict[str, Any]:
    """What a model keeps of how its files were read: the options given, and what was inferred."""
    return _reusable(source.view_options) | {
        "inferred": inferred_in(data, source.options.get("kinds"))
    }


def as_in_fit(model: Any, source: Source) -> Source:
    """The source, to be read with what the model's fit inferred in place of new guesses."""
    return _following(_fitted_layout(model, model.read_options_), model, source)


def _fitted_layout(model: Any, stored: dict[str, Any]) -> FittedLayout:
    return FittedLayout(model.preprocessor_.schemas, **stored.get("inferred", {}))


def _following(fit: FittedLayout, model: Any, source: Source) -> Source:
    text = [c.header for schema in model.preprocessor_.schemas for c in schema.encoding or ()]
    options = ({"text_columns": text} if text else {}) | source.options
    return replace(source, options=options, reader=partial(read_like, fit))


def read_new_samples(model: Any, source: Source, *, reuse_options: bool) -> tuple[Views, Source]:
    """The samples to assign, and the source with all the options that they were read with."""
    stored = dict(model.read_options_ if reuse_options else {})
    schemas, fit = model.preprocessor_.schemas, _fitted_layout(model, stored)
    if set(fit.turned) >= set(model.view_names_):
        # Unlike the option, the fitted layout yields to a file that plainly lies the other way.
        stored.pop("samples_in", None)
    reused = _fit_options(stored, model, source)
    source = _following(fit, model, replace(source, options=reused | source.options))
    try:
        data = source.read()
    except InputError as error:
        if not reused:
            raise
        raise InputError(
            error.message,
            f"\nThe files were read with the fit's {_flags(reused)}. Give other values, "
            "or add --ignore-fit-options.",
        ) from error
    may_be_keyed = model.sample_ids_.dtype == object and "id_column" not in source.options
    if may_be_keyed and (column := _overlooked_id_column(data, [s.feature_names for s in schemas])):
        source = replace(source, options=source.options | {"id_column": column})
        data = source.read()
        warn(f"Column {column!r} was no feature in the fit, so it is taken for the sample IDs.")
    by_view = [name for name, value in reused.items() if isinstance(value, dict)]
    if by_view and (renamed := [name for name in data.names if name not in model.view_names_]):
        warn(
            f"The fit gave {_flags(by_view)} by view name, which does not cover "
            f"{examples(renamed)}. If these need it too, give it again."
        )
    fit.check(data, source.options.get("samples_in"))
    if reused:
        data.notes.append(f"The files were read with the fit's {_flags(reused)}.")
    return data, source


def _overlooked_id_column(data: Views, fitted: Sequence[np.ndarray | None]) -> str | None:
    """The one column of distinct whole numbers that every view has and a fit had not.

    In a few rows, or in one file alone, numeric IDs look like measurements. `fitted` has the
    feature names of each fitted view.
    """
    known = [set(names) for names in fitted if names is not None]
    headers = [list(view.feature_names) for view in data.views if view.feature_names is not None]
    tables = all(
        isinstance(view.values, np.ndarray) and view.kind != "graph" for view in data.views
    )
    if data.has_ids or not tables or len(known) < len(fitted) or len(headers) < len(data.views):
        return None
    found = []
    for name in set(headers[0]).intersection(*headers).difference(*known):
        columns = [
            v.values[:, names.index(name)] for v, names in zip(data.views, headers, strict=True)
        ]
        if all((cells % 1 == 0).all() and len(set(cells)) == len(cells) for cells in columns):
            found.append(name)
    return found[0] if len(found) == 1 else None


def _fit_options(stored: dict[str, Any], model: Any, source: Source) -> dict[str, Any]:
    options = {name: stored[name] for name in stored if name in _REUSED - set(source.options)}
    given = {path.name.partition(".")[0] for path in source.paths if path.is_file()}
    if len(given) < len(source.paths) or not given <= set(model.view_names_):
        return options
    # Each file is named after a fitted view, so the other views are absent rather than renamed.
    absent = set(model.view_names_) - given
    for name, value in options.items():
        if isinstance(value, dict):
            options[name] = {view: item for view, item in value.items() if view not in absent}
        elif name == "select":
            options[name] = [view for view in value if view not in absent]
    return {name: value for name, value in options.items() if value}


def _flags(options: Iterable[str]) -> str:
    return ", ".join(f"--{name.replace('_', '-')}" for name in options)
