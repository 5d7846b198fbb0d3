"""Which fits the tables need."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from protocols import bipartite, graph, magic, sdsne, subspace

from reproduction.published import POSTER, TABLE_2, TABLE_3, sets_of
from viewfuse.methods import METHODS

PROTOCOLS = {
    name: protocol
    for group in (magic, subspace, bipartite, sdsne, graph)
    for name, protocol in group.PROTOCOLS.items()
}
CLASSES = [method.class_name for method in METHODS.values()]
MAGIC_SETS, SDSNE_SETS = sets_of(TABLE_2), sets_of(POSTER)
PAPER_SETS = list(dict.fromkeys(MAGIC_SETS + SDSNE_SETS))
# The paper does not say which Cora it used, so its methods run on three. The first fits best.
CORAS = ["Cora-directed", "Cora-4view", "Cora"]
SETS = [*PAPER_SETS, *CORAS[1:]]

CONVERGENCE_SET, CONVERGENCE_STEPS = "Wiki_fea", range(1, 21)
# These form n × n arrays, so they run last, and their defaults with one seed.
QUADRATIC = ("CGD", "SMSC", "O2MAC", "SNF")
_N_SEEDS = 3
# These have no restarts, and their reference figures are means over so many seeds.
_PROTOCOL_SEEDS = {"BMVC": 5, "O2MAC": 3}
# Without --full, these grids are cut down to the points that have these values.
SHORTCUTS: dict[tuple[str, str], dict[str, Any]] = {
    ("RCAGL", "100Leaves"): {"n_anchors": 100, "penalty": 1e6},
    ("O2MAC", "Scene-15"): {"seed": 0},
}


class Shape(NamedTuple):
    """A data set's size."""

    n_samples: int
    n_classes: int


class Cell(NamedTuple):
    """One fit. `column` is "tuned", "defaults" or "convergence"; `row` is its name in a table."""

    column: str
    row: str
    dataset: str
    method: str
    settings: dict[str, Any]
    seed: int = 0
    kmeans_runs: int = 0


def plan(shapes: Mapping[str, Shape], *, full: bool = False) -> list[Cell]:
    """Every fit on these data sets, roughly from the cheapest to the dearest."""
    cells = [cell for name, shape in shapes.items() for cell in _cells(name, shape.n_classes, full)]
    return sorted(cells, key=lambda cell: (is_dear(cell), shapes[cell.dataset].n_samples))


def is_dear(cell: Cell) -> bool:
    """Whether the fit works on all pairs of samples."""
    return cell.method in QUADRATIC or cell.row in ("SDSNE-sc", "SDSNE-km")


def _cells(dataset: str, k: int, full: bool) -> Iterator[Cell]:
    for row, protocol in PROTOCOLS.items():
        if dataset not in (*protocol.noted, *_sets_for(row)):
            continue
        method, kept = protocol.method or row, {} if full else SHORTCUTS.get((row, dataset), {})
        for settings in protocol.grid(dataset, k):
            for seed in range(_PROTOCOL_SEEDS.get(row, 1)):
                if kept.items() <= {**settings, "seed": seed}.items():
                    yield Cell("tuned", row, dataset, method, settings, seed, protocol.kmeans_runs)
    for method in CLASSES if dataset in PAPER_SETS else []:
        for seed in range(1 if method in QUADRATIC else _N_SEEDS):
            yield Cell("defaults", method, dataset, method, {}, seed)
    if dataset == CONVERGENCE_SET:
        for steps in CONVERGENCE_STEPS:
            yield Cell("convergence", "MAGIC", dataset, "MAGIC", {"max_iter": steps})


def _sets_for(row: str) -> list[str]:
    """The sets of the tables in which a protocol appears."""
    name = row.partition(",")[0]
    if name.startswith("Joined"):
        return PAPER_SETS
    if name in TABLE_2:
        return [*MAGIC_SETS, *CORAS[1:]]
    if name.startswith("SMVSC"):
        return MAGIC_SETS
    return sets_of(TABLE_3) if name in TABLE_3 else SDSNE_SETS
