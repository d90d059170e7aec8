"""`coord repro` of shards that need Podman or Open MPI."""

import tempfile
from pathlib import Path

from support.images import BARE, make_images
from support.podman import Podman


def test_it_runs_in_the_same_container_with_only_its_own_variables(project):
    project.env |= {"TOKEN": "s3cret-value", "OF_THE_HOST": "1"}
    project.write(
        {
            "data/weights": "heavy",
            "check.sh": """
                [ -e /run/.containerenv ] && [ ! -e /usr/lib ] || exit 1
                echo "$(cat /data/weights) $A $B ${#TOKEN} [$OF_THE_HOST] $CUDA_VISIBLE_DEVICES $1"
                exit 6
                """,
        }
    )
    # Podman refuses a long path for its state.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        podman = Podman(Path(folder))
        make_images(podman, Path(folder))
        project.env |= podman.env
        run = project.run(
            f"""
            secrets: [TOKEN]
            setup: echo B=2 >> "$COORD_ENV"
            suites:
              s:
                container: {{image: {BARE}, engine: podman, mounts: ['data:/data:ro']}}
                env: {{A: "it's"}}
                gpus: 2
                run: [sh, check.sh, word]
            """
        )
        again = project.coord("repro", "s")
        assert (again.exit_code, again.stdout) == (6, run["s"].attempt.output)
        assert again.stdout == "heavy it's 2 12 [] 0,1 word\n"
        assert podman.containers() == []


def test_mpi_ranks_get_their_variables(project):
    project.run(
        """
        suites:
          s: {launcher: mpi, gpus: 2, run: 'echo "$RANK $OMPI_COMM_WORLD_RANK $WORLD_SIZE"'}
        """
    )
    again = project.coord("repro", "s")
    assert (again.exit_code, sorted(again.stdout.splitlines())) == (0, ["0 0 2", "1 1 2"])
