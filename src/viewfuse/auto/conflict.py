"""Samples whose views point to different clusters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

# The chance, before looking, that a view was measured on another sample.
_MIX_UP_PRIOR = 0.05
# Each view's scores are multiplied by the one of these that fits its labels best.
_TEMPERATURES = (1.0, 0.5, 0.25, 0.1, 0.03)


@dataclass(frozen=True, eq=False)
class Conflict:
    """Judges each view's discriminant scores, times its temperature, against the other views'."""

    temperatures: np.ndarray
    mix_up: float = _MIX_UP_PRIOR

    def __call__(self, scores: Sequence[np.ndarray], labels: np.ndarray) -> np.ndarray:
        """The chance that some view of a sample belongs to another, beyond the chance beforehand.

        `scores` has an array of clusters by samples for each view, zero where a sample lacks it.
        """
        conflict, samples = np.zeros(len(labels), np.float32), np.arange(len(labels))
        dissent = np.any([part[labels, samples] < part.max(axis=0) for part in scores], axis=0)
        if len(scores) < 2 or not dissent.any():
            return conflict
        logs = [t * part[:, dissent] for t, part in zip(self.temperatures, scores, strict=True)]
        total = sum(logs[1:], logs[0])
        # How much likelier the view is in the cluster of the other views than in any cluster.
        apart = np.max([_log_mean(part) + _log_mean(total - part) for part in logs], axis=0)
        odds = np.exp(np.minimum(_log_mean(total) - apart, 0))
        chance = self.mix_up / (self.mix_up + (1 - self.mix_up) * odds)
        conflict[dissent] = np.clip((chance - self.mix_up) / (1 - self.mix_up), 0, 1)
        return conflict


def fit_conflict(scores: Sequence[np.ndarray], labels: np.ndarray) -> Conflict:
    """Cool each view's scores until they are no surer of the labels than they deserve."""

    def loss(part: np.ndarray) -> float:
        chances = np.exp(log_softmax(part, axis=0)[labels, np.arange(len(labels))])
        # Mix-ups between two clusters would pass for an overlap of those, and hide themselves.
        kept = np.sort(chances)[int(_MIX_UP_PRIOR * len(chances)) :]
        return float(-np.log((1 - _MIX_UP_PRIOR) * kept + _MIX_UP_PRIOR / len(part)).sum())

    best = [np.argmin([loss(t * part) for t in _TEMPERATURES]) for part in scores]
    return Conflict(np.array(_TEMPERATURES, np.float32)[best])


def _log_mean(logs: np.ndarray) -> np.ndarray:
    top = logs.max(axis=0)
    return top + np.log(np.exp(logs - top).mean(axis=0))
