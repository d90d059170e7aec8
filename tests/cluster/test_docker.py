"""What is particular to a real Docker engine, and the files in docker/."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.daemons import KUBERNETES, Docker
from support.harness import BUILD, REPO, Project
from support.remote import check_main_job
from support.results import Run

DOCKER = REPO / "docker"
TOOLS = BUILD / "venvs/schemas/bin"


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


def test_compose_runs_the_main_job(project, docker, coord_image):
    shutil.copy(DOCKER / "compose.yaml", project.root)
    project.env |= docker.env | {"COORD_IMAGE": coord_image}
    compose = KUBERNETES / "docker-compose"
    try:
        project.call(compose, "run", "--rm", "--no-tty", "keygen")
        up = project.start(compose, "up", "--exit-code-from", "coordinator").wait()
    finally:
        project.call(compose, "down", "--timeout=0")
    run = Run(project.root / "results/run", up.exit_code, up.stdout)
    run.check_invariants()
    assert len(run.nodes_used) == 2
    check_main_job(run, run.nodes_used)


@pytest.fixture
def open_project():
    """Only root may enter pytest's folders, and maybe the build's."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, Project(Path(folder)) as project:
        shutil.copytree(BUILD / "bin", f"{folder}/bin")
        project.call("chmod", "-R", "a+rwX", folder)
        yield project


def test_under_an_agent_that_is_not_root_a_test_has_a_user_a_home_and_groups(
    open_project, docker, coord_image
):
    project, user, group = open_project, 61001, 61002
    project.env |= docker.env
    project.write(
        {
            "data": "for the group\n",
            "coord.yaml": f"""
                defaults: {{container: {{image: {coord_image}, engine: docker}}}}
                suites:
                  user: {{run: [python3, -c, 'import getpass; print(getpass.getuser())']}}
                  home: {{run: 'mkdir -p ~/.cache/x && touch made'}}
                  groups: {{run: id -Gn && cat data}}
                  memlock: {{run: ulimit -l, expect: {{output: '8192'}}}}
                  others: {{run: id www-data}}
                """,
        }
    )
    os.chown(project.root / "data", 0, group)
    (project.root / "data").chmod(0o640)
    become = ["setpriv", f"--reuid={user}", f"--regid={user}", f"--groups={Docker.GROUP},{group}"]
    coord = project.root.parent / "bin/coord"
    run = project.finish(project.start(*become, coord, "run", "--simulate", "1x2"))
    assert (run.exit_code, run.counts) == (0, {"passed": 5})
    assert (project.root / "made").stat().st_uid == user
    assert docker.containers() == []
    assert "may not raise the limit of locked memory" in run.console
