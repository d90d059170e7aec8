import os
import shutil
import subprocess
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.bare_debian import COORD_IMAGE, build_coord_image
from support.daemons import Docker
from support.images import make_images


def fail_if_skipped(report):
    """These tests run only on request, so one that can't run must not look green."""
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"a cluster test must not be skipped: {report.longrepr}"
        vars(report).pop("wasxfail", None)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    fail_if_skipped((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report():
    fail_if_skipped((yield).get_result())


@pytest.fixture(scope="session")
def docker():
    # The path of a socket can't be long.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, Docker(Path(folder)) as engine:
        os.chmod(folder, 0o755)
        make_images(engine, Path(folder))
        yield engine


@pytest.fixture(scope="session")
def coord_image(docker, tmp_path_factory):
    """docker/Dockerfile's. Podman builds it, because the tests' Docker has no network."""
    folder = tmp_path_factory.mktemp("image")
    docker("load", "--quiet", f"--input={build_coord_image(folder)}")
    shutil.rmtree(folder)
    return COORD_IMAGE


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


@dataclass
class Host:
    namespace: str
    address: str

    @property
    def enter(self):
        return ["ip", "netns", "exec", self.namespace]


@pytest.fixture
def hosts():
    """Four network namespaces. The first holds the bridge, so the machine's own is untouched."""
    assert os.geteuid() == 0, "network namespaces need root: use ./dev test-cluster"
    prefix = f"coord-{uuid.uuid4().hex[:8]}"
    made = []
    try:
        for number in range(4):
            host = Host(f"{prefix}-{number}", f"10.77.0.{number + 1}")
            ip(f"netns add {host.namespace}")
            made.append(host)
            hub = made[0].namespace
            if number == 0:
                ip(f"-n {hub} link add eth0 type bridge")
            else:
                ip(f"-n {hub} link add port{number} type veth peer eth0 netns {host.namespace}")
                ip(f"-n {hub} link set port{number} master eth0 up")
            ip(f"-n {host.namespace} address add {host.address}/24 dev eth0")
            ip(f"-n {host.namespace} link set eth0 up")
            ip(f"-n {host.namespace} link set lo up")
        yield made
    finally:
        for host in made:
            ip(f"netns delete {host.namespace}")
