#!/usr/bin/env python3
"""Fill fuzz/corpus with the project's own fixtures, and with the TFLite and Circle files that tenon makes of them.

seed.py [TENON]
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

FUZZ = Path(__file__).resolve().parent
CASES = FUZZ.parent / "crates/tenon-compiler/tests/cases"
PATTERNS = {
    "caffe": ["*.caffemodel"],
    "checkpoint": ["variables.index"],
    "circle": ["*.circle"],
    "graph_def": ["model.pb"],
    "onnx": ["*.onnx"],
    "prototext": ["*.pbtxt", "*.prototxt"],
    "saved_model": ["saved_model.pb"],
    "tflite": ["*.tflite"],
}


def place(target: str, name: str) -> Path:
    folder = FUZZ / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


def flat_name(path: Path) -> str:
    return "-".join(path.relative_to(CASES).parts)


def graphs_in_text() -> Iterator[str]:
    """A pass's test file holds several graphs, each of which ends with a `return` that is not indented."""
    for path in sorted(FUZZ.parent.glob("crates/tenon-passes/tests/files/*/*.ir")):
        graph = ""
        for line in path.read_text().splitlines(keepends=True):
            graph += line
            if line.startswith("return"):
                yield graph
                graph = ""


def main() -> None:
    tenon = sys.argv[1] if len(sys.argv) > 1 else FUZZ.parent / "target/debug/tenon"
    for target, patterns in PATTERNS.items():
        for path in (path for pattern in patterns for path in CASES.rglob(pattern)):
            shutil.copy(path, place(target, flat_name(path)))
    for path in [*CASES.rglob("model.onnx"), *CASES.rglob("model.pb")]:
        for target in ("tflite", "circle"):
            # A refusal only means one seed less.
            subprocess.run(
                [tenon, "compile", path, "-o", place(target, f"{flat_name(path)}.{target}")],
                check=False,
                capture_output=True,
            )
    for path in (FUZZ / "seeds").iterdir():
        shutil.copy(path, place("nncc_files", path.name))
    for number, graph in enumerate(graphs_in_text()):
        place("ir_text", f"{number}.ir").write_text(graph)


if __name__ == "__main__":
    main()
