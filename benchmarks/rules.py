"""What each of AutoCluster's rules is worth: the result when it alone is switched off.

    python benchmarks/rules.py [--seeds 3]

No number of clusters is given. The public sets are those on which changes are confirmed, after
being designed on others. The generated groups are one draw of each family for each seed.
"""

from contextlib import nullcontext
from unittest.mock import patch

import corpus
import numpy as np
from common import over_seeds, print_table, seed_flags
from families import GROUPS

import viewfuse as vf
from viewfuse.metrics import ari

SETS = (  # noqa: SIM905
    """
    Wikipedia 100Leaves Wiki_fea MSRC-v1 Scene-15 Movies CiteSeer ProteinFold Hdigit all_leukemia
    beps_voters cellbench_3lines cite_pbmc10k dblp flow_mouse_lymphocytes hmp_bodysites jurkat_293t
    landsat merfish_hypothalamus_types mouse_bladder olive pair_starmap_osmfish pbmc_3chemistries
    pendigits scat sib200_en_de stackoverflow_titles tate_text texas
"""
).split()
RULES = {
    "Nothing": None,
    "Weights of views": ("clustering.learn_weights", lambda views, *_: np.ones(len(views))),
    "The views' own graphs": ("fusion._OWN_GRAPHS_WEIGHT", 0),
    "Axes of remote samples": ("components._with_remote_axes", lambda axes, *_: axes),
    "Discounting isolated samples": ("pipeline.discount_isolated", lambda found, _: found),
    "All but four resamples": ("cuts._N_CELLS", 0),
    "Agreement in the support": ("cuts._AGREEMENT_POWER", 0),
    "The eigengap in the support": ("cuts._GAP_POWER", 0),
    "Fewer clusters in small cohorts": ("cuts._SAMPLES_PER_CLUSTER", 0),
    "Islands": ("choice._most_islands", lambda *_: None),
    "Settling the borders": ("cuts.Cut.settled", lambda cut, _: cut),
}


def labels_without(rule, data, covariates=None):
    off = RULES[rule]
    with patch(f"viewfuse.auto.{off[0]}", off[1]) if off else nullcontext():
        return vf.AutoCluster(n_resamples=0).fit(data, covariates=covariates).labels_


def on_public_set(name, _):
    case = corpus.load(name)
    return [case.ari(labels_without(rule, *case)) for rule in RULES]


def on_family(name, seed):
    views, truth = GROUPS[name](np.random.default_rng(seed))
    return [100 * (ari(truth, labels_without(rule, views)) >= 0.8) for rule in RULES]


if __name__ == "__main__":
    flags = seed_flags(3)
    generated = over_seeds(on_family, list(GROUPS), flags.parse_args())
    generated = np.mean([runs for _, runs in generated], axis=(0, 1))
    flags.set_defaults(seeds=1)
    public = np.mean(
        [runs[0] for _, runs in over_seeds(on_public_set, SETS, flags.parse_args([]))], axis=0
    )
    header = ["Switched off", f"ARI, {len(SETS)} public sets", "Generated groups found, %"]
    print_table(header, zip(RULES, public, generated, strict=True))
