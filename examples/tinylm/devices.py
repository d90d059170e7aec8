"""The GPUs that this process was given."""

import os

import numpy as np
from numpy.typing import NDArray

from tinylm import cuda

Tensor = NDArray[np.float32]


def visible() -> list[str]:
    return [gpu for gpu in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if gpu]


def place(tensor: Tensor, index: int) -> Tensor:
    """Passes a tensor through the index-th visible GPU. A pretend GPU is host memory."""
    if not 0 <= index < len(visible()):
        raise cuda.CudaError(f"GPU {index} is not among the {len(visible())} visible ones")
    data = tensor.tobytes()
    if not cuda.is_simulated():
        data = cuda.round_trip(data, index)
    return np.frombuffer(data, dtype=tensor.dtype).reshape(tensor.shape)
