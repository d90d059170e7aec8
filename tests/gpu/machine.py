"""What coord and nvidia-smi say about this machine."""

import glob
import json
import os
import subprocess
from pathlib import Path

DEADLINE_SECONDS = 300


def coord():
    build = os.environ.get("COORD_BUILD_DIR") or Path(__file__).resolve().parent / "../../build"
    return str(Path(build).resolve() / "bin/coord")


def output_of(*argv, env=None):
    return subprocess.run(
        argv, env=env, check=True, stdout=subprocess.PIPE, text=True, timeout=DEADLINE_SECONDS
    ).stdout


def inventory(env=None):
    return json.loads(output_of(coord(), "gpus", "--json", env=env))


def has_nvidia_device():
    return bool(glob.glob("/dev/nvidia[0-9]*"))


def query_smi(*fields):
    """A dict for each physical GPU."""
    text = output_of(
        "nvidia-smi", "--query-gpu=" + ",".join(fields), "--format=csv,noheader,nounits"
    )
    return [dict(zip(fields, line.split(", "))) for line in text.splitlines()]
