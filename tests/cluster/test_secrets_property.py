"""Random secrets take every way out of a test, with escapes and cuts at random places."""

import json
import os
import random
import string

import pytest

from support.leaks import leaks

SEEDS = range(int(os.environ.get("SECRET_SEEDS", "3")))
TOKEN = string.ascii_letters + string.digits + "-_"
ALPHABETS = [TOKEN, TOKEN + "+/=.:[];$", TOKEN + "\"'\\<&> \t\né\U0001f511"]
ESCAPES = ["\x1b[0m", "\x1b[1;31m", "\x1b[K", "\x1b[m", "\x1b[38;5;196m"]

MANIFEST = """
    secrets: [{names}]
    setup: python3 leak.py say
    teardown: python3 leak.py say; false
    defaults: {{gpus: 0, cpus: 0}}
    suites:
      output: {{run: python3 leak.py say; false, launcher: per_rank, ranks_per_node: 2}}
      artifacts: {{run: python3 leak.py leave; false, logs: {{show: "*"}}}}
      cases: {{pytest: tests}}
      files: {{files: "named/*", run: 'ls -d "${{{{ file }}}}"; false'}}
      hang: {{run: ". ./sleepers; wait", timeout: 2s}}
      metrics: {{run: python3 leak.py measure, metrics: {metrics}}}
      coverage: {{run: "python3 leak.py cover ${{{{ matrix.n }}}}", coverage: python,
                 matrix: {{n: {numbers}}}}}
"""
LEAK = """
    import json, os, pathlib, runpy, subprocess, sys
    PLAN = json.loads(pathlib.Path("plan.json").read_text())

    def say():
        for write in PLAN["writes"]:
            os.write(1, write.encode("latin-1"))

    def leave():
        for name, text in zip(PLAN["names"], PLAN["messages"]):
            pathlib.Path(os.environ["COORD_OUT"], name).write_text(text)

    def measure():
        for n, text in enumerate(PLAN["readings"]):
            print(f"value {n}: {text} end {n}")
        values = {f"file{n}": text for n, text in enumerate(PLAN["readings"])}
        pathlib.Path(os.environ["COORD_OUT"], "metrics.json").write_text(json.dumps(values))

    def cover(n):
        runpy.run_path(f"sources/{PLAN['names'][int(n)]}.py")
        subprocess.run([sys.executable, "killed.py", PLAN["arguments"][int(n)]])

    if __name__ == "__main__":
        globals()[sys.argv[1]](*sys.argv[2:])
"""
CASES = """
    import json, os, pathlib, pytest
    PLAN = json.loads(pathlib.Path("plan.json").read_text())

    @pytest.mark.parametrize("text", PLAN["messages"])
    def test_raises(text):
        raise RuntimeError(text)

    @pytest.mark.parametrize("n", range(len(PLAN["messages"])))
    def test_skips(n):
        pytest.skip(PLAN["messages"][n])

    def test_crashes():
        print(*PLAN["messages"], flush=True)
        os._exit(3)

    @pytest.mark.parametrize("text", PLAN["arguments"])
    def test_is_left(text):
        pass
"""


def make_secrets(rng, alphabet):
    lengths = [8, rng.randint(9, 16), rng.randint(17, 60), rng.randint(61, 1500), 4000]
    # Blanks at the ends of a value are not masked.
    return {
        f"S{n}": rng.choice(TOKEN) + "".join(rng.choices(alphabet, k=size - 2)) + rng.choice(TOKEN)
        for n, size in enumerate(lengths)
    }


def dressed(rng, secret, limit):
    """With escapes in it, and placed so that keeping the ends of `limit` bytes cuts through it."""
    letters = list(secret)
    for _ in range(rng.choice([0, 1, 1 + len(secret) // 7])):
        letters.insert(rng.randrange(1, len(letters)), rng.choice(ESCAPES))
    inside = rng.randrange(min(len(secret), limit // 2))
    ends = ["~" * (limit // 2 - inside), "~" * limit]
    rng.shuffle(ends)
    return "".join(letters).join(ends)


def part_of(rng, secret, most):
    begin = rng.randrange(max(len(secret) - most, 0) + 1)
    return secret[begin : begin + most]


def make_plan(rng, values):
    lines = [dressed(rng, value, limit) for value in values for limit in (40, 2 * 16384)]
    lines += [part_of(rng, value, rng.randint(16, 40)) for value in values]
    output = "\n".join(lines).encode().decode("latin-1")
    cuts = [0, *sorted(rng.sample(range(len(output)), 3000)), len(output)]
    # What coord keeps of a message, of a command line and of a reading.
    return {
        "writes": [output[begin:end] for begin, end in zip(cuts, cuts[1:], strict=False)],
        "messages": [dressed(rng, value, limit) for limit in (500, 8192) for value in values],
        "arguments": [dressed(rng, value, rng.choice([160, 200, 260])) for value in values],
        "readings": [dressed(rng, value, 400) for value in values],
        "names": [f"f{n}{part_of(rng, v, 50)}".replace("/", "") for n, v in enumerate(values)],
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_no_piece_of_a_secret_comes_out(project, seed):
    rng = random.Random(seed)
    secrets = make_secrets(rng, ALPHABETS[seed % len(ALPHABETS)])
    plan = make_plan(rng, list(secrets.values()))
    numbers = list(range(len(secrets)))
    project.env |= secrets | {f"A{n}": text for n, text in enumerate(plan["arguments"])}
    project.write(
        {
            "plan.json": json.dumps(plan),
            "leak.py": LEAK,
            "killed.py": "import os\nos.kill(os.getpid(), 9)\n",
            "sleepers": "".join(f"sh -c 'sleep 600; :' \"$A{n}\" &\n" for n in numbers),
            "tests/test_cases.py": CASES,
            f"tests/test_{plan['names'][2].replace('.', '')}.py": "def test_a(): pass\n",
        }
    )
    for name, value in zip(plan["names"], secrets.values(), strict=True):
        project.write({f"named/{name}": "", f"sources/{name}.py": f"KEY = {value!r}\n"})
    metrics = {f"file{n}": {"unit": "s"} for n in numbers}
    metrics |= {f"line{n}": {"regex": f"(?s)value {n}: (.*) end {n}"} for n in numbers}
    manifest = MANIFEST.format(
        names=", ".join(secrets), metrics=json.dumps(metrics), numbers=numbers
    )

    process = project.start_run(manifest, "--history", "history.db")
    run = project.finish(process)

    history = project.root / "history.db"
    assert leaks(secrets, process.stdout + process.stderr, run.folder, history) == []
    # All of it did take its way.
    assert run.counts == {"passed": 11, "failed": 20, "skipped": 10}
    assert "sleep 600; :" in (run.folder / "logs/hang/1/hang-report.txt").read_text()
    assert "without saving" in run.problems
    assert len([name for name in run.line_hits() if name.startswith("sources/")]) == len(secrets)
    assert history.exists()
    assert (run.folder / "failure-logs.tar.gz").exists()
