"""What a slow NVML adds to a run, on the stand-in for that library."""

import os
import statistics
from unittest import mock

from measuring import Bench, copies
from packing import card

ROUNDS = 7


def driver_cost(bench: Bench) -> None:
    """80 empty shards on 8 GPUs, with 5 ms for each call of NVML and with none"""
    count = bench.scaled(80)
    command = bench.manifest({**copies(count, ["true"]), "gpus": 1})
    seconds: dict[str, list[float]] = {"0": [], "5000": []}
    with card(bench, "ok " * 8):
        for micros in [*seconds] * ROUNDS:
            variables = {"FAKE_NVML_CALL_US": micros} if micros != "0" else {}
            with mock.patch.dict(os.environ, variables):
                seconds[micros].append(bench.cost_of(command).seconds)
            bench.check_passed(count)
    quick, slow = (statistics.median(times) for times in seconds.values())
    figure = f"{slow:.2f} s against {quick:.2f} s: {slow / quick:.2f} times"
    bench.show("5 ms for each call", figure, "1.5", slow <= 1.5 * quick)
