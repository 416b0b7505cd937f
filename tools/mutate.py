#!/usr/bin/env python3
"""Damage models at random, and check that tenon answers each with a result or a refusal.

    mutate.py [--tenon PATH] [--count N] [--seed N] [--jobs N] [--keep FOLDER] FOLDER_OF_CASES ...

Each run cuts one file of a model short or changes a few of its bytes, and compiles it under a cap on memory and on
CPU time. The formats take turns. A panic, a signal, a time-out or a refusal that leaves a file behind is a finding,
and its model is kept. The same seed and cases give the same runs.
"""

import argparse
import json
import random
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from cases import Case, find_cases

MEMORY_BYTES = 2 << 30
SECONDS = 10
# Larger files are nearly all weights, where a change tests nothing.
MAX_MODEL_BYTES = 300_000
OUTPUTS = ("out.tflite", "out.tflite", "out.circle", "out.c")
TELLING_BYTES = b"\x00\x01\x02\x03\x7f\x80\xfe\xff-09{}"


@dataclass(frozen=True)
class Run:
    name: str
    model: Path
    tenon: Path
    keep: Path


def files_of(model: Path) -> list[Path]:
    if model.is_dir():
        return sorted([*model.glob("saved_model.pb*"), *model.glob("variables/*")])
    return sorted(model.parent.glob("model.*"))


def damaged(data: bytes, rng: random.Random) -> bytes:
    if not data or rng.random() < 0.15:
        return data[: rng.randrange(len(data) + 1)]
    changed = bytearray(data)
    for _ in range(rng.choice((1, 1, 1, 2, 4, 8))):
        # Half of the changes go to small numbers, which are more often sizes, axes and positions than weights or names.
        candidates = [rng.randrange(len(data)) for _ in range(rng.choice((1, 16)))]
        at = next((at for at in candidates if 0 < data[at] < 9 or data[at] in b"0123456789"), candidates[0])
        nearby = (data[at] + rng.choice((-1, 1))) % 256
        changed[at] = rng.choice(
            (rng.randrange(256), rng.choice(TELLING_BYTES), data[at] ^ 1 << rng.randrange(8), nearby)
        )
    return bytes(changed)


def apply_caps() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def verdict(command: list[str], folder: Path) -> str:
    try:
        # The clock only catches waiting for ever: a busy machine must not cause findings.
        done = subprocess.run(
            command, cwd=folder, check=False, capture_output=True, preexec_fn=apply_caps, timeout=SECONDS * 20
        )
    except subprocess.TimeoutExpired:
        return "hang"
    if done.returncode == 0:
        return "compiled"
    if done.returncode == 1 and done.stderr and not any(folder.glob("out.*")):
        return "refused"
    return f"exit {done.returncode}: {' '.join(done.stderr.decode(errors='replace').split())[:200]}"


def attempt(run: Run) -> str:
    rng, files = random.Random(run.name), files_of(run.model)
    victim = rng.choice(files)
    with tempfile.TemporaryDirectory() as scratch:
        for file in files:
            copy = Path(scratch) / file.relative_to(run.model.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(damaged(file.read_bytes(), rng) if file == victim else file.read_bytes())
        flags = Case.load(run.model.parent).flags(dynamic=rng.random() < 0.5)
        arguments = ["compile", run.model.name, "-o", rng.choice(OUTPUTS), *flags]
        result = verdict([str(run.tenon), *arguments], Path(scratch))
        if result not in ("compiled", "refused"):
            kept = shutil.copytree(scratch, run.keep / run.name, dirs_exist_ok=True)
            (kept / "finding.json").write_text(json.dumps({"arguments": arguments, "result": result}) + "\n")
            print(f"{kept} ({run.model.parent.name}): {result}", flush=True)
    return result


def find_models(folders: list[Path]) -> list[list[Path]]:
    """The models that are small enough, in one list for each format."""
    by_format = defaultdict(list)
    for model in (Case.load(folder).model for folder in find_cases(folders)):
        if sum(file.stat().st_size for file in files_of(model)) <= MAX_MODEL_BYTES:
            by_format["saved_model" if model.suffix in (".pb", ".pbtxt") else model.name].append(model)
    return list(by_format.values())


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--tenon", type=Path, default=Path("target/release/tenon"))
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--keep", type=Path, default=Path("target/findings"))
    options = parser.parse_args()
    if not (groups := find_models(options.folders)):
        parser.error("the folders hold no cases")
    rng, tenon = random.Random(options.seed), options.tenon.resolve()
    models = [rng.choice(groups[number % len(groups)]) for number in range(options.count)]
    runs = [Run(f"{options.seed}-{number}", model, tenon, options.keep) for number, model in enumerate(models)]
    with ProcessPoolExecutor(options.jobs) as pool:
        results = Counter(pool.map(attempt, runs, chunksize=16))
    findings = len(runs) - results["compiled"] - results["refused"]
    counts = f"{results['compiled']} compiled, {results['refused']} refused, {findings} findings"
    print(f"{len(runs)} runs in {len(groups)} formats: {counts}")
    sys.exit(findings > 0)


if __name__ == "__main__":
    main()
