"""Finds, reads and writes the case folders that README.md describes. It needs only NumPy, and Python 3.9."""

import json
import multiprocessing
import os
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

MODEL_FILES = ("model.onnx", "model.pb", "model.pbtxt", "model.tflite", "model.circle", "model.prototxt", "saved_model")
SECONDS = 300
Arrays = dict[str, np.ndarray]


@dataclass
class Case:
    folder: Path
    model: Path
    inputs: Arrays
    expected: Arrays
    facts: dict

    @staticmethod
    def load(folder: Path) -> "Case":
        model = next(folder / name for name in MODEL_FILES if (folder / name).exists())
        inputs, expected = (dict(np.load(folder / name)) for name in ("inputs.npz", "expected.npz"))
        return Case(folder, model, inputs, expected, json.loads((folder / "case.json").read_text()))

    def shape_flags(self) -> list[str]:
        return [f"--input-shape={name}={'x'.join(map(str, array.shape))}" for name, array in self.inputs.items()]

    def flags(self, dynamic: bool = False) -> list[str]:
        names_outputs = self.model.suffix in (".pb", ".pbtxt", ".prototxt")
        outputs = [f"--output-name={name}" for name in self.expected] if names_outputs else []
        own = [flag.replace("{case}", str(self.folder)) for flag in self.facts.get("flags", [])]
        return ([] if dynamic else self.shape_flags()) + outputs + own


def save_case(folder: Path, inputs: Arrays, expected: Arrays, **facts: object) -> None:
    """Writes all but the model."""
    np.savez(folder / "inputs.npz", allow_pickle=False, **inputs)
    np.savez(folder / "expected.npz", allow_pickle=False, **expected)
    (folder / "case.json").write_text(json.dumps(facts) + "\n")


def isolated(job: Callable[..., tuple[str, str]], *args: object) -> dict:
    """Run `job(*args, scratch, figures)` in a child process, since a bad model can take its runtime down."""
    receive, send = multiprocessing.Pipe(duplex=False)

    def child(scratch: Path) -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        figures: dict = {}
        try:
            verdict, why = job(*args, scratch, figures)
        except subprocess.TimeoutExpired:
            verdict, why = "CRASH", "time-out"
        except Exception as error:  # noqa: BLE001  A runtime may raise anything.
            verdict, why = "WRONG", " ".join(f"{type(error).__name__}: {error}".split())
        send.send({"verdict": verdict, "why": why[:300], **figures})

    with tempfile.TemporaryDirectory() as scratch:
        process = multiprocessing.get_context("fork").Process(target=child, args=(Path(scratch),))
        process.start()
        process.join(SECONDS)
        process.kill()
    return receive.recv() if receive.poll() else {"verdict": "WRONG", "why": "the runtime died or hung"}


def find_cases(paths: list[Path]) -> list[Path]:
    return [found.parent for path in paths for found in sorted(path.resolve().rglob("case.json"))]
