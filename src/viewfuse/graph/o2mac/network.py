"""One graph-convolutional encoder, a bilinear decoder for each graph, and their training."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from viewfuse.blocks import row_blocks
from viewfuse.core.device import to_device, to_numpy
from viewfuse.core.graphs import normalize_graph
from viewfuse.core.kmeans import kmeans
from viewfuse.core.scaled import ScaledMatrix
from viewfuse.progress import stage

# The constants of the authors' program.
WIDTH = 32
_NOISE = 0.1
_WEIGHT_DECAY = 1e-4
_SELF_TRAINING_WEIGHT = 0.1
_REFRESH_STEPS = 25
_SETTLED_SHARE = 1e-3

_BLOCK_CELLS, _DEVICE_BLOCK_CELLS = 1 << 18, 1 << 26


class Network:
    """``Z = Â (relu(Â X W₁) + noise) W₂``, and the logits ``Z R_v Zᵀ`` of each graph's links.

    `graphs` are symmetric, 0 or 1, with a diagonal of 1; Â is the normalised `graphs[encoded]`.
    The `attributes` side by side are X. They stay with NumPy, and so stay sparse.
    """

    def __init__(
        self,
        graphs: Sequence[sparse.csr_array],
        encoded: int,
        attributes: Sequence[ScaledMatrix],
        *,
        device: str,
        rng: np.random.Generator,
    ) -> None:
        self.attributes, self.device, self.rng = attributes, device, rng
        self.smoother = normalize_graph(graphs[encoded]).astype(np.float32)
        self.links = [self.tensor(graph.astype(np.float32).toarray()) for graph in graphs]
        n_samples = graphs[0].shape[0]
        n_links = [max(graph.nnz - n_samples, 1) for graph in graphs]
        self.link_weights = [(n_samples**2 - count) / count for count in n_links]
        self.splits = np.cumsum([matrix.shape[1] for matrix in attributes])
        self.first, self.second = self._glorot(int(self.splits[-1])), self._glorot(WIDTH)
        self.decoders = [self._glorot(WIDTH) for _ in graphs]

    @property
    def parameters(self) -> list[Any]:
        return [self.first, self.second, *self.decoders]

    def tensor(self, array: np.ndarray) -> Any:
        return to_device(np.ascontiguousarray(array, dtype=np.float32), self.device)

    def _glorot(self, n_rows: int) -> Any:
        bound = np.sqrt(6 / (n_rows + WIDTH))
        return self.tensor(self.rng.uniform(-bound, bound, (n_rows, WIDTH)))

    def encode(self, *, noisy: bool) -> Any:
        """Z. What `backward` needs of this pass is kept."""
        parts = zip(self.attributes, np.split(to_numpy(self.first), self.splits[:-1]), strict=True)
        hidden = self.smoother @ np.sum([matrix.dot(part) for matrix, part in parts], axis=0)
        self.active = hidden > 0
        hidden *= self.active
        if noisy:
            hidden += _NOISE * self.rng.standard_normal(hidden.shape, dtype=np.float32)
        self.smoothed = self.tensor(self.smoother @ hidden)
        return self.smoothed @ self.second

    def backward(self, pull: Any) -> None:
        """Set the encoder's gradients, given the gradient `pull` of the loss at the last Z."""
        self.second.grad = self.smoothed.T @ pull
        back = self.smoother @ (self.active * (self.smoother @ to_numpy(pull @ self.second.T)))
        self.first.grad = self.tensor(np.vstack([m.tdot(back).T for m in self.attributes]))

    def reconstruct(self, codes: Any, *, with_loss: bool) -> tuple[Any, float]:
        """The reconstruction loss's gradient at Z, and its value if asked for; sets the decoders'.

        Automatic differentiation would keep several n × n arrays for each graph. In closed form
        a block of logits is used up while it is still in the cache.
        """
        n_samples, pull, loss = len(codes), codes.new_zeros(codes.shape), 0.0
        cells = _BLOCK_CELLS if self.device == "cpu" else _DEVICE_BLOCK_CELLS
        for links, weight, decoder in zip(
            self.links, self.link_weights, self.decoders, strict=True
        ):
            left = codes @ decoder
            by_left = left.new_empty(left.shape)
            for rows in row_blocks(n_samples, n_samples, cells):
                logits = left[rows] @ codes.T
                if with_loss:
                    loss += _cross_entropy(logits, links[rows], weight)
                # A link's error is ω(σ − 1), and that of any other pair is σ.
                errors = logits.sigmoid_()
                errors.addcmul_(links[rows], errors.mul(weight - 1).sub_(weight))
                by_left[rows] = errors @ codes
                pull.addmm_(errors.T, left[rows])
            pull.addmm_(by_left, decoder.T)
            decoder.grad = codes.T @ by_left / n_samples**2
        return pull / n_samples**2, loss / n_samples**2


def _cross_entropy(logits: Any, links: Any, weight: float) -> float:
    from torch.nn.functional import binary_cross_entropy_with_logits as entropy

    return float(entropy(logits, links, pos_weight=logits.new_tensor(weight), reduction="sum"))


def soft_labels(codes: Any, centers: Any) -> tuple[Any, Any]:
    """Student's kernel from each sample to each centre, and q, its rows scaled to sum to 1."""
    squares = codes.square().sum(1, keepdim=True) - 2 * codes @ centers.T + centers.square().sum(1)
    kernel = 1 / (1 + squares.clamp(min=0))
    return kernel, kernel / kernel.sum(1, keepdim=True)


def self_training_pull(codes: Any, centers: Any, target: Any) -> Any:
    """The gradient at Z of the weighted divergence of q from `target`; sets that of the centres."""
    kernel, q = soft_labels(codes, centers)
    force = 2 * _SELF_TRAINING_WEIGHT * kernel * (target - q)
    centers.grad = force.sum(0)[:, None] * centers - force.T @ codes
    return force.sum(1, keepdim=True) * codes - force @ centers


def train(
    network: Network, n_clusters: int, *, learning_rate: float, max_iter: int, refine_iter: int
) -> tuple[np.ndarray, int]:
    """Train with Adam; return the loss at every 25th step, and the number of steps.

    After `max_iter` steps, at most `refine_iter` more also sharpen the clusters.
    """
    import torch

    optimizer = torch.optim.Adam(
        network.parameters, learning_rate, weight_decay=_WEIGHT_DECAY, fused=True
    )
    history: list[float] = []
    centers, target, labels = None, None, None
    with stage("Training the autoencoder", max_iter + refine_iter) as advance:
        for step in range(max_iter + refine_iter):
            codes = network.encode(noisy=True)
            if step == max_iter:
                centers = network.tensor(
                    kmeans(to_numpy(codes), n_clusters, rng=network.rng).centers
                )
                optimizer.add_param_group({"params": [centers]})
            if centers is not None and (step - max_iter) % _REFRESH_STEPS == 0:
                q = soft_labels(codes, centers)[1]
                labels, before = to_numpy(q.argmax(1)), labels
                if before is not None and np.mean(labels != before) < _SETTLED_SHARE:
                    return np.array(history), step
                target = q.square() / q.sum(0)
                target /= target.sum(1, keepdim=True)
            pull, loss = network.reconstruct(codes, with_loss=step % _REFRESH_STEPS == 0)
            if step % _REFRESH_STEPS == 0:
                history.append(loss)
            if centers is not None:
                pull += self_training_pull(codes, centers, target)
            network.backward(pull)
            optimizer.step()
            advance()
    return np.array(history), max_iter + refine_iter
