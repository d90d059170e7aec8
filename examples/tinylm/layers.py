import numpy as np

from tinylm.devices import Tensor, place


def softmax(scores: Tensor) -> Tensor:
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True), dtype=np.float32)


def rms_norm(values: Tensor) -> Tensor:
    mean_square = np.mean(values * values, axis=-1, keepdims=True)
    return np.asarray(values / np.sqrt(mean_square + 1e-6), dtype=np.float32)


class Linear:
    """A matrix product whose columns are spread over GPUs."""

    def __init__(self, weights: Tensor, gpus: int = 1) -> None:
        parts = np.array_split(weights, gpus, axis=1)
        self.parts = [place(part, index) for index, part in enumerate(parts)]

    def __call__(self, values: Tensor) -> Tensor:
        return np.concatenate([values @ part for part in self.parts], axis=-1)
