"""CGD, SMSC, O2MAC, SNF, WNN and the baselines."""

from . import Protocol

SDSNE_SETS = ("BBCSport", "MSRC-v1", "100Leaves", "3Sources", "Scene-15")
MAGIC_SETS = ("BBC", "Wikipedia", "Reuters", "100Leaves", "Cora", "Wiki_fea")


def by_set(names, *figures):
    return dict(zip(names, figures, strict=False))


def no_search(dataset, k):
    return [{}]


def both_scalings(dataset, k):
    return [{"scaling": "zscore"}, {"scaling": "unit"}]


PROTOCOLS = {
    "CGD": Protocol(
        grid=no_search,
        noted=by_set(SDSNE_SETS, 97.4, 90.0, 85.9, 78.7),
    ),
    # The paper's grid is not known. MSRC-v1 is the one result that comes with the program.
    "SMSC": Protocol(
        grid=lambda dataset, k: [{"penalty": penalty} for penalty in (8, 32, 128)],
        kmeans_runs=50,
        noted=by_set(MAGIC_SETS, 88.3, 30.0, 47.7, 70.3) | {"MSRC-v1": 87.62},
    ),
    # The ranges are the mean ± one standard deviation over three seeds, without self-training.
    "O2MAC": Protocol(
        grid=no_search,
        noted=by_set(SDSNE_SETS, (95.8, 96.2), (67.3, 75.5), (49.3, 56.7), (59.2, 62.2)),
    ),
    "SNF": Protocol(grid=both_scalings, noted=by_set(SDSNE_SETS, 97.4, 92.9, 84.4, 60.4)),
    "WNN": Protocol(grid=both_scalings, noted=by_set(SDSNE_SETS, 96.7, 88.1, 60.5, 71.6)),
    "JoinedKMeans": Protocol(grid=no_search),
    "JoinedSpectral": Protocol(grid=no_search),
}
