"""Ships a large git workspace, edits one line and ships it again, with coord and with rsync.

Both copy to a folder on this machine. coord's time is from its start to that of the first shard.
"""

import argparse
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

FILES_IN_FOLDER = 100
EDITED = "edited.txt"
MANIFEST = f"suites: {{s: {{run: 'date +%s.%N; tail -n 1 {EDITED}'}}}}\n"


@dataclass
class Cost:
    sent_bytes: float
    seconds: float


def call(argv: Sequence[object], cwd: Path, env: dict[str, str] | None = None) -> str:
    words = [str(word) for word in argv]
    return subprocess.run(
        words, cwd=cwd, env=env, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def make_workspace(root: Path, megabytes: int, files: int) -> None:
    """Every file differs, and is noise in hexadecimal, which compresses to about half."""
    dice = random.Random(1)
    for number in range(files):
        folder = root / f"folder{number // FILES_IN_FOLDER}"
        folder.mkdir(parents=True, exist_ok=True)
        text = dice.randbytes(megabytes * 1_000_000 // files // 2).hex()
        (folder / f"file{number}.txt").write_text(text)
    (root / EDITED).write_text(dice.randbytes(25_000).hex("\n", 40) + "\n")
    (root / "coord.yaml").write_text(MANIFEST)
    call(["git", "init", "-q"], root)
    # Tracked, without a second gigabyte of objects.
    call(["git", "add", "--intent-to-add", "."], root)


def ship_with_coord(coord: Path, root: Path) -> Cost:
    env = {**os.environ, "XDG_CACHE_HOME": str(root.parent / "cache")}
    began = time.time()
    said = call([coord, "run", "coord.yaml", "--simulate", "1x1", "--workspace", "ship"], root, env)
    started, last_line = (root / ".coord/last/logs/s/1/output.log").read_text().splitlines()
    if last_line != (root / EDITED).read_text().splitlines()[-1]:
        raise SystemExit("the shard did not see the edit")
    kib = sum(map(int, re.findall(r"Shipped (\d+) KiB", said)))
    return Cost(kib * 1024, float(started) - began)


def ship_with_rsync(root: Path) -> Cost:
    flags = ["--archive", "--compress", "--delete", "--no-whole-file", "--stats"]
    flags += ["--no-human-readable", "--exclude=/.git", "--exclude=/.coord"]
    began = time.time()
    said = call(["rsync", *flags, "./", root.parent / "rsync"], root)
    sent = sum(map(int, re.findall(r"Total bytes sent: (\d+)", said)))
    return Cost(sent, time.time() - began)


def median(costs: list[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.sent_bytes for cost in costs),
        statistics.median(cost.seconds for cost in costs),
    )


def show(title: str, costs: dict[str, Cost]) -> None:
    coord, rsync = costs["coord"], costs["rsync"]
    print(title)
    for name, cost in costs.items():
        print(f"  {name}  {cost.sent_bytes / 1000:12,.0f} kB  {cost.seconds:7.2f} s")
    ratios = coord.sent_bytes / rsync.sent_bytes, coord.seconds / rsync.seconds
    print(f"  ratio  {ratios[0]:12.2f}     {ratios[1]:7.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--coord", type=Path, default=Path(__file__).parents[1] / "build/bin/coord")
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--edits", type=int, default=3, help="the median of so many is shown")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch) / "root"
        make_workspace(root, options.megabytes, options.files)
        tools: dict[str, Callable[[], Cost]] = {
            "coord": lambda: ship_with_coord(options.coord.resolve(), root),
            "rsync": lambda: ship_with_rsync(root),
        }
        title = f"First run: {options.megabytes} MB in {options.files} files"
        show(title, {name: ship() for name, ship in tools.items()})
        costs: dict[str, list[Cost]] = {name: [] for name in tools}
        for edit in range(options.edits):
            with (root / EDITED).open("a") as file:
                file.write(f"edit {edit}\n")
            for name, ship in tools.items():
                costs[name].append(ship())
        show("After a one-line edit", {name: median(costs[name]) for name in tools})


if __name__ == "__main__":
    main()
