#!/usr/bin/env python3
"""Time what tenon writes beside what a user would run instead: one thread, interleaved, fastest run of each.

    race.py [--target tflite|c] [--tenon PATH] [--peers DIR] [--max-mean R] [--max-each R] [--json FILE]
            CASE_OR_FOLDER_OF_CASES ...        packages: requirements.txt

tflite: tenon's file against the peer converter's (DIR is the output of peers.py) or a .tflite source, on LiteRT with XNNPACK.
c:      tenon's C against the fastest of LiteRT (tenon's file, the peer's, a .tflite source) and ONNX Runtime.
A ratio is tenon's time over the rival's: below 1, tenon is faster. A result that the judge fails is not timed.
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime as ort
from ai_edge_litert.interpreter import Interpreter
from cases import Case, find_cases, isolated
from judge import Options, build_c, judge

Run = Callable[[], object]
SECONDS_PER_CASE = 4


def litert(path: Path, case: Case) -> Run:
    interpreter = Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    for detail in interpreter.get_input_details():
        size = np.prod(detail["shape"])
        named = [array for name, array in case.inputs.items() if name in detail["name"] and array.size == size]
        array = (named or [array for array in case.inputs.values() if array.size == size])[0]
        interpreter.set_tensor(detail["index"], array.reshape(detail["shape"]).astype(detail["dtype"]))
    return interpreter.invoke


def onnxruntime(case: Case) -> Run:
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = ort.InferenceSession(case.model, options)
    return lambda: session.run(None, case.inputs)


def fastest(runs: dict[str, Run]) -> dict[str, float]:
    """Milliseconds. Each contender runs twice in a row, so that one run finds its weights in the cache."""
    best = dict.fromkeys(runs, float("inf"))
    end, rounds = time.perf_counter() + SECONDS_PER_CASE, 0
    while rounds < 5 or time.perf_counter() < end:
        for name, run in runs.items():
            for _ in range(2):
                start = time.perf_counter()
                run()
                best[name] = min(best[name], 1e3 * (time.perf_counter() - start))
        rounds += 1
    return best


def race(folder: Path, options: argparse.Namespace, scratch: Path, figures: dict) -> tuple[str, str]:
    def compiled(target: str) -> tuple[str, str]:
        return judge(folder, Options(options.tenon, target, channels_last=True), scratch, figures)

    case = Case.load(folder)
    verdict, why = compiled(options.target)
    if verdict != "pass":
        return verdict, why
    rivals: dict[str, Run] = {}
    peers = json.loads((options.peers / "results.json").read_text()) if options.peers else {}
    if peers.get(folder.name, {}).get("verdict") == "pass":
        rivals["peer_tflite"] = litert(options.peers / f"{folder.name}.tflite", case)
    if case.model.suffix == ".tflite":
        rivals["source_tflite"] = litert(case.model, case)
    if options.target == "tflite":
        ours = litert(scratch / "model.tflite", case)
    else:
        ours, _, _ = build_c(scratch / "model.c", case, figures)
        if case.model.suffix != ".tflite" and compiled("tflite")[0] == "pass":
            rivals["tenon_tflite"] = litert(scratch / "model.tflite", case)
        if case.model.suffix == ".onnx":
            rivals["onnxruntime"] = onnxruntime(case)
    if not rivals:
        return "no rival", ""
    times = fastest({"tenon": ours, **rivals})
    figures.update(ms=times, ratio=times["tenon"] / min(times[name] for name in rivals))
    return "pass", ""


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--target", choices=("tflite", "c"), default="tflite")
    parser.add_argument("--tenon", default="target/release/tenon")
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--max-mean", type=float, default=float("inf"))
    parser.add_argument("--max-each", type=float, default=float("inf"))
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    rows = {}
    for folder in find_cases(options.cases):
        row = rows[folder.name] = isolated(race, folder, options)
        times = "  ".join(f"{name} {ms:.3f} ms" for name, ms in row.get("ms", {}).items())
        print(
            f"{folder.name:28}",
            f"{row['ratio']:.2f}  {times}" if times else f"{row['verdict']} {row['why']}",
            flush=True,
        )
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1) + "\n")
    ratios = [row["ratio"] for row in rows.values() if "ratio" in row] or sys.exit("nothing was timed")
    failed = sum(row["verdict"] not in ("pass", "no rival") for row in rows.values())
    mean = statistics.geometric_mean(ratios)
    print(f"geometric mean {mean:.2f}, worst {max(ratios):.2f} over {len(ratios)} models; {failed} failed")
    sys.exit(failed > 0 or mean > options.max_mean or max(ratios) > options.max_each)


if __name__ == "__main__":
    main()
