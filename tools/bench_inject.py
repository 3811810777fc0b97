#!/usr/bin/env python3
"""Times a campaign on one thread against as many full runs. The binary is $SASSURE.

The arguments after the number of faults are those of `sassure run`.
"""

import argparse
import json
import os
import subprocess
import time

ROUNDS = 3


def best(*arguments: str) -> tuple[float, list[bytes]]:
    """The least wall time, and each round's output."""
    command = [os.environ.get("SASSURE", "sassure"), *arguments, "--threads", "1", "--json"]
    times, outputs = [], []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        outputs.append(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        times.append(time.perf_counter() - start)
    return min(times), outputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", type=int)
    parser.add_argument("launch", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    inject = ["inject", *options.launch, "--faults", str(options.faults)]
    (campaign, reports), (from_start, full_reports) = best(*inject), best(*inject, "--from-start")
    if reports != full_reports:
        raise SystemExit("the campaign's results differ from those of full runs")
    runs = options.faults * min(json.loads(report)["seconds"] for report in best("run", *options.launch)[1])
    print(f"{options.faults} faults: {campaign:.2f} s")
    print(f"with --from-start: {from_start:.2f} s, ratio {campaign / from_start:.2f}")
    print(f"as many times the `seconds` of `run`: {runs:.2f} s, ratio {campaign / runs:.3f}")


if __name__ == "__main__":
    main()
