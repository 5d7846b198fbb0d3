"""The report on one fitted model: gather the content of each level, and fill the templates."""

import os
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from viewfuse.atomic import atomic_file
from viewfuse.base.results import (
    clustered,
    clustered_samples,
    fitted_views,
    found_nothing,
    in_cluster,
    level_of,
)
from viewfuse.errors import InputError, collected_warnings
from viewfuse.preprocessing.blanks import NO_CLUSTER
from viewfuse.report import adjustment, plots
from viewfuse.report.cluster_tables import cluster_rows, doubtful_rows
from viewfuse.report.excerpt import Excerpt
from viewfuse.report.findings import NARROW_WIDTH, findings
from viewfuse.report.html import WIDTH, render, svg, without_files
from viewfuse.report.map_data import map_section
from viewfuse.study import answer
from viewfuse.study.fitted import blank_cautions, finding, has_levels
from viewfuse.study.markers import MAX_ROWS, marker_table
from viewfuse.study.scores import label_scores
from viewfuse.study.survival import Survival
from viewfuse.study.survival import survival as compare_survival
from viewfuse.study.words import with_words
from viewfuse.views import Views
from viewfuse.views.facts import in_sample_order, indexed_by_ids

# The name of a result that is none of the levels.
_RESULT = "the result"
# The templates that the page's script swaps when the reader switches the level.
_PARTS = ("answer", "findings", "methods")
# The other levels' profiles read at most this many samples. If there are more, their markers come
# from those on the maps, which spares a pass over all the data for each level.
_MAX_READ_AGAIN = 20_000


def write_report(
    model: Any,
    data: Any,
    path: str | os.PathLike[str],
    *,
    metadata: pd.DataFrame | None = None,
    survival: Survival | None = None,
    positions: Any = None,
) -> None:
    """Write one self-contained HTML page that explains a clustering. It replaces `path`.

    Parameters
    ----------
    model : a fitted viewfuse estimator
    data : what the model was fitted on
        If it has labels, the clusters are compared with them.
    path : str or path
    metadata : DataFrame, optional
        Facts about the samples, such as batch or age, to compare with the clusters. Rows are
        matched by the index or by a column of sample IDs, and without IDs by position. If it
        holds the fit's covariates, the page shows their effect before and after.
    survival : what `viewfuse.survival` returned, optional
    positions : array or DataFrame, optional
        Where the samples lie, as in `fit`, to draw their tissue. By default ``data.positions``.
    """
    if metadata is not None and not isinstance(metadata, pd.DataFrame):
        raise InputError(
            f"metadata must be a data frame, not a {type(metadata).__name__}. Open a file with "
            "pandas.read_csv(path, index_col=0)."
        )
    views = fitted_views(model, data)
    if positions is not None:
        views = views.with_positions(positions)
    facts = views.metadata if metadata is None else indexed_by_ids(metadata, model.sample_ids_)
    page = report_page(model, views, facts, None, survival)
    with atomic_file(Path(path).expanduser()) as draft:
        draft.write_text(page, encoding="utf-8")


def report_page(
    model: Any,
    data: Views,
    metadata: pd.DataFrame | None = None,
    run: Mapping[str, Any] | None = None,
    survival: Survival | None = None,
    markers: pd.DataFrame | None = None,
) -> str:
    """The page's text. `run` is the summary of a command, with its scores, warnings and files."""
    blanks, levels = blank_cautions(model), _levels(model)
    if metadata is not None:
        metadata = in_sample_order(metadata, model.sample_ids_)[in_cluster(model)]
    own = next(name for name, x in levels.items() if x is model)
    model, data = clustered_samples(model, with_words(data))
    described = {name: model if name == own else clustered(x) for name, x in levels.items()}
    run = run or label_scores(data.labels, model.labels_)
    # The maps also show the samples to check. These would bias all other figures.
    even = Excerpt(model, data).rows
    doubtful = [kind["rows"] for x in described.values() for kind in doubtful_rows(x, data)]
    drawn = Excerpt(model, data, np.unique(np.concatenate([even, *doubtful])))

    main = findings(Excerpt(model, data, even, drawn), metadata, run, survival, markers)
    heard = _other_warnings(run, data, blanks + main["cautions"])
    parts, features = {}, [main["marker_features"]]
    for name, level in described.items():
        found, more = main, heard
        if name != own:
            followed = _survival_of(levels[name], survival)
            found = _other_findings(Excerpt(level, data, even, drawn), metadata, run, followed)
            more = [f"From the run that gave {own}: {text}" for text in heard]
            features.append(found["marker_features"])
            found["cautions"][:0] = [answer.NO_EVIDENCE] * found_nothing(model)
        context = found | {
            "cautions": blanks + found["cautions"] + more,
            "level": name if len(levels) > 1 else None,
            "own_level": own,
            "has_maps": True,
        }
        parts[name] = {part: Markup(render(f"{part}.html", **context)) for part in _PARTS}
    history, convergence = finding(model, "objective_history_"), None
    if history is not None and len(history) > 1:
        convergence = svg(lambda ax: plots.plot_convergence(model, ax=ax), 2.2, 6)
    return render(
        "report.html",
        **main,
        **map_section(drawn, described, main["related"], pd.concat(features)),
        parts=parts,
        own_level=own,
        adjustment=_adjustment_figures(drawn, metadata),
        convergence=convergence,
        stopped_early=answer.stopped_early(model),
    )


def summary_html(model: Any) -> str:
    """What a model shows in a notebook. Without scripts or colours, it suits any theme."""
    blanks, model = blank_cautions(model), clustered(model)
    return render(
        "notebook.html",
        method=type(model).__name__,
        headline=answer.headline(model),
        answer=answer.first_answers(model),
        cautions=blanks + answer.cautions(model),
        clusters=cluster_rows(model),
    )


def _levels(model: Any) -> dict[str, Any]:
    """A model for each level that the page can show, by name. One of them is `model` itself."""
    own, n_levels = level_of(model), model.levels_.shape[1] if has_levels(model) else 0
    levels = {f"level_{at}": model if at == own else model.at_level(at) for at in range(n_levels)}
    return {_RESULT: model} | levels if own is None else levels


def _other_findings(
    excerpt: Excerpt,
    metadata: pd.DataFrame | None,
    run: Mapping[str, Any],
    survival: Survival | None,
) -> dict[str, Any]:
    """The `findings` of a level that is not the result, which give no warnings and no files."""
    model, data, markers = excerpt.model, excerpt.whole, None
    run = {key: run[key] for key in ("within", "command", "revised") if key in run}
    with collected_warnings(), without_files():
        if len(data) > _MAX_READ_AGAIN:
            part = copy(model)
            part.labels_ = np.full_like(model.labels_, NO_CLUSTER)
            part.labels_[excerpt.rows] = excerpt.labels
            markers = marker_table(clustered(part), excerpt.part, MAX_ROWS)
            markers.attrs["note"] += f" They come from {len(excerpt.rows):,} of the samples."
        run |= label_scores(data.labels, model.labels_)
        return findings(excerpt, metadata, run, survival, markers, _MAX_READ_AGAIN)


def _survival_of(model: Any, survival: Survival | None) -> Survival | None:
    """The same follow-up in other clusters, unless it cannot be matched to their samples."""
    with collected_warnings(), suppress(InputError):
        return None if survival is None else compare_survival(model, **survival.given)
    return None


def _other_warnings(run: Mapping[str, Any], data: Views, said: list[str]) -> list[str]:
    """The warnings of the run that the page has nowhere else."""
    found = []
    for text in dict.fromkeys(run.get("warnings", [])):
        if text not in (*data.notes, *said):
            for view in data.views:
                text = text.replace(view.title, f"View {view.name!r}")
            found.append(text)
    return found


def _adjustment_figures(excerpt: Excerpt, metadata: pd.DataFrame | None) -> list[Markup]:
    names = excerpt.model.preprocessor_.removed_names
    if not names or metadata is None or not all(name in metadata for name in names):
        return []
    frame = in_sample_order(metadata, excerpt.model.sample_ids_)[names]
    if frame.isna().any(axis=None):
        return []
    found = adjustment.measure_adjustment(excerpt, frame)
    draw = partial(adjustment.draw_adjustment, found=found)
    return [
        *(svg(partial(draw, show=stage), 3.5, WIDTH / 2) for stage in adjustment.STAGES),
        svg(partial(draw, show="variance"), 0.9 + 0.4 * len(found.shares), NARROW_WIDTH),
    ]
