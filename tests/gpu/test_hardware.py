"""coord on real GPUs. Start these through run.py."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import bundle
import machine
from cuda_program import THREADS

PROGRAM = [sys.executable, str(Path(__file__).resolve().parent / "cuda_program.py")]
HELD_MIB = 2048
OPERATIONS = ["all_reduce", "all_gather", "reduce_scatter", "broadcast", "send_recv"]


def without(*names):
    return {name: value for name, value in os.environ.items() if name not in names}


class Inventory(unittest.TestCase):
    def test_it_agrees_with_nvidia_smi(self):
        found = machine.inventory(without("CUDA_VISIBLE_DEVICES"))
        whole = {gpu["uuid"]: gpu for gpu in found["gpus"] if "mig" not in gpu}
        instances = [gpu for gpu in found["gpus"] if "mig" in gpu]
        rows = machine.query_smi("uuid", "name", "memory.total", "compute_cap", "driver_version")
        self.assertEqual(
            {row["uuid"] for row in rows},
            {*whole, *(gpu["mig"]["parent_uuid"] for gpu in instances)},
        )
        self.assertEqual(
            set(re.findall(r"UUID: (MIG-[^)]+)", machine.output_of("nvidia-smi", "-L"))),
            {gpu["uuid"] for gpu in instances},
        )
        self.assertEqual(found["driver"], rows[0]["driver_version"])
        for row in rows:
            if gpu := whole.get(row["uuid"]):
                self.assertEqual(gpu["model"], row["name"])
                self.assertEqual(gpu["capability"], row["compute_cap"])
                memory = int(row["memory.total"]) if row["memory.total"].isdigit() else 0
                self.assertAlmostEqual(gpu["memory_mib"], memory, delta=1)


class Runs(unittest.TestCase):
    def setUp(self):
        self.idle = [gpu for gpu in machine.inventory()["gpus"] if gpu["state"] == "ok"]
        self.assertTrue(self.idle, "no GPU is idle and healthy; see `coord gpus`")
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)

    def shards_of(self, gpus, suites):
        """Of a run that has to pass."""
        (self.root / "coord.yaml").write_text(json.dumps({"root": ".", "suites": suites}))
        visible = ",".join(gpu["uuid"] for gpu in gpus)
        run = subprocess.run(
            [machine.coord(), "run", "coord.yaml", "--out", "out", "--jobs", "4"],
            cwd=self.root,
            env={
                **without("COORD_NODES"),
                "CUDA_VISIBLE_DEVICES": visible,
                "XDG_CACHE_HOME": str(self.root / "cache"),
            },
            check=False,
            capture_output=True,
            text=True,
            timeout=machine.DEADLINE_SECONDS,
        )
        self.assertEqual(run.returncode, 0, run.stdout + run.stderr)
        results = json.loads((self.root / "out/results.json").read_text())
        self.assertFalse(results["simulated_gpus"])
        return results["shards"]

    def run_to_pass(self, gpus, suites):
        """The attempt of each shard, with its `output`."""
        attempts = {}
        for shard in self.shards_of(gpus, suites):
            (attempt,) = shard["attempts"]
            attempt["output"] = (self.root / "out" / attempt["log"]).read_text()
            attempts[shard["id"]] = attempt
        return attempts

    def run_on(self, gpus, suites):
        """The same, each with what its program `printed`."""
        attempts = self.run_to_pass(gpus, suites)
        for attempt in attempts.values():
            lines = attempt["output"].splitlines()
            attempt["printed"] = json.loads(next(line for line in lines if line.startswith("{")))
        return attempts

    def test_a_kernel_runs_on_the_gpu_that_it_was_given(self):
        whole = [gpu for gpu in self.idle if "mig" not in gpu]
        gpus = whole or self.idle  # One list can't name both kinds.
        attempts = self.run_on(gpus, {"kernel": {"each": "gpu", "run": [*PROGRAM, "kernel"]}})
        seen = {}
        for attempt in attempts.values():
            printed = attempt["printed"]
            self.assertEqual(printed["devices"], 1)
            self.assertEqual(printed["squares"], [number**2 for number in range(THREADS)])
            (given,) = attempt["nodes"][0]["gpus"]
            seen[given] = printed["uuid"]
        self.assertEqual(seen, {gpu["id"]: gpu["uuid"][len("GPU-") :] for gpu in gpus})

    def test_the_next_shard_gets_the_memory_of_an_orphan(self):
        suites = {
            "leaves": {"run": [*PROGRAM, "orphan", str(HELD_MIB)]},
            "next": {"needs": "leaves", "run": [*PROGRAM, "kernel"]},
        }
        attempts = self.run_on(self.idle[:1], suites)
        orphan = attempts["leaves"]["printed"]
        self.assertIn(f"pid {orphan['pid']}", " ".join(attempts["leaves"]["leftovers"]))
        self.assertFalse(Path(f"/proc/{orphan['pid']}").exists())
        free_mib = attempts["next"]["printed"]["free_mib"]
        self.assertGreater(free_mib, orphan["free_mib"] - HELD_MIB // 4)
        if self.idle[0]["memory_mib"] > 0:
            self.assertGreaterEqual(attempts["leaves"]["peak_gpu_memory_mib"], HELD_MIB)

    def test_programs_share_a_gpu_once_they_have_been_measured(self):
        run = [*PROGRAM, "hold", str(HELD_MIB // 4)]
        suites = {name: {"gpu_memory": "auto", "run": run} for name in "ab"}
        for shares in (False, True):
            first, second = sorted(
                self.run_on(self.idle[:1], suites).values(), key=lambda one: one["start"]
            )
            self.assertEqual(second["start"] < first["end"], shares)
            self.assertEqual(second["printed"]["squares"][-1], (THREADS - 1) ** 2)

    def test_a_program_that_a_neighbour_leaves_no_memory_passes_alone(self):
        suites = {
            "hog": {"gpu_memory": "1GiB", "run": [*PROGRAM, "hog"]},
            "victim": {"gpu_memory": "1GiB", "run": [*PROGRAM, "victim", str(HELD_MIB)]},
        }
        hog, victim = self.shards_of(self.idle[:1], suites)
        self.assertEqual((hog["outcome"], victim["outcome"]), ("passed", "flaky"))
        beside = (self.root / "out" / victim["attempts"][0]["log"]).read_text()
        self.assertIn("CUDA_ERROR_OUT_OF_MEMORY", beside)

    def test_nccl_gives_the_right_values_over_all_gpus(self):
        probe = Path(machine.coord()).with_name("coord-probe")
        if bundle.is_bundle(Path(__file__).resolve().parent):
            self.skipTest("the tarball holds neither MPI nor NCCL; use ./dev test-gpu")
        self.assertTrue(shutil.which("mpirun"), "install Open MPI")
        gpus = [gpu for gpu in self.idle if "mig" not in gpu]
        if not gpus:
            self.skipTest("NCCL doesn't support MIG")
        suite = {
            "matrix": {"op": OPERATIONS},
            "launcher": "mpi",
            "gpus": len(gpus),
            "run": [str(probe), "--backend", "nccl", "--op", "${{ matrix.op }}"],
        }
        attempts = self.run_to_pass(gpus, {"nccl": suite})
        for op in OPERATIONS:
            output = attempts[f"nccl[op={op}]"]["output"]
            self.assertIn(f"# {op} over {len(gpus)} rank", output)
            self.assertIn("backend: nccl", output)
            self.assertGreater(float(re.search(r"algbw_gbps: (\S+)", output)[1]), 0)
