"""The files in docker/: their schemas, and the CPU image on a base from debootstrap.

The image takes the programs of the build folder, unless COORD_TEST_IMAGE_COMPILES is set.
"""

import json
import os
import shutil
import subprocess

import pytest

from support.bare_debian import debian_base
from support.harness import BUILD, REPO
from support.podman import CONFIGURATION
from support.remote import check_main_job
from support.results import Run

DOCKER = REPO / "docker"
TOOLS = BUILD / "venvs/schemas/bin"


def load_yaml(path):
    convert = "import json, sys, yaml; json.dump(yaml.safe_load(open(sys.argv[1])), sys.stdout)"
    return json.loads(subprocess.check_output([TOOLS / "python3", "-c", convert, path]))


@pytest.mark.parametrize(
    ("validator", "files", "key"),
    [
        (["kubernetes-validate", "--strict"], "kubernetes/*.yaml", "containers:"),
        (["check-jsonschema", "--builtin-schema=vendor.compose-spec"], "compose*.yaml", "command:"),
    ],
)
def test_the_files_fit_their_schemas(tmp_path, validator, files, key):
    command, paths = [TOOLS / validator[0], *validator[1:]], sorted(DOCKER.glob(files))
    subprocess.run([*command, *paths], check=True)
    (tmp_path / "typo.yaml").write_text(paths[0].read_text().replace(key, "z" + key))
    assert subprocess.run([*command, tmp_path / "typo.yaml"], check=False).returncode != 0


@pytest.fixture(scope="module")
def podman(tmp_path_factory):
    """The command, with a store of its own that holds coord:cpu."""
    folder = tmp_path_factory.mktemp("podman")
    (folder / "containers.conf").write_text(CONFIGURATION.format(folder=folder))
    command = ["env", f"CONTAINERS_CONF={folder}/containers.conf", "podman"]
    command += [f"--root={folder}/store", f"--runroot={folder}/run"]
    build = ["build", "--isolation=chroot", "--network=host", "--pull-never"]
    build += ["--file", DOCKER / "Dockerfile", "--tag=coord:cpu", "--build-arg=BASE=localhost/base"]
    context = REPO
    if not os.environ.get("COORD_TEST_IMAGE_COMPILES"):
        context = folder / "context"
        subprocess.run([DOCKER / "gather.sh", BUILD, context / "build/image"], check=True)
        shutil.copy(REPO / ".dockerignore", context)
        build.append("--build-arg=PROGRAMS=prebuilt")
    try:
        path = "--change=ENV PATH=/usr/sbin:/usr/bin"
        subprocess.run([*command, "import", path, debian_base(), "localhost/base"], check=True)
        subprocess.run([*command, *build, context], check=True)
        yield command
    finally:
        subprocess.run([*command, "rm", "--all", "--force", "--time=0"], check=False)
        subprocess.run([*command, "rmi", "--all", "--force"], check=False)


def test_the_image_runs_the_main_job_as_the_compose_file_says(project, hosts, podman):
    services = load_yaml(DOCKER / "compose.yaml")["services"]
    for folder in ("keys", "results"):
        (project.root / folder).mkdir()

    def start(name, host, hostname):
        service = services[name]
        volumes = service.get("volumes", [])
        volumes += [f"./keys/{key}:/run/secrets/{key}:ro" for key in service.get("secrets", [])]
        flags = [f"--volume={volume}" for volume in volumes]
        flags += [f"--network=ns:/run/netns/{host.namespace}", f"--hostname={hostname}"]
        flags += [f"--add-host=coordinator:{hosts[0].address}", f"--name={hostname}"]
        return project.start(*podman, "run", "--rm", *flags, "coord:cpu", *service["command"])

    assert start("keygen", hosts[0], "keygen").wait().exit_code == 0
    agents = [start("agent", hosts[n], f"agent{n}") for n in (1, 2)]
    coordinator = start("coordinator", hosts[0], "head").wait()
    run = Run(project.root / "results/run", coordinator.exit_code, coordinator.stdout)
    run.check_invariants()
    check_main_job(run, {"agent1", "agent2"})
    project.call(*podman, "stop", "--time=60", "agent1", "agent2")
    assert [agent.wait().exit_code for agent in agents] == [0, 0]
