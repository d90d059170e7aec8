"""A stand-in for Docker and Podman, which records what it is told."""

import json
import sys

# It runs the container's keeper as a plain process, with only the image's variables.
STAND_IN = f"""#!{sys.executable}
import json, os, sys
engine, words = os.path.basename(sys.argv[0]), sys.argv[1:]
with open(os.path.join(os.path.dirname(sys.argv[0]), "calls"), "a") as calls:
    calls.write(json.dumps([engine, *words]) + "\\n")
if os.environ.get("REFUSE") == f"{{engine}} {{words[0]}}":
    print("Error response from daemon: pull access denied", file=sys.stderr)
    sys.exit(125)
if words[0] == "run":
    os.execve(words[-2], words[-2:], {{"PATH": "/usr/bin:/bin"}})
"""


def install_engines(project, *engines):
    """They are all that is on PATH, so no real engine is ever called."""
    folder = project.root.parent / "engines"
    folder.mkdir()
    (folder / "calls").touch()
    for engine in engines:
        (folder / engine).write_text(STAND_IN)
        (folder / engine).chmod(0o755)
    project.env["PATH"] = str(folder)

    def calls(verb):
        recorded = map(json.loads, (folder / "calls").read_text().splitlines())
        return [call for call in recorded if call[1] == verb]

    return calls


def values_of(call, flag):
    return [word.partition("=")[2] for word in call if word.startswith(f"{flag}=")]
