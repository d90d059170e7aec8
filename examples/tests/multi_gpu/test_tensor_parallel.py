import pytest

from tinylm import devices
from tinylm.model import Model


def test_two_different_gpus_are_visible():
    assert len(set(devices.visible())) == 2


def test_two_gpus_give_the_answer_of_one():
    expected = Model(gpus=1).probabilities(65)
    assert Model(gpus=2).probabilities(65) == pytest.approx(expected, rel=1e-4)
