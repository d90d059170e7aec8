"""benchmark.py TOKENS: times attention scores on the CPU, with only the standard library."""

import math
import os
import platform
import sys
import time

WIDTH = 64


def scores(tokens: int) -> list[float]:
    query = [math.sin(i) for i in range(WIDTH)]
    return [sum(q * math.cos(token + i) for i, q in enumerate(query)) for token in range(tokens)]


def main() -> None:
    if not os.environ.get("HUB_TOKEN"):
        sys.exit("a real benchmark would need HUB_TOKEN to fetch its model")
    print("commit", os.environ.get("CI_COMMIT_SHA", "unknown"))
    print("Python", platform.python_version(), "on Linux", os.environ["BENCH_KERNEL"])
    start = time.perf_counter()
    count = len(scores(int(sys.argv[1])))
    print(f"{count / (time.perf_counter() - start):.0f} tokens/s")


if __name__ == "__main__":
    main()
