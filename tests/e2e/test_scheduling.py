"""What runs side by side, what waits, and what can never run."""

import itertools
import json
from pathlib import Path

import pytest


def meeting(count):
    """A script that ends only once `count` shards are running at the same time."""
    return f'mktemp met.XXXXXX; until [ "$(ls met.* | wc -l)" -ge {count} ]; do sleep 0.02; done'


def test_all_gpus_of_all_nodes_are_busy_at_once(project):
    run = project.run(
        f"""
        defaults:
          run: {meeting(3)}
        suites:
          wide: {{gpus: 2}}
          narrow: {{matrix: {{n: [1, 2]}}}}
        """,
        simulate="2x2",
    )
    assert (run.exit_code, run.nodes_used) == (0, {"sim1", "sim2"})


def test_a_shard_starts_as_soon_as_a_gpu_is_free(project):
    run = project.run("""
        suites:
          long: {run: 'until [ -e 1 -a -e 2 -a -e 3 ]; do sleep 0.02; done'}
          short: {run: "touch ${{ matrix.n }}", matrix: {n: [1, 2, 3]}}
        """)
    assert (run.exit_code, run.counts) == (0, {"passed": 4})


def test_no_gpu_is_held_twice(project):
    run = project.run(
        """
        suites:
          s:
            matrix: {gpus: [1, 2, 3, 4], copy: [a, b, c, d, e, f]}
            gpus: ${{ matrix.gpus }}
            env: {WANTED: "${{ matrix.gpus }}"}
            run: |
              IFS=, read -ra gpus <<< "$COORD_GPU_UUIDS"
              test "${#gpus[@]}" = "$WANTED"
              mkdir "${gpus[@]}"
              sleep 0.05
              rmdir "${gpus[@]}"
        """,
        simulate="2x4",
    )
    assert (run.exit_code, run.counts) == (0, {"passed": 24})


def test_gpus_may_be_none_or_several(project):
    run = project.run(
        """
        defaults:
          run: echo "[${CUDA_VISIBLE_DEVICES-unset}]"
        suites: {none: {gpus: 0}, all: {gpus: 3}}
        """,
        simulate="1x3",
    )
    assert (run["none"].attempt.output, run["all"].attempt.output) == ("[]\n", "[0,1,2]\n")


@pytest.mark.parametrize(
    ("keys", "simulate"),
    [("locks: [dataset]", "2x2"), ("gpus: 0, cpus: 2", "1x2"), ("exclusive: true", "1x4")],
)
def test_shards_that_want_the_same_thing_take_turns(project, keys, simulate):
    manifest = f"""
        suites:
          s: {{run: mkdir held; sleep 0.1; rmdir held, matrix: {{n: [1, 2, 3]}}, {keys}}}
        """
    run = project.run(manifest, "--jobs", 3, simulate=simulate)
    assert (run.exit_code, run.counts) == (0, {"passed": 3})
    assert not any(a.overlaps(b) for a, b in itertools.combinations(run.attempts, 2))


def test_an_exclusive_shard_keeps_even_cpu_shards_off_its_node(project):
    run = project.run("""
        defaults: {run: sleep 0.1}
        suites:
          others: {matrix: {gpus: [0, 1], n: [1, 2]}, gpus: "${{ matrix.gpus }}"}
          alone: {exclusive: true}
        """)
    alone = run["alone"].attempt
    assert run.exit_code == 0
    assert not any(alone.overlaps(other) for other in run.attempts if other is not alone)


def test_shards_on_one_host_get_ports_of_their_own(project):
    run = project.run(
        f"""
        suites:
          s:
            matrix: {{n: [1, 2, 3, 4]}}
            ports: [API, QUEUE]
            run: echo "$API" >> ports; echo "$QUEUE" >> ports; {meeting(4)}
        """,
        simulate="2x2",
    )
    ports = {int(port) for port in project.lines("ports")}
    low, high = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    assert (run.exit_code, len(ports)) == (0, 8)
    assert all(port >= 1024 and not low <= port <= high for port in ports)


def test_needs_orders_suites_and_a_failure_stops_those_behind_it(project):
    run = project.run("""
        suites:
          uses: {run: test -e built, needs: [builds]}
          builds: {run: sleep 0.2; touch built}
          breaks: {run: "false"}
          behind: {run: touch ran, needs: [breaks, builds]}
          further: {run: touch ran, needs: [behind]}
        """)
    assert run.exit_code == 1
    assert run.outcomes == {
        "builds": "passed",
        "uses": "passed",
        "breaks": "failed",
        "behind": "not_run",
        "further": "not_run",
    }
    assert "breaks" in run["behind"].reason
    assert not project.has("ran")


UNFIT = """
    defaults: {run: "true"}
    suites:
      fits: {gpus: 2}
      wide: {gpus: 8}
      spread: {nodes: 3, launcher: mpi}
    """


def test_a_shard_that_cannot_fit_is_explained(project):
    run = project.run(UNFIT)
    assert (run.exit_code, run.outcome) == (3, "incomplete")
    assert run.outcomes == {"fits": "passed", "wide": "not_run", "spread": "not_run"}
    assert "8" in run["wide"].reason
    assert "2" in run["wide"].reason
    assert "--allow-unfit" in run.console


def test_allow_unfit_lists_such_shards_as_skipped(project):
    run = project.run(UNFIT, "--allow-unfit")
    assert run.exit_code == 0
    assert run.outcomes == {"fits": "passed", "wide": "skipped", "spread": "skipped"}


def test_without_a_gpu_only_cpu_suites_run(project):
    project.env["CUDA_VISIBLE_DEVICES"] = ""
    run = project.run("suites: {gpu: {run: 'true'}, cpu: {run: 'true', gpus: 0}}", simulate=None)
    assert (run.exit_code, run.outcomes) == (3, {"gpu": "not_run", "cpu": "passed"})
    assert any(cause in run["gpu"].reason for cause in ("no library", "no driver", "no device"))
    assert run.results["simulated_gpus"] is False


def test_without_a_gpu_the_gpus_command_lists_none(project):
    project.env["CUDA_VISIBLE_DEVICES"] = ""
    result = project.coord("gpus", "--json")
    assert (result.exit_code, json.loads(result.stdout)["gpus"]) == (0, [])


def test_a_plan_takes_a_thousand_nodes_with_one_agent(project):
    project.write({"coord.yaml": "setup: echo >> agents\nsuites: {s: {each: node, run: 'true'}}"})
    plan = json.loads(project.coord("plan", "--simulate=1000x8", "--json").stdout)
    assert (len(plan["shards"]), len(project.lines("agents"))) == (1000, 1)
    assert "at most 256 agents" in project.coord("run", "--simulate=1000x8").stderr


def test_a_large_sweep_of_pairs_keeps_the_nodes_busy(project):
    keys = "each: pair, launcher: per_node, gpus: all, run: 'true', estimate: 1s"
    project.write({"coord.yaml": f"suites: {{s: {{{keys}}}}}"})
    plan = json.loads(project.coord("plan", "--simulate=32x1", "--json").stdout)
    assert sum(len(shard["attempts"]) for shard in plan["shards"]) == 32 * 31 // 2
    assert plan["seconds"] <= 1.1 * 31


def test_a_large_sweep_of_pairs_runs_beside_other_work(project):
    run = project.run(
        f"""
        suites:
          pairs: {{each: pair, launcher: per_node, run: 'true'}}
          others: {{matrix: {{n: {list(range(40))}}}, run: 'true'}}
        """,
        simulate="13x1",
    )
    assert (run.exit_code, run.counts) == (0, {"passed": 13 * 12 // 2 + 40})
