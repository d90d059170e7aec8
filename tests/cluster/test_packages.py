"""Each way to install coord runs a pytest suite, far from the checkout.

Those that compile coord once more are in tests/packages.
"""

import subprocess

from support.bare_debian import SUITE, BareDebian
from support.harness import BUILD, REPO


def test_the_deb_brings_what_it_needs_and_no_mpi(project, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    subprocess.run([REPO / "packaging/deb.sh", BUILD, folder], check=True)
    (deb,) = folder.glob("coord_*.deb")
    depends = subprocess.check_output(["dpkg-deb", "--field", deb, "Depends"], text=True)
    assert "libzmq5" in depends
    assert not any(word in depends for word in ("mpi", "cuda", "nccl"))
    project.write(SUITE)
    with BareDebian(tmp_path_factory.mktemp("podman")) as debian:
        debian.install("python3-pytest", deb)
        debian.check_suite(project, "coord")
