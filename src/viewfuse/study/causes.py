"""The words for technical causes that the clusters follow, on the page and in the terminal."""

import shlex
from collections.abc import Sequence
from typing import Any

from viewfuse.errors import examples
from viewfuse.study.artefacts import Artefact
from viewfuse.study.relations import MODERATE, STRONG, Relation
from viewfuse.study.wording import capitalized, cluster_list


def technical_cautions(
    model: Any, related: Sequence[Relation], found: Sequence[Artefact]
) -> list[str]:
    """A warning for the batch and for each other cause, with its strength and the way out."""
    adjusted = () if model.covariates_ is None else model.covariates_.index
    names = model.cluster_names_
    cautions = _batch_cautions([r for r in related if r.name not in adjusted], names)
    for cause in dict.fromkeys(x.cause for x in found):
        first, *others = (x for x in found if x.cause == cause)
        also = f" The same shows in {examples(x.view for x in others)}." if others else ""
        cautions.append(_artefact_caution(first, model.scaling_.get(first.view), names) + also)
    return cautions


def _batch_cautions(related: Sequence[Relation], names: Sequence[str]) -> list[str]:
    """The `obs` of an AnnData often records one batch under several names, so they share one."""
    linked = [
        r
        for r in related
        if r.is_technical
        and r.is_linked
        and (r.strength >= MODERATE or (r.closest and r.closest[1] >= STRONG))
    ]
    if not linked:
        return []
    first, *others = linked
    who, strength = "The clusters follow", first.strength
    if strength < MODERATE and first.closest:
        who = f"{capitalized(cluster_list(first.closest[:1], names))} follows"
        strength = first.closest[1]
    also = f" They also follow {examples(r.name for r in others)}." if others else ""
    return [
        f"{who} {first.name!r} (strength {strength:.2f} of 1), which sounds technical, so this may "
        f"be a batch effect.{also} To remove it, add --adjust {shlex.quote(first.name)}."
    ]


def _artefact_caution(found: Artefact, recipe: str | None, names: Sequence[str]) -> str:
    view = found.view
    if found.clusters is None or found.amounts is None:
        return (
            f"The clusters follow each sample's overall level in {view!r}, which makes up "
            f"{found.strength:.0%} of their differences there. If that comes from loading or "
            f"brightness, remove it with --set {shlex.quote(f'scaling.{view}=level')}."
        )
    (first, second), (own, theirs) = found.clusters, found.amounts
    other = "the other samples" if second is None else cluster_list([second], names)
    one = cluster_list([first], names)
    more = f" This was found for {found.n_pairs:,} pairs of clusters." * (found.n_pairs > 1)
    measured = (
        f"them apart with an AUC of {found.strength:.2f}, and the rest of the data with "
        f"{found.rest:.2f} (0.5 is chance).{more}"
    )
    if found.cause == "depth":
        way_out = "count them as one group, or leave out the shallowest samples"
        if recipe not in ("counts", "idf"):
            way_out = f"remove it with --set {shlex.quote(f'scaling.{view}=counts')}"
        return (
            f"The clusters follow the depth of {view!r}: the median total is {own:,.0f} in "
            f"{one} and {theirs:,.0f} in {other}. Depth tells {measured} If depth is "
            f"technical, {way_out}."
        )
    if found.cause == "panel":
        return (
            f"The clusters follow the zeros of {view!r}, as after testing with "
            f"different panels: some features hold {theirs:.0%} of the non-zero values of {other}, "
            f"but {own:.0%} of those of {one}. They tell {measured} Write NaN for "
            "what was not tested, or keep only the features that all panels have."
        )
    return (
        f"The clusters follow what is missing: {one} lacks {own:.0%} of its values in "
        f"{view}, and {other} {theirs:.0%}. The pattern of gaps tells {measured} To check, "
        "cluster again on only the views and features that both have."
    )
