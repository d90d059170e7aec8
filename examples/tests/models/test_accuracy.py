"""Run once for each entry of manifests/model-matrix.yaml, which sets the variables."""

import os

import numpy as np

from tinylm import devices
from tinylm.model import VOCABULARY, Model


def test_quantisation_barely_moves_the_predictions():
    width, bits = int(os.environ["MODEL_WIDTH"]), int(os.environ["QUANT_BITS"])
    exact = Model(width)
    rounded = Model(width, gpus=len(devices.visible()), bits=bits)
    distances = [
        np.abs(rounded.probabilities(token) - exact.probabilities(token)).sum() / 2
        for token in range(VOCABULARY)
    ]
    assert 0 < np.mean(distances) < float(os.environ["MAX_DRIFT"])
