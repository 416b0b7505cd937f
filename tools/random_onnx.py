#!/usr/bin/env python3
"""Compile small random ONNX graphs, and compare the interpreter, LiteRT and C with ONNX Runtime.

    random_onnx.py [--count N] [--first SEED] [--targets run,tflite,c] [--cflags=FLAGS] [--tenon PATH] [--keep DIR]
                                                                   packages: requirements.txt

Half of the graphs have dynamic dims, which stay open except in C. Where a result differs from ONNX Runtime's and is that
of onnx.reference, the case counts as disputed, not as wrong. Any other failure is cut down to its shortest failing
start, and written to --keep as a case for judge.py. The exit status is 0 when nothing is wrong and nothing crashed.
"""

import argparse
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import judge
import onnx
from cases import isolated, save_case
from onnx.reference import ReferenceEvaluator
from random_onnx_graphs import Graph, generate

FAILURES = ("WRONG", "CRASH")
# Rounding errors of inner values, which may be far larger than a result.
FACTS = {"source": "random_onnx.py", "oracle": "onnxruntime", "atol": 2e-4}


def verdict_on(graph: Graph, steps: int, target: str, tenon: str, folder: Path) -> tuple[str, str]:
    """Writes the case of the graph's first steps into `folder`, and judges it."""
    model, inputs, expected = graph.case(steps)
    onnx.save(model, folder / "model.onnx")

    def against(arrays: dict[str, Any]) -> tuple[str, str]:
        save_case(folder, inputs, arrays, **FACTS)
        row = isolated(judge.judge, folder, judge.Options(tenon, target, dynamic=target != "c"))
        return row["verdict"], row["why"]

    verdict, why = against(expected)
    if verdict == "WRONG" and (second := reference_values(model, inputs)):
        if against(dict(zip(expected, second, strict=True)))[0] == "pass":
            return "disputed", why
        save_case(folder, inputs, expected, **FACTS)
    return verdict, why


def reference_values(model: onnx.ModelProto, inputs: dict[str, Any]) -> list[Any]:
    try:
        return list(ReferenceEvaluator(model).run(None, inputs))
    except Exception:  # noqa: BLE001  It lacks many older opsets and rarer attributes, and then has no say.
        return []


def check(seed: int, graph: Graph, target: str, options: argparse.Namespace) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        verdict, _ = verdict_on(graph, len(graph.steps), target, options.tenon, folder)
        if verdict == "pass":
            return verdict
        for steps in range(1, len(graph.steps) + 1):
            shorter, why = verdict_on(graph, steps, target, options.tenon, folder)
            if shorter == verdict:
                ops = " ".join(node.op_type for node in graph.nodes[: graph.steps[steps - 1]])
                print(f"{verdict:9}{target:7}seed {seed}, {ops}: {why}", flush=True)
                break
        if options.keep:
            shutil.copytree(folder, options.keep / f"{target}_{seed}", dirs_exist_ok=True)
        return verdict


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--targets", type=lambda text: text.split(","), default=["run", "tflite", "c"])
    # Optimising would take most of the time of a long run.
    parser.add_argument("--cflags", default="-O0")
    parser.add_argument("--tenon", default="target/release/tenon")
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    cflags = options.cflags.split()
    judge.TARGETS["c"] = ("model.c", lambda path, case, figures: judge.build_c(path, case, figures, *cflags)[2])
    counts: dict[str, Counter[str]] = {target: Counter() for target in options.targets}
    for seed in range(options.first, options.first + options.count):
        graph = generate(seed)
        for target, count in counts.items():
            count[check(seed, graph, target, options)] += 1
    for target, count in counts.items():
        print(f"{target}: " + ", ".join(f"{number} {verdict}" for verdict, number in count.most_common()))
    sys.exit(any(count[failure] for count in counts.values() for failure in FAILURES))


if __name__ == "__main__":
    main()
