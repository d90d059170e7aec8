import numpy as np
import pytest

from tinylm.quantise import quantise

WEIGHTS = np.linspace(-1, 1, 1001, dtype=np.float32)


@pytest.mark.parametrize(("bits", "levels"), [(2, 3), (4, 15), (8, 255)])
def test_weights_move_to_the_nearest_level(bits, levels):
    rounded = quantise(WEIGHTS, bits)
    assert len(np.unique(rounded)) == levels
    assert np.abs(rounded - WEIGHTS).max() <= 1 / (levels - 1) + 1e-6


def test_zeros_stay_zeros():
    assert not quantise(np.zeros(4, dtype=np.float32), 8).any()


def test_one_bit_is_refused():
    with pytest.raises(ValueError, match="at least 2 bits"):
        quantise(WEIGHTS, 1)
