"""Machines whose driver differs from the usual, and health as NVIDIA defines it."""

import json
import os

import pytest

from support.fake_gpus import FakeGpus
from support.harness import COORD

STATE = '"$FAKE_NVML_STATE"'
# A test can't tell that it has been sampled, which happens four times a second.
HOLD = f"echo %d > {STATE}/use-0-$$; sleep 0.8"


def listed(project):
    return json.loads(project.call(COORD, "gpus", "--json").stdout)["gpus"]


def run(project, suites, *flags):
    return project.run(json.dumps({"suites": suites}), "--wait", "2s", *flags, simulate=None)


def copies(count, command, **keys):
    return {"run": command, "matrix": {"n": list(range(count))}, **keys}


@pytest.mark.parametrize(("words", "file"), [("ok", "leak-0"), ("wddm", "use-0-PID")])
def test_a_little_memory_that_stays_is_one_warning_and_the_new_idle_level(project, words, file):
    file = file.replace("PID", str(os.getpid()))
    FakeGpus(project, words).write(file, 100)
    project.env["COORD_HANDOVER_TIMEOUT"] = "0.2"
    result = run(project, {"t": copies(3, f"echo 300 > {STATE}/{file}")})
    warnings = [text for attempt in result.attempts for text in attempt.warnings]
    assert (result.counts, ["idle level" in text for text in warnings]) == ({"passed": 3}, [True])


def test_a_desktops_use_is_the_idle_level_but_a_programs_is_not(project):
    gpus = FakeGpus(project, "t4+display")
    gpus.write("leak-0", 5000)
    assert run(project, {"t": {"run": "true"}}).outcome == "passed"
    gpus.write(f"use-0-{os.getpid()}", 5000)
    (gpu,) = listed(project)
    assert (gpu["state"], "--busy-above" in gpu["reason"]) == ("busy", True)


def test_a_program_of_unknown_size_is_not_taken_for_the_display(project):
    FakeGpus(project, "t4+display+wddm").write(f"use-0-{os.getpid()}", 14000)
    assert listed(project)[0]["state"] == "busy"


def test_a_run_that_waits_for_a_busy_gpu_names_the_flag(project):
    FakeGpus(project, "t4").write("leak-0", 5000)
    assert "--busy-above" in run(project, {"t": {"run": "true"}})["t"].reason


def test_unified_memory_has_the_systems_size(project):
    FakeGpus(project, "no_memory")
    system_mib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    assert listed(project)[0]["memory_mib"] == system_mib
    assert run(project, {"t": {"run": "true", "requires": {"memory": "1GB"}}}).outcome == "passed"


def test_in_a_sandbox_peaks_are_right_or_absent_and_own_shares_are_not_busy(project):
    FakeGpus(project, "gvisor")
    shares = copies(3, HOLD % 20000, gpus=0.5, needs="alone")
    result = run(project, {"alone": {"run": HOLD % 20000}, "shares": shares})
    assert result["alone"].attempt.peak_gpu_memory_mib == 20000
    assert {attempt.peak_gpu_memory_mib for attempt in result.attempts} <= {20000, None}
    assert (result.outcome, "is busy" in result.console) == ("passed", False)


def test_larger_process_entries_give_the_right_peak(project):
    FakeGpus(project, "r535")
    many = f"for i in $(seq 40); do sleep 1.5 & echo 100 > {STATE}/use-0-$!; done; wait"
    assert run(project, {"t": {"run": many}})["t"].attempt.peak_gpu_memory_mib == 4000


def test_compute_instances_do_not_take_each_others_memory_for_a_leak(project):
    FakeGpus(project, "mig+one_gi")
    project.env["COORD_HANDOVER_TIMEOUT"] = "0.2"
    hold = f"slot=$(echo $CUDA_VISIBLE_DEVICES | cut -c8); echo 2000 > {STATE}/use-0.$slot-$$"
    suites = {
        "short": {"run": "touch began; until [ -e holds ]; do sleep 0.02; done"},
        "long": {"run": f"until [ -e began ]; do sleep 0.02; done; {hold}; touch holds; sleep 1"},
    }
    result = run(project, suites)
    peaks = [result[name].attempt.peak_gpu_memory_mib for name in suites]
    assert (result.outcome, result.problems, peaks) == ("passed", "", [0, 2000])


def test_an_old_ecc_error_is_a_warning_unless_the_driver_asks_for_a_reset(project):
    gpus = FakeGpus(project, "ecc+advises")
    result = run(project, {"t": {"run": "true"}})
    assert (result.outcome, "2 uncorrected ECC errors" in result.problems) == ("passed", True)
    gpus.write("action-0", 1)
    (gpu,) = listed(project)
    assert (gpu["state"], gpu["reason"]) == ("quarantined", "the driver asks for a reset")


@pytest.mark.parametrize(("words", "xid"), [("mig", 94), ("mig+advises", 63)])
def test_a_contained_ecc_error_touches_only_its_own_instance(project, words, xid):
    FakeGpus(project, words)
    strike = (
        f"cd {STATE}; echo $((7 + $(echo $CUDA_VISIBLE_DEVICES | cut -c8))) > instance-0; "
        f"echo {xid} > x; mv x xid-0; echo 1 > ecc-0; exit 1"
    )
    wait = f"until [ -e {STATE}/ecc-0 ]; do sleep 0.02; done; sleep 0.6"
    result = run(project, {"others": copies(2, wait), "victim": {"run": strike}})
    assert (result.counts, result.quarantined) == ({"passed": 2, "failed": 1}, {})
    xids = [shard["attempts"][0].get("xids") for shard in result.results["shards"]]
    assert xids == [None, None, [xid]]


@pytest.mark.parametrize("end", ["exit 1", "sleep 600"])
def test_a_reset_that_a_tests_timeout_brought_about_excuses_nothing(project, end):
    FakeGpus(project, "advises advises")
    gpu = "$CUDA_VISIBLE_DEVICES"
    strike = f"cd {STATE}; echo 109 > x; mv x xid-{gpu}; echo 1 > action-{gpu}; {end}"
    result = run(project, {"t": {"run": f"mkdir once || exit 0; {strike}"}})
    (reason,) = result.quarantined.values()
    assert (result.counts, "a reset, after Xid 109" in reason) == ({"failed": 1}, True)


def test_a_gpu_that_answers_999_is_quarantined_and_its_shard_moves(project):
    FakeGpus(project, "ok ok")
    command = f"if [ $CUDA_VISIBLE_DEVICES = 0 ]; then touch {STATE}/unknown-0; exit 1; fi"
    result = run(project, {"t": copies(2, command)})
    (reason,) = result.quarantined.values()
    assert (result.counts, "999" in reason) == ({"passed": 2}, True)


@pytest.mark.parametrize(("trait", "word"), [("prohibited", "prohibited"), ("no_fabric", "fabric")])
def test_a_gpu_on_which_cuda_cannot_start_is_not_ok(project, trait, word):
    FakeGpus(project, f"{trait} nvswitch")
    bad, good = listed(project)
    assert (bad["state"], word in bad["reason"], good["state"]) == ("quarantined", True, "ok")
    result = run(project, {"t": copies(3, "sleep 0.2; test $CUDA_VISIBLE_DEVICES = 1")})
    assert result.counts == {"passed": 3}


def test_one_slow_call_quarantines_nothing(project):
    FakeGpus(project, "ok")
    project.env["COORD_NVML_TIMEOUT"] = "1s"
    stall = (
        f"mkdir once && touch {STATE}/stall-0; while [ -e {STATE}/stall-0 ]; do sleep 0.05; done"
    )
    result = run(project, {"t": copies(3, stall)})
    assert (result.counts, result.quarantined, len(result.attempts)) == ({"passed": 3}, {}, 3)


def test_a_quarantine_ends_when_the_driver_says_that_the_card_was_reset(project):
    FakeGpus(project, "advises advises")
    project.env["J"] = "out/journal.jsonl"
    reset = f"""
        echo 1 > {STATE}/action-$((1 - CUDA_VISIBLE_DEVICES))
        last() {{ grep '"node_changed"' $J | tail -1; }}
        until [[ $(last) = *'asks for a reset'* ]]; do sleep 0.05; done
        rm {STATE}/action-*
        while [[ $(last) = *'asks for a reset'* ]]; do sleep 0.05; done
    """
    suites = {"admin": {"run": reset}, "both": {"needs": "admin", "gpus": 2, "run": "true"}}
    result = project.run(json.dumps({"suites": suites}), simulate=None, out="out")
    assert (result.counts, result.quarantined) == ({"passed": 2}, {})


@pytest.mark.parametrize("micros", ["0", "4000"])
def test_the_library_starts_once_and_tells_the_same_however_slow_it_is(project, micros):
    gpus = FakeGpus(project, "nvlink nvlink a100 t4")
    project.env["FAKE_NVML_CALL_US"] = micros
    bad = f"echo 31 > {STATE}/x; mv {STATE}/x {STATE}/xid-$CUDA_VISIBLE_DEVICES; exit 1"
    result = run(project, {"good": copies(8, "true"), "bad": {"run": bad}})
    assert (gpus.state / "starts").read_text() == "start\n"
    assert "Xid 31: a kernel read or wrote a bad address" in result.console
    assert [bool(s["attempts"][0].get("xids")) for s in result.results["shards"]].count(True) == 1
    cards = result.results["nodes"][0]["gpus"]
    assert [(gpu["model"][5:], gpu["links"][0]) for gpu in cards[1:]] == [
        ("H100", "nvlink"),
        ("A100", "numa_node"),
        ("T4", "numa_node"),
    ]


def test_nccls_faults_of_nvlink_lead_the_evidence_with_its_advice(project):
    lines = [
        "h:1:1 [0] nvls.cc:1 NCCL WARN Failed to bind NVLink SHARP (NVLS) Multicast memory",
        "This is usually caused by a system or configuration error in the Fabric Manager.",
        "Disable NVLS (NCCL_NVLS_ENABLE=0) if you wish to avoid this error in the future.",
        "the test's own NCCL: words",
        "h:1:1 [0] mnnvl.cc:1 NCCL WARN MNNVL (cliqueSize 8) is available but not working. IMEX",
    ]
    project.write({"said": "\n".join(lines)})
    result = project.run("suites: {t: {run: cat said; exit 1}}")
    found = (result.folder / "logs/t/1/diagnosis.txt").read_text().partition("\n\n")[0].splitlines()
    assert ["(NVLS) doesn't work" in found[0], "(MNNVL) doesn't work" in found[4]] == [True, True]
    assert (found[2:4], len(found)) == ([f"  NCCL: {line}" for line in lines[1:3]], 6)


def test_each_attempt_has_its_own_address_for_nccls_diagnostics(project):
    command = "echo $NCCL_RAS_ADDR >> seen; until [ $(wc -l < seen) = 2 ]; do sleep 0.02; done"
    project.run(json.dumps({"suites": {"t": copies(2, command)}}))
    first, second = project.lines("seen")
    assert (first.startswith("localhost:"), first != second) == (True, True)


def test_pretend_nodes_of_two_vendors_keep_requires_vendor(project):
    nodes = [{"name": name, "gpus": [{"vendor": name, "count": 2}]} for name in ("nvidia", "amd")]
    project.write({"pool.json": json.dumps({"nodes": nodes})})
    show = "echo $COORD_NODE ${CUDA_VISIBLE_DEVICES-none} ${ROCR_VISIBLE_DEVICES-none} >> seen"
    suites = {n: {"run": show, "gpus": 2, "requires": {"vendor": n}} for n in ("amd", "nvidia")}
    project.run(json.dumps({"suites": suites}), simulate="pool.json")
    assert sorted(project.lines("seen")) == ["amd none 0,1", "nvidia 0,1 none"]
    project.write({"coord.yaml": "suites: {t: {run: 'true', requires: {vendor: AMD}}}"})
    assert "nvidia or amd" in project.coord("check").stderr


@pytest.mark.parametrize(
    ("gpus", "words"),
    [([{"vendor": "AMD"}], '"nvidia" or "amd"'), ([{}, {"vendor": "amd"}], "another vendor")],
)
def test_a_pretend_node_has_one_known_vendor(project, gpus, words):
    pool = json.dumps({"nodes": [{"gpus": gpus}]})
    project.write({"pool.json": pool, "coord.yaml": "suites: {t: {run: 'true'}}"})
    refused = project.coord("plan", "--simulate", "pool.json")
    assert (refused.exit_code, words in refused.stderr) == (2, True)


def test_the_flight_recorders_finder_takes_the_usual_arguments(project):
    script = "import sys; [f.find_spec('json', path=None, target=None) for f in sys.meta_path]"
    result = project.run(json.dumps({"suites": {"t": {"run": ["python3", "-c", script]}}}))
    assert result.outcome == "passed"
