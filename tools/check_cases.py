#!/usr/bin/env python3
"""Judge cases on several targets, and hold the refusals against a list that may only shrink.

    check_cases.py --tenon PATH --refusals FILE --targets tflite,run CASES

Each line of FILE is a target and a case's path below CASES. It is a failure if a case is wrong or crashes, if one
that is not listed is refused, or if one that is listed passes.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from judge import find_cases, isolated, judge


def verdict(job: tuple[str, str, Path]) -> dict:
    tenon, target, folder = job
    options = argparse.Namespace(tenon=tenon, target=target, dynamic=False, exact=True, via=None, channels_last=False)
    return isolated(judge, folder, options)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--tenon", required=True)
    parser.add_argument("--refusals", type=Path, required=True)
    parser.add_argument("--targets", required=True)
    options = parser.parse_args()
    listed = {tuple(line.partition("#")[0].split()) for line in options.refusals.read_text("utf-8-sig").splitlines()}
    folders = find_cases([options.cases])
    jobs = [(options.tenon, target, folder) for target in options.targets.split(",") for folder in folders]
    faults = 0
    with ProcessPoolExecutor() as pool:
        for (_, target, folder), row in zip(jobs, pool.map(verdict, jobs), strict=True):
            name = folder.relative_to(options.cases.resolve()).as_posix()
            expected = "refused" if (target, name) in listed else "pass"
            if row["verdict"] != expected:
                faults += 1
                print(f"{target} {name}  # expected {expected}, got {row['verdict']} {row['why']}", flush=True)
    print(f"{len(jobs) - faults} of {len(jobs)} as expected")
    sys.exit(faults > 0 or not jobs)


if __name__ == "__main__":
    main()
