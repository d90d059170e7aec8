"""`gpu_memory`: shards share a card by its memory, and keep their verdicts."""

import json
import sqlite3

import pytest

from support.fake_gpus import CARD, FakeGpus

CARD_MIB = 22528
WAIT = """
    import os, time
    from pathlib import Path

    def until(name):
        while not Path(name).exists():
            time.sleep(0.01)

    def sampled():
        time.sleep(0.6)
"""


def manifest(keys="gpu_memory: auto"):
    return f"suites:\n  unit: {{pytest: tests, preload: none, {keys}}}\n"


def write_tests(project, **bodies):
    project.write({"tests/card.py": CARD, "tests/wait.py": WAIT})
    for name, body in bodies.items():
        lines = "".join(f"    {line}\n" for line in body.split("\n"))
        head = "import os, time, pytest\nfrom card import *\nfrom wait import *\n"
        project.write({f"tests/test_{name}.py": f"{head}def test_it():\n{lines}"})


def holding(mib):
    return f"hold({mib})\nsampled()"


def run(project, text=None, jobs=8):
    return project.run(text or manifest(), "--jobs", jobs, simulate=None)


def shard(result, name):
    return result[f"unit/tests/test_{name}.py"]


def most_at_once(attempts):
    return max(sum(b.start <= a.start < b.end for b in attempts) for a in attempts)


def controls_of(result):
    return [line for line in result.console.splitlines() if line.startswith("CONTROL")]


@pytest.fixture
def gpus(project):
    return FakeGpus(project, "l4")


def test_a_size_is_reserved_whatever_the_card(project):
    cards = [("l4", 23034), ("h100", 81559), ("small", 4096)]
    nodes = [{"name": n, "gpus": [{"model": n, "memory_mib": mib}]} for n, mib in cards]
    project.write({"pool.json": json.dumps({"nodes": nodes})})
    text = (
        "suites: {a: {gpu_memory: 8GB, run: sleep 1, matrix: {i: [1,2,3,4,5,6,7,8,9,a,b,c,d,e]}}}"
    )
    result = project.run(text, "--jobs", 16, simulate="pool.json")
    on = {n: [a for a in result.attempts if n in a.gpus] for n, _ in cards}
    assert (most_at_once(on["l4"]), most_at_once(on["h100"]), on["small"]) == (3, 10, [])
    assert result.outcome == "passed"


@pytest.mark.parametrize(("where", "expected"), [("1x1", 2), ("1x4", 4)])
def test_a_neighbour_needs_a_cpu_slot_but_an_idle_gpu_takes_a_shard_anyway(
    project, where, expected
):
    text = "suites: {a: {gpu_memory: 1GiB, run: sleep 0.3, matrix: {i: [1,2,3,4,5,6]}}}"
    assert most_at_once(project.run(text, "--jobs", 2, simulate=where).attempts) == expected


def test_shards_of_several_gpus_share_each_of_them(project):
    text = "suites: {a: {gpus: 2, gpu_memory: 30GiB, run: sleep 0.3, matrix: {i: [1,2,3]}}}"
    assert most_at_once(project.run(text, "--jobs", 8).attempts) == 2


@pytest.mark.parametrize(
    "keys",
    [
        "exclusive: true",
        "metrics: {speed: {regex: 'speed (\\d+)'}}",
        "gpus: all",
        "gpu_memory: none",
    ],
)
def test_some_shards_stay_alone(project, keys):
    text = f"""
        defaults: {{gpu_memory: 1GiB}}
        suites:
          a: {{run: echo speed 1; sleep 0.1, matrix: {{i: [1, 2]}}, {keys}}}
    """
    result = project.run(text, "--jobs", 8, simulate="1x1")
    assert (result.outcome, most_at_once(result.attempts)) == ("passed", 1)


@pytest.mark.parametrize("keys", ["gpu_memory: 1GiB", "gpus: 0.25"])
def test_a_card_in_exclusive_process_mode_is_not_shared(project, keys):
    FakeGpus(project, "l4+exclusive")
    result = run(project, f"suites: {{a: {{run: sleep 0.1, matrix: {{i: [1, 2]}}, {keys}}}}}")
    assert (result.outcome, most_at_once(result.attempts)) == ("passed", 1)


@pytest.mark.parametrize(
    ("keys", "hint"),
    [("gpus: 8GB", '"gpu_memory"'), ("gpu_memory: 8", "like 8GiB"), ("gpu_memory: 0GiB", "auto")],
)
def test_a_wrong_size_is_refused_with_a_hint(project, keys, hint):
    project.write({"coord.yaml": f"suites: {{a: {{run: 'true', {keys}}}}}"})
    checked = project.coord("check", "coord.yaml")
    assert checked.exit_code == 2
    assert hint in checked.stderr


def test_auto_measures_alone_and_then_shares_but_for_what_has_changed_or_grabs(project, gpus):
    write_tests(
        project, a=holding(4000), b=holding(4000), c=holding(4000), jax=holding(CARD_MIB * 3 // 4)
    )
    first = run(project, manifest("gpus: 1"))
    assert most_at_once(first.attempts) == 1
    assert "with `gpu_memory: auto`, at best" in first.console
    assert "unit/tests/test_jax.py took 75%" in first.console
    assert "XLA_PYTHON_CLIENT_PREALLOCATE=false" in first.console
    assert "`gpu_memory: auto`" in project.coord("plan", "coord.yaml", "--jobs", 8).stdout

    write_tests(project, c=holding(4001))
    second = run(project)
    shares = {name: shard(second, name).attempt.gpu_share for name in ("a", "b", "c", "jax")}
    assert shares == {"a": 0.209, "b": 0.209, "c": 1, "jax": 1}
    assert shard(second, "a").attempt.overlaps(shard(second, "b").attempt)
    assert shard(second, "a").attempt.peak_gpu_memory_mib == 4000
    assert shard(run(project), "c").attempt.gpu_share == 0.209


def test_without_process_ids_only_shards_that_ran_alone_teach(project):
    FakeGpus(project, "l4+no_processes")
    write_tests(project, a=holding(4000), b=holding(2000))
    assert shard(run(project), "a").attempt.peak_gpu_memory_mib == 4000
    for _ in range(2):
        shared = shard(run(project), "a").attempt
        assert (shared.gpu_share, shared.peak_gpu_memory_mib) == (0.209, None)


def test_a_card_that_one_shard_keeps_busy_is_not_shared(project, gpus):
    write_tests(project, a=holding(1000), b=holding(1000))
    gpus.write("util-0", 97)
    run(project)
    assert most_at_once(run(project).attempts) == 1


def test_no_neighbour_joins_while_a_shard_uses_more_than_it_reserved(project, gpus):
    write_tests(
        project,
        big="hold(18000)\nsampled()\nopen('grown', 'w')\nuntil('first')\nsampled()",
        first="until('grown')\nopen('first', 'w')",
        late="hold(6000)",
    )
    estimates = zip(("big", "first", "late"), (30, 20, 10), strict=True)
    rules = ", ".join(f"{{match: {{id: '*{n}*'}}, estimate: {s}s}}" for n, s in estimates)
    result = run(project, manifest(f"gpu_memory: 10GiB, overrides: [{rules}]"))
    assert set(result.outcomes.values()) == {"passed"}


def test_neighbours_must_fit_the_memory_of_the_host(project, gpus):
    write_tests(project, a=holding(1000), b=holding(1000))
    project.run(manifest(), "--history", "h.db", simulate=None)
    with sqlite3.connect(project.root / "h.db") as history:
        assert history.execute("SELECT min(host_mib) FROM footprints").fetchone()[0] > 5
        history.execute("UPDATE footprints SET host_mib = 100000000")
    result = project.run(manifest(), "--history", "h.db", "--jobs", 8, simulate=None)
    assert {attempt.gpu_share for attempt in result.attempts} == {0.053}
    assert most_at_once(result.attempts) == 1


class TestBesideANeighbourThatSpikes:
    # It has its memory for as long as the other test's first attempt runs.
    HOG = "hold(20000)\nopen('hog', 'w').write(str(os.getpid()))\nuntil('done')"
    FIRST = "first = not os.path.exists('done')\nif first: until('hog')\n"
    DONE = "fits = try_to_hold(4000)\nopen('done', 'w')\n"

    def run(self, project, body, keys="gpu_memory: 5GiB"):
        write_tests(project, hog=self.HOG, victim=self.FIRST + self.DONE + body)
        return run(project, manifest(keys))

    def test_a_lack_of_memory_is_excused_by_one_pass_alone_and_then_it_stays_alone(
        self, project, gpus
    ):
        result = self.run(project, "assert fits, 'CUDA out of memory'")
        victim = shard(result, "victim")
        assert (victim.outcome, result.exit_code, controls_of(result)) == ("flaky", 0, [])
        assert "beside other tests on its GPU" in victim.reason
        assert [attempt.gpu_share < 1 for attempt in victim.attempts] == [True, False]
        again = run(project, manifest("gpu_memory: 5GiB"))
        assert shard(again, "victim").attempt.gpu_share == 1
        assert "gpu_memory: auto" not in again.console

    def test_so_is_a_timeout(self, project, gpus):
        result = self.run(
            project, "if first: time.sleep(600)", "gpu_memory: 5GiB, case_timeout: 3s"
        )
        assert shard(result, "victim").outcome == "flaky"

    def test_so_is_that_of_a_command(self, project, gpus):
        project.write({"card.py": CARD, "wait.py": WAIT})
        head = "from card import *\nfrom wait import *\n"
        victim = f"{head}{self.FIRST}{self.DONE}hold(4000 if fits else 10**6)"
        project.write({"t_hog.py": head + self.HOG, "t_victim.py": victim})
        text = "suites: {a: {files: 't_*.py', run: 'python3 ${{ file }}', gpu_memory: 5GiB}}"
        assert run(project, text).outcomes == {"a/t_hog.py": "passed", "a/t_victim.py": "flaky"}

    @pytest.mark.parametrize(
        "output", ["[ OK ] Pool.ReportsOutOfMemory", "out of memory, as intended" + "\\nok" * 30]
    )
    def test_words_in_the_output_excuse_no_crash(self, project, gpus, output):
        project.write({"card.py": CARD, "wait.py": WAIT})
        head = "from card import *\nfrom wait import *\n"
        victim = f"{head}{self.FIRST}{self.DONE}print('{output}', flush=True)\nif first: os.abort()"
        project.write({"t_hog.py": head + self.HOG, "t_victim.py": victim})
        text = "suites: {a: {files: 't_*.py', run: 'python3 ${{ file }}', gpu_memory: 5GiB}}"
        assert run(project, text).outcome == "failed"

    def test_a_name_in_a_message_excuses_no_failure(self, project, gpus):
        result = self.run(project, "assert not first, 'status != OUT_OF_MEMORY'")
        assert shard(result, "victim").outcome == "failed"

    def test_an_expected_failure_hides_nothing(self, project, gpus):
        result = self.run(project, "if not fits: pytest.xfail('no room')\nassert 0")
        assert shard(result, "victim").outcome == "failed"

    def test_nor_does_a_known_lack_of_memory(self, project, gpus):
        project.write({"known.yaml": "- {case: '*victim*', message: out of memory, reason: big}"})
        body = "assert fits, 'CUDA out of memory'\nassert 0, 'wrong'"
        write_tests(project, hog=self.HOG, victim=self.FIRST + self.DONE + body)
        result = run(project, "known_failures: known.yaml\n" + manifest("gpu_memory: 5GiB"))
        assert result.outcome == "failed"

    def test_a_neighbour_that_others_need_is_not_run_again(self, project, gpus):
        text = """
            suites:
              build:
                gpu_memory: 1GiB
                run: 'echo >> builds; until [ -e done ]; do sleep 0.02; done'
              victim: {gpu_memory: 1GiB, run: 'test -e done || { touch done; exit 1; }; sleep 0.5'}
              user: {needs: build, gpus: 0, run: 'true'}
        """
        assert (run(project, text).outcomes["victim"], project.lines("builds")) == ("failed", [""])

    def test_a_test_that_lacks_memory_alone_too_stays_red(self, project, gpus):
        assert shard(self.run(project, "hold(30000)"), "victim").outcome == "failed"

    def test_another_failure_that_passes_beside_the_neighbour_once_stays_red(self, project, gpus):
        result = self.run(project, "assert not first")
        assert shard(result, "victim").outcome == "failed"
        assert "passed, beside its neighbours again" in controls_of(result)[-1]

    def test_another_failure_is_excused_after_three_turns_each_way(self, project, gpus):
        write_tests(
            project,
            hog="hold(20000)\nsampled()\nsampled()\nsampled()\nsampled()",
            victim="sampled()\nassert try_to_hold(4000), 'cuDNN failed'",
        )
        result = run(project, manifest("gpu_memory: 5GiB"))
        assert shard(result, "victim").outcome == "flaky"
        outcomes = [line.split("(")[1].split(",")[0] for line in controls_of(result)]
        assert outcomes == ["passed", "failed", "passed", "failed"]

    @pytest.mark.parametrize(("rest", "outcome"), [("pass", "flaky"), ("assert 0", "failed")])
    def test_a_skip_hides_nothing(self, project, gpus, rest, outcome):
        result = self.run(project, f"if not fits: pytest.skip('too small')\n{rest}")
        assert shard(result, "victim").outcome == outcome


def test_a_duration_beside_neighbours_spoils_no_estimate_and_ends_the_sharing(project, gpus):
    # They take turns on the card.
    body = (
        "import fcntl\nhold(500)\nturn = open('turn', 'w')\nfcntl.flock(turn, 2)\ntime.sleep(1.5)"
    )
    write_tests(project, a=body, b=body, c=body, d=body)

    def planned():
        plan = project.coord("plan", "whole.yaml", "--json")
        return json.loads(plan.stdout)["seconds"]

    project.write({"whole.yaml": manifest("gpus: 1")})
    run(project)
    alone = planned()
    assert most_at_once(run(project).attempts) == 4
    assert planned() <= alone
    assert most_at_once(run(project).attempts) < 4
