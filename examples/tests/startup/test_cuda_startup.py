"""CUDA starts once in a process and remembers a failure, so each case starts it in a child."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import pytest

from tinylm import cuda, devices

with_gpus = pytest.mark.skipif(not devices.visible(), reason="this shard has no GPU")
without_gpus = pytest.mark.skipif(bool(devices.visible()), reason="this shard has GPUs")


def in_child(function, start_method="spawn"):
    with ProcessPoolExecutor(1, multiprocessing.get_context(start_method)) as pool:
        return pool.submit(function).result()


def start_with_an_unknown_device():
    os.environ["CUDA_VISIBLE_DEVICES"] = "GPU-none"
    return cuda.device_count()


def start_then_fork():
    assert cuda.device_count() > 0
    with pytest.raises(cuda.CudaError, match="cuInit"):
        in_child(cuda.device_count, "fork")


def test_a_child_is_given_the_gpus_of_the_shard():
    assert len(in_child(devices.visible)) == int(os.environ["EXPECTED_GPUS"])


@without_gpus
def test_starting_fails_without_gpus():
    with pytest.raises(cuda.CudaError):
        in_child(cuda.device_count)


@with_gpus
def test_starting_fails_with_an_unknown_device():
    with pytest.raises(cuda.CudaError):
        in_child(start_with_an_unknown_device)


@with_gpus
@pytest.mark.real_gpu
def test_starting_works_with_gpus():
    assert in_child(cuda.device_count) == len(devices.visible())


@with_gpus
@pytest.mark.real_gpu
def test_starting_fails_in_a_fork_of_a_process_that_has_started():
    in_child(start_then_fork)
