import numpy as np
import pytest

from tinylm import cuda, devices


def test_one_gpu_is_visible():
    assert len(devices.visible()) == 1


def test_the_gpus_of_others_are_out_of_reach():
    with pytest.raises(cuda.CudaError, match="not among"):
        devices.place(np.ones(1, dtype=np.float32), 1)


@pytest.mark.real_gpu
def test_the_driver_sees_the_same_gpus():
    assert cuda.device_count() == len(devices.visible())


@pytest.mark.real_gpu
def test_device_memory_keeps_its_bytes():
    data = np.random.default_rng(seed=0).bytes(1 << 20)
    assert cuda.round_trip(data, 0) == data
