import numpy as np

from tinylm.devices import Tensor
from tinylm.layers import Linear, rms_norm, softmax
from tinylm.quantise import quantise

VOCABULARY = 256


class Model:
    """Predicts the next byte from the last one, with random but fixed weights."""

    def __init__(self, width: int = 32, gpus: int = 1, bits: int | None = None) -> None:
        random = np.random.default_rng(seed=0)
        self.embeddings = random.standard_normal((VOCABULARY, width), dtype=np.float32)
        weights = random.standard_normal((width, VOCABULARY), dtype=np.float32) / width**0.5
        self.head = Linear(weights if bits is None else quantise(weights, bits), gpus)

    def probabilities(self, token: int) -> Tensor:
        return softmax(self.head(rms_norm(self.embeddings[token])))

    def generate(self, token: int, count: int) -> list[int]:
        tokens = [token]
        for _ in range(count):
            tokens.append(int(self.probabilities(tokens[-1]).argmax()))
        return tokens[1:]
