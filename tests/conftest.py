import pytest

pytest.register_assert_rewrite("support")

from support.harness import Project  # noqa: E402


@pytest.fixture
def project(tmp_path):
    with Project(tmp_path) as project:
        yield project


@pytest.fixture(scope="class")
def shared_project(tmp_path_factory):
    """For the tests of a class that all look at one run."""
    with Project(tmp_path_factory.mktemp("shared")) as project:
        yield project
