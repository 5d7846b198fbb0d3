"""A page that explains a clustering, and its plots as functions of Matplotlib axes.

Every plot takes the axes to draw on as `ax`, opens a pyplot figure without them, and returns them.
"""

from viewfuse.report.adjustment import plot_adjustment
from viewfuse.report.benchmark import plot_missing_rates
from viewfuse.report.comparison import plot_comparison
from viewfuse.report.domains import plot_composition, plot_contacts
from viewfuse.report.maps import plot_map
from viewfuse.report.markers import plot_markers
from viewfuse.report.media import plot_pictures
from viewfuse.report.page import write_report
from viewfuse.report.plots import (
    plot_candidates,
    plot_clusters,
    plot_convergence,
    plot_missing,
    plot_views,
)
from viewfuse.report.relation_plots import plot_metadata
from viewfuse.report.sample_heat_map import plot_heat_map
from viewfuse.report.survival import plot_survival
from viewfuse.report.tissue import plot_tissue
from viewfuse.report.tree import plot_tree
from viewfuse.report.validation import plot_validation

__all__ = [
    "plot_adjustment",
    "plot_candidates",
    "plot_clusters",
    "plot_comparison",
    "plot_composition",
    "plot_contacts",
    "plot_convergence",
    "plot_heat_map",
    "plot_map",
    "plot_markers",
    "plot_metadata",
    "plot_missing",
    "plot_missing_rates",
    "plot_pictures",
    "plot_survival",
    "plot_tissue",
    "plot_tree",
    "plot_validation",
    "plot_views",
    "write_report",
]
