"""How many principal components of a view are worth keeping."""


def usual_rank(n_clusters: int, *, is_sparse: bool) -> int:
    """Sparse rows, such as words, are mostly noise and are best cut short. Dense rows bear more."""
    return max(30 if is_sparse else 64, n_clusters)
