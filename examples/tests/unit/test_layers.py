import numpy as np
import pytest

from tinylm.layers import Linear, rms_norm, softmax


@pytest.mark.parametrize("offset", [0, 1000])
def test_softmax_does_not_overflow(offset):
    scores = np.log(np.float32([1, 3])) + offset
    assert softmax(scores) == pytest.approx([0.25, 0.75], abs=1e-4)


def test_rms_norm_keeps_the_direction():
    assert rms_norm(np.float32([1, -7])) == pytest.approx([0.2, -1.4])


def test_linear_multiplies():
    layer = Linear(np.float32([[1, 2], [3, 4]]))
    assert layer(np.float32([1, 10])).tolist() == [31, 42]
