import numpy as np

from tinylm.devices import Tensor


def quantise(weights: Tensor, bits: int) -> Tensor:
    """Rounds each weight to the nearest one that a signed integer of `bits` bits can stand for."""
    if bits < 2:
        raise ValueError(f"quantisation needs at least 2 bits, not {bits}")
    step = np.abs(weights).max() / (2 ** (bits - 1) - 1)
    if step == 0:
        return weights
    return np.asarray(np.round(weights / step) * step, dtype=np.float32)
