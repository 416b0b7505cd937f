#!/usr/bin/env python3
"""Judge cases on several targets, and hold the verdicts against a list.

    check_cases.py --tenon PATH --refusals FILE --targets tflite,run CASES
    check_cases.py --tenon PATH --passes FILE CASES

Each line of FILE is one or more targets, with commas between them, and a path below CASES. With --refusals every case
is judged: one that is listed must be refused, and any other must pass. With --passes only the listed cases are judged,
and must pass. A path there may name a folder of cases.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from cases import find_cases, isolated
from judge import Options, judge

Job = tuple[str, Path]


def verdict(tenon: str, job: Job) -> dict:
    target, folder = job
    return isolated(judge, folder, Options(tenon, target, exact=True))


def listed_jobs(listing: Path, cases: Path) -> list[Job]:
    jobs = []
    for line in listing.read_text("utf-8-sig").splitlines():
        if fields := line.partition("#")[0].split():
            targets, path = fields
            folders = find_cases([cases / path]) or sys.exit(f"{listing}: there is no case in {cases / path}")
            jobs += [(target, folder) for target in targets.split(",") for folder in folders]
    return jobs


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--tenon", required=True)
    listing = parser.add_mutually_exclusive_group(required=True)
    listing.add_argument("--refusals", type=Path)
    listing.add_argument("--passes", type=Path)
    parser.add_argument("--targets", default="tflite")
    options = parser.parse_args()
    if options.passes:
        jobs = listed_jobs(options.passes, options.cases)
        refusals = []
    else:
        jobs = [(target, folder) for target in options.targets.split(",") for folder in find_cases([options.cases])]
        refusals = listed_jobs(options.refusals, options.cases)
    faults = 0
    with ProcessPoolExecutor() as pool:
        for (target, folder), row in zip(jobs, pool.map(verdict, [options.tenon] * len(jobs), jobs), strict=True):
            expected = "refused" if (target, folder) in refusals else "pass"
            if row["verdict"] != expected:
                faults += 1
                name = folder.relative_to(options.cases.resolve()).as_posix()
                print(f"{target} {name}  # expected {expected}, got {row['verdict']} {row['why']}", flush=True)
    print(f"{len(jobs) - faults} of {len(jobs)} as expected")
    sys.exit(faults > 0 or not jobs)


if __name__ == "__main__":
    main()
