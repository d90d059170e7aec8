"""On random projects, coord agrees with plain pytest case for case, and is never greener.

COORD_PYTEST_SEEDS=0-299 tries a range of seeds in place of the usual few.
"""

import os

import pytest

from support.pytest_comparison import compare


def seeds() -> range:
    first, _, last = os.environ.get("COORD_PYTEST_SEEDS", "0-5").partition("-")
    return range(int(first), int(last or first) + 1)


@pytest.mark.parametrize("seed", seeds())
@pytest.mark.parametrize("keys", [{}, {"isolate": "none"}], ids=["warm", "company"])
def test_coord_agrees_with_pytest(project, seed, keys):
    compare(project, seed, **keys)


@pytest.mark.parametrize("seed", [70, 224])
def test_a_flaky_case_is_not_excused_along_with_another_failure_of_its_company(project, seed):
    compare(project, seed, isolate="none")
