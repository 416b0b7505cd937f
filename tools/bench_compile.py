#!/usr/bin/env python3
"""Time `tenon compile` and measure its peak memory, beside `cp` of the same file and the peer converter.

    bench_compile.py [--tenon PATH] [--peers DIR] [--min-speedup N] CASE_OR_FOLDER_OF_CASES ...

Each time is the fastest of five runs of the whole command. DIR is the output of peers.py. The exit status is 1 if a
model takes more than 2.5 times its size plus 50 MB of memory, or is less than N times faster than with the peer.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cases import Case, find_cases

RUNS = 5


def seconds(command: list[str | Path], output: Path) -> float:
    best = float("inf")
    for _ in range(RUNS):
        subprocess.run(["rm", "-rf", output], check=True)
        start = time.perf_counter()
        subprocess.run([*command, output], check=True, capture_output=True)
        best = min(best, time.perf_counter() - start)
    return best


def peak_megabytes(command: list[str | Path]) -> float:
    """Through GNU time, because a child of this process would start with this process's peak."""
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *command], check=True, capture_output=True, text=True)
    return int(done.stderr.split()[-1]) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--tenon", default="target/release/tenon")
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--min-speedup", type=float, default=50)
    options = parser.parse_args()
    peers = json.loads((options.peers / "results.json").read_text()) if options.peers else {}
    failed = False
    print("| model | file, MB | cp, ms | tenon, ms | times faster than the peer | memory, MB |\n" + "|---" * 6 + "|")
    for folder in find_cases(options.cases):
        case = Case.load(folder)
        size = sum(path.stat().st_size for path in [case.model, *case.model.rglob("*")] if path.is_file()) / 1e6
        command = [options.tenon, "compile", case.model, *case.flags(), "--io-layout=channels-last", "-o"]
        with tempfile.TemporaryDirectory() as scratch:
            floor = seconds(["cp", "-r", "--reflink=never", case.model], Path(scratch, "copy"))
            ours = seconds(command, Path(scratch, "model.tflite"))
            memory = peak_megabytes([*command, Path(scratch, "model.tflite")])
        speedup = peers.get(folder.name, {}).get("seconds", float("nan")) / ours
        failed |= memory > 2.5 * size + 50 or speedup < options.min_speedup
        print(f"| {folder.name} | {size:.0f} | {1e3 * floor:.0f} | {1e3 * ours:.0f} | {speedup:.0f} | {memory:.0f} |")
    sys.exit(failed)


if __name__ == "__main__":
    main()
