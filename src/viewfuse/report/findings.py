"""What the report says of one set of clusters: those of the result, or of another level."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from viewfuse.base.results import is_revised, too_few_to_tell
from viewfuse.report import methods_text, plots, tree
from viewfuse.report.cluster_tables import cluster_rows, doubtful_rows, lacking_rows, level_rows
from viewfuse.report.domains import domain_section
from viewfuse.report.excerpt import Excerpt
from viewfuse.report.html import WIDTH, svg
from viewfuse.report.markers import RULE, Marked, draw_markers
from viewfuse.report.profiles import profile_section
from viewfuse.report.relation_plots import draw_relation
from viewfuse.report.sample_heat_map import (
    best_tracks,
    draw_heat_map,
    heat_map_height,
    shown_features,
)
from viewfuse.report.style import name_room
from viewfuse.report.survival import survival_section, verdict
from viewfuse.study import answer
from viewfuse.study.artefacts import Artefact, artefacts
from viewfuse.study.causes import technical_cautions
from viewfuse.study.domains import are_domains, patch_size
from viewfuse.study.fitted import cluster_sizes, finding, views_by_cluster
from viewfuse.study.relations import Relation, mark_features, relations, value_name
from viewfuse.study.survival import Survival
from viewfuse.study.words import has_features
from viewfuse.tables.text import n_terms
from viewfuse.views import Views

# Views and columns beyond these numbers are in the tables, but get no picture of their own.
_MAX_MARKED_VIEWS, _MAX_COLUMNS = 4, 6
# Up to this many clusters, charts fit side by side.
_MAX_SIDE_BY_SIDE = 12
# Inches that fit a window of 640 pixels.
NARROW_WIDTH = 6.2


def findings(
    excerpt: Excerpt,
    metadata: pd.DataFrame | None,
    run: Mapping[str, Any],
    survival: Survival | None,
    markers: pd.DataFrame | None,
    max_profiled: int | None = None,
) -> dict[str, Any]:
    """What the templates answer.html, findings.html and methods.html show of `excerpt.model`."""
    model, data = excerpt.model, excerpt.whole
    has_clusters, known = len(cluster_sizes(model)) > 1, None
    columns = [] if metadata is None else mark_features(relations(model, metadata), data)
    related = compared = [r for r in columns if not r.is_follow_up]
    if data.labels is not None and not pd.isna(data.labels).all():
        classes = pd.DataFrame({answer.KNOWN_LABELS: pd.Series(data.labels, dtype=object)})
        (known,) = relations(model, classes)
        related = [known, *(r for r in compared if not _is_copy(r, known, excerpt.rows))]
    marked, gaps = Marked.of(model, data, markers), excerpt.missing_shares()

    answers = answer.first_answers(model)
    if has_clusters and related:
        answers["What they match"] = answer.what_they_match(related)
    if has_clusters and not compared:
        untested = "Without metadata, a link to a batch was not tested."
        answers["What they match"] = f"{answers.get('What they match', '')} {untested}".strip()
    if survival is not None:
        answers["Survival"] = verdict(survival)
    causes = (
        [Artefact(**x) for x in run["artefacts"]] if "artefacts" in run else artefacts(model, data)
    )
    cautions = technical_cautions(model, compared, causes) + answer.cautions(model)
    return {
        "model": model,
        "method": type(model).__name__,
        "headline": answer.headline(model),
        "answer": answers,
        "cautions": cautions + answer.unknown_cautions(run),
        "notes": data.notes,
        "clusters": cluster_rows(model, marked.best, known),
        "has_fits_confidence": is_revised(model) and answer.fitted_part(model) is not None,
        "profiles": profile_section(model, data, metadata, max_profiled),
        "in_tissue": are_domains(model),
        "patch_size": patch_size(model),
        "domains": domain_section(excerpt, metadata),
        "marker_features": _measured_markers(marked, data),
        "levels": level_rows(model),
        "doubtful": doubtful_rows(model, data),
        "figures": _figures(model, gaps[gaps.max(axis=1) > 0]),
        "markers": _marker_section(excerpt, marked, related),
        "lacking": lacking_rows(data),
        "related": related,
        "related_figures": _relation_figures(model, related),
        "survival": survival_section(survival, model.cluster_names_),
        "follow_up": [r.name for r in columns if r.is_follow_up],
        "paragraph": methods_text.methods_paragraph(model, data, run),
        "call": methods_text.python_call(model),
        "choices": methods_text.choices(model),
        "run": run,
    }


def _measured_markers(marked: Marked, data: Views) -> pd.DataFrame:
    """The best markers that are numbers. A category colours a map with the rest of its column."""
    features = shown_features(marked)
    widths = {
        view.name: view.n_features - n_terms(view.encoding)
        for view in data.views
        if has_features(view)
    }
    return features[features["column"] < features["view"].map(widths)]


def _is_copy(column: Relation, known: Relation, rows: np.ndarray) -> bool:
    """Whether the known labels were taken from this column of the metadata."""
    first, second = (
        r.values.iloc[rows].astype(object).map(value_name, na_action="ignore").fillna("").tolist()
        for r in (column, known)
    )
    return first == second


def _figures(model: Any, gaps: pd.DataFrame) -> dict[str, Any]:
    """The figures that this method has the findings for."""
    n_clusters, n_views = len(cluster_sizes(model)), len(model.view_names_)
    figures: dict[str, Any] = {}
    room = name_room(model.cluster_names_)
    if n_clusters > 1:
        shown = ["size"]
        shown += [x for x in ("stability", "confidence") if finding(model, f"{x}_") is not None]
        are_few = n_clusters <= _MAX_SIDE_BY_SIDE
        size = (2.1 + room, WIDTH / 3) if are_few else (1.7 + room, NARROW_WIDTH)
        figures["clusters"] = [
            svg(lambda ax, x=x: plots.plot_clusters(model, x, ax=ax), *size) for x in shown
        ]
    if (splits := finding(model, "tree_")) is not None:
        height = 1.1 + 0.24 * min(len(splits), tree.MAX_SPLITS)
        figures["tree"] = svg(lambda ax: tree.plot_tree(model, ax=ax), height, NARROW_WIDTH)
        figures["splits_left_out"] = max(len(splits) - tree.MAX_SPLITS, 0)
    if finding(model, "candidates_") is not None and not too_few_to_tell(model):
        figures["candidates"] = svg(lambda ax: plots.plot_candidates(model, ax=ax), 2, NARROW_WIDTH)
    if n_views > 1:
        height = 0.8 + 0.28 * n_views
        figures["views"] = svg(lambda ax: plots.plot_views(model, ax=ax), height - 0.2, 6)
        if views_by_cluster(model) is not None:
            figures["views_by_cluster"] = svg(
                lambda ax: plots.plot_views(model, by_cluster=True, ax=ax),
                height + room,
                _width(n_clusters),
            )
    if len(gaps):
        draw = partial(plots.draw_missing, shares=gaps, names=model.cluster_names_)
        figures["missing"] = svg(draw, 0.8 + room + 0.28 * len(gaps), _width(n_clusters))
    return figures


def _width(n_clusters: int) -> float:
    return min(WIDTH, max(6, 2 + 0.45 * n_clusters))


def _marker_section(
    excerpt: Excerpt, marked: Marked, related: Sequence[Relation]
) -> dict[str, Any]:
    if marked.best.empty:
        return {}
    width = WIDTH / 2 if excerpt.model.n_clusters_ <= _MAX_SIDE_BY_SIDE else WIDTH
    tables = {v: marked.effects(v) for v in marked.views(excerpt.model)[:_MAX_MARKED_VIEWS]}
    features, tracks = shown_features(marked), best_tracks(related)
    names = excerpt.model.cluster_names_
    height = 0.8 + name_room(names)
    draw = partial(draw_heat_map, excerpt=excerpt, features=features, tracks=tracks)
    return {
        "rule": RULE,
        "note": marked.table.attrs["note"],
        "samples": svg(draw, heat_map_height(features, tracks, names)),
        "views": {
            view: svg(
                partial(draw_markers, table=table, names=names), height + 0.15 * len(table), width
            )
            for view, table in tables.items()
        },
    }


def _relation_figures(model: Any, related: Sequence[Relation]) -> list[Markup]:
    """The columns that go with the clusters, and those in which a batch effect would show."""
    n_clusters, figures = len(cluster_sizes(model)), []
    measured = [r for r in related if not np.isnan(r.strength)]
    telling = [r for r in measured if r.verdict != "no evidence" or r.is_technical] or measured[:2]
    for relation in telling[:_MAX_COLUMNS]:
        n_values = 5 if relation.is_number else relation.values.nunique()
        height = min(5.5, 0.9 + 0.22 * max(n_values, 3)) + name_room(model.cluster_names_)
        draw = partial(draw_relation, model=model, relation=relation)
        figures.append(svg(draw, height, WIDTH / 2 if n_clusters <= 8 else WIDTH))
    return figures
