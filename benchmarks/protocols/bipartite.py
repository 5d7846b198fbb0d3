"""RCAGL, LMVSC, SFMC and BMVC."""

from . import Protocol

SETS = ("BBC", "Wikipedia", "Reuters", "100Leaves", "Cora", "Wiki_fea")


def by_set(*figures):
    return dict(zip(SETS, figures, strict=False))


PROTOCOLS = {
    "RCAGL": Protocol(
        grid=lambda dataset, k: [
            {"n_anchors": m, "penalty": penalty}
            for m in (k, 2 * k, 3 * k)
            for penalty in (1, 100, 1000, 1e6)
        ],
        noted=by_set(
            (48.32, 62.34),
            (30.45, 33.77),
            (46.50, 47.58),
            (66.38, 76.31),
            (48.38, 49.08),
            (30.53, 31.33),
        ),
    ),
    "LMVSC": Protocol(
        grid=lambda dataset, k: [
            {"n_anchors": m, "penalty": penalty}
            for m in sorted({k, 50, 100})
            for penalty in (0.01, 1, 100)
        ],
        noted=by_set(53.43, 57.43, 47.92, 65.81, 41.95, 57.71),
    ),
    "SFMC": Protocol(
        grid=lambda dataset, k: [{}],
        noted=by_set(33.28, 47.91, 17.92, 70.88),
    ),
    # No grid was released. The ranges are the mean ± one standard deviation over five seeds.
    "BMVC": Protocol(
        grid=lambda dataset, k: [{"n_anchors": 150}],
        noted=by_set((53.6, 60.2), (24.3, 26.5), (42.3, 46.5), (76.9, 80.1)),
    ),
}
