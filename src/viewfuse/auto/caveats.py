"""What the user must know about a fit."""

from viewfuse.auto.clustering import Clustering, Settings, Traits
from viewfuse.base.results import FEWEST_TO_JUDGE
from viewfuse.core.graphs import component_labels
from viewfuse.errors import warn
from viewfuse.views import Views


def warn_of_fit(data: Views, found: Clustering, settings: Settings, traits: Traits) -> None:
    """Warn of whatever makes the clusters other than they seem."""
    n_distinct, given = len(found.levels.labels), settings.n_clusters
    n_clusters = found.levels.cuts[found.levels.main].n_clusters
    supported = found.candidates.n_clusters[found.candidates.support.idxmax()]
    n_separate = component_labels(found.linked.fused.plain).max() + 1
    if given is None and n_distinct < FEWEST_TO_JUDGE:
        warn(
            f"{n_distinct} distinct samples are too few to tell whether there are groups, so all "
            "are in one cluster. To split them, give a number of clusters."
        )
    elif given is None and not traits.has_pattern:
        warn("There is no structure in the tissue, so all are in one cluster.")
    elif given is None and not found.has_groups:
        warn(
            "There is no structure: the samples fall apart no more readily than a single cloud "
            "would, so all are in one cluster. The levels hold the best splits all the same."
        )
    elif (
        given is None
        and settings.max_clusters
        and max(n_clusters, supported) >= settings.max_clusters
    ):
        warn(
            f"The data may hold more than the {settings.max_clusters} clusters that max_clusters "
            "allows. Raise it, or leave it out."
        )
    elif given is not None and n_separate > given > 1 and traits.patches is None:
        warn(
            f"The samples fall into {n_separate} groups that have nothing to do with each other, "
            f"but {given} clusters were asked for. Ask for {n_separate} clusters to see them all."
        )
    for view, weight in zip(data.views, found.linked.weights, strict=True):
        if weight == 0:
            warn(
                f"{view.title} gets weight 0: it does not bear out the groups of the other views. "
                "Set view_weights to make it count, or cluster it alone to see if it has its own."
            )
