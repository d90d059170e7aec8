import pytest

from tinylm import cuda


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_gpu") and cuda.is_simulated():
        pytest.skip("needs a real GPU")
