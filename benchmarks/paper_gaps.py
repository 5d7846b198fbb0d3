"""Why a published accuracy is more than 3 points from ours, as in docs/reproduction.md.

Run papers.py first. Each such method is fitted again at its best setting: with a third and with
four times its iterations, on five orders of the rows with other seeds, and on the first view alone.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_table
from reproduction import plan
from reproduction.published import POSTER, TABLE_2
from reproduction.results import Results
from reproduction.scores import measure
from reproduction.sets import Sets
from reproduction.tables import TOLERANCE

import viewfuse as vf


def trials(cells, data, k):
    """The ACC under each change. `cells` are the seeds of one setting."""
    make = getattr(vf, cells[0].method).as_published
    preset = make(k, **cells[0].settings).get_params()

    def score(data, cell, **changes):
        model = make(k, random_state=cell.seed, **cell.settings | changes)
        return measure(cell, data.labels, k, model.fit(data.with_labels(None)))["ACC"]

    def mean(data, **changes):
        return np.mean([score(data, cell, **changes) for cell in cells])

    def stopped(factor):
        if "max_iter" not in preset:
            return "–"
        rule = {"tol": 0} if "tol" in preset else {}
        return mean(data, max_iter=round(factor * preset["max_iter"]), **rule)

    def shuffled(seed):
        order = np.random.default_rng(seed).permutation(len(data))
        return score(data[order], cells[0]._replace(seed=seed))

    orders = [shuffled(seed) for seed in range(1, 6)]
    first = mean(data.with_views(data.views[:1]))
    return stopped(1 / 3), stopped(4), f"{min(orders):.1f}–{max(orders):.1f}", first


def rows(sets, methods):
    cells = plan.plan(sets.shapes)
    published = pd.concat([table.loc["ACC"].stack() for table in (TABLE_2, POSTER)])
    tuned = Results(cells, sets).best.query("column == 'tuned'")
    for best in tuned.sort_values(["row", "dataset"]).itertuples():
        paper = published.get((best.dataset, best.row), np.nan)
        if abs(best.ACC - paper) > TOLERANCE and best.row in (methods or [best.row]):
            point = ("tuned", best.row, best.dataset, best.settings)
            seeds = [cell for cell in cells if (*cell[:3], cell.settings) == point]
            found = trials(seeds, sets.load(best.dataset), sets.shapes[best.dataset].n_classes)
            yield best.row, best.dataset, paper, best.ACC, *found


if __name__ == "__main__":
    warnings.simplefilter("ignore", vf.DataWarning)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", help="only these rows of the tables")
    parser.add_argument("--cache", type=Path, default=Path(__file__).with_name("results"))
    args = parser.parse_args()
    header = "Method,Data,Published,Tuned†,Shorter,Longer,Other orders,First view"
    print_table(header.split(","), rows(Sets(plan.PAPER_SETS, {}, args.cache), args.methods))
