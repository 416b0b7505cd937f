#!/usr/bin/env python3
"""Run the small language models of the tests on LiteRT and on LiteRT-LM, and compare them with transformers' results.

    check_language.py [--tenon PATH]                                packages: requirements.txt

The exit status is 0 when all agree.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import litert_lm
import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter

MODELS = Path(__file__).parent.parent / "crates/tenon-compiler/tests/language"
# The signal-to-noise ratios that the logits must reach. Small random models lose much more than trained ones.
DECIBELS = {"": 90, "float16": 60, "dynamic-range": 25, "int4": 7}
CACHE_WRITE = """<ir_version: 10, opset_import: ["" : 24]>
write (float[1,1,6,2] cache, float[1,1,2,2] rows, int64[1] start) => (float[1,1,6,2] written) {
  written = TensorScatter (cache, rows, start)
}"""


class Decoder:
    """Calls a file's signatures as LiteRT-LM does."""

    def __init__(self, path: Path):
        self.interpreter, self.position = Interpreter(str(path)), 0
        self.runners = {name: self.interpreter.get_signature_runner(name) for name in ("prefill", "decode")}
        inputs = self.runners["decode"].get_input_details()
        self.context = inputs["mask"]["shape"][3]
        self.cache = {name: np.zeros(it["shape"], np.float32) for name, it in inputs.items() if "kv_cache" in name}

    def call(self, name: str, tokens: Any) -> Any:
        chunk = self.runners[name].get_input_details()["mask"]["shape"][2]
        is_real = np.arange(chunk) < len(tokens)
        positions = np.where(is_real, self.position + np.arange(chunk), 0).astype(np.int32)
        mask = np.where(is_real[:, None] & (np.arange(self.context) <= positions[:, None]), 0, -np.inf).astype(
            np.float32
        )
        padded = np.pad(tokens, (0, chunk - len(tokens))).astype(np.int32)
        self.cache = self.runners[name](tokens=padded[None], input_pos=positions, mask=mask[None, None], **self.cache)
        self.position += len(tokens)
        return self.cache.pop("logits", None)


def check_signatures(model: Path, compiled: Path, least_decibels: float) -> None:
    expected, decoder = np.load(model / "expected.npz"), Decoder(compiled)
    tokens, logits = expected["tokens"][0], expected["logits"]
    for part in (tokens[:3], tokens[3 : -len(logits)]):
        decoder.call("prefill", part)
    actual = np.concatenate([decoder.call("decode", [token])[0] for token in tokens[-len(logits) :]])
    decibels = 10 * np.log10(np.sum(logits**2) / np.sum((logits - actual) ** 2))
    if not decibels > least_decibels:
        sys.exit(f"{model.name}: the logits have {decibels:.1f} dB, and need {least_decibels}")
    for name, position, count in (
        ("decode", decoder.context, 1),
        ("decode", -1, 1),
        ("prefill", decoder.context - 2, 3),
    ):
        decoder.position = position
        must_fail(f"{model.name}: {name} outside the context", partial(decoder.call, name, [0] * count))


def must_fail(what: str, call: Callable[[], Any]) -> None:
    try:
        call()
    except RuntimeError:
        return
    sys.exit(f"{what} is no error")


def check_cache_write(compiled: Path) -> None:
    """LiteRT's own kernel would move the rows back inside."""
    run = Interpreter(str(compiled)).get_signature_runner()
    write = partial(run, cache=np.zeros((1, 1, 6, 2), np.float32), rows=np.ones((1, 1, 2, 2), np.float32))
    if write(start=np.array([4]))["written"][0, 0, :, 0].tolist() != [0, 0, 0, 0, 1, 1]:
        sys.exit("the rows are not at the end of the cache")
    for start in (5, 6, 1000, 1 << 32):
        must_fail(f"a write at {start} into a cache of 6 rows", partial(write, start=np.array([start])))


def check_conversation(model: Path, compiled: Path) -> None:
    expected = json.loads((model / "expected.json").read_text())
    engine = litert_lm.Engine(str(compiled), backend=litert_lm.Backend.CPU(thread_count=1))
    with engine.create_conversation(max_output_tokens=8, sampler_config=litert_lm.SamplerConfig(top_k=1)) as chat:
        answer = str(chat.send_message(expected["message"]))
    # The runtime holds back bytes that are no character yet.
    ours, theirs = (text.replace("\ufffd", "") for text in (answer, expected["answer"]))
    if ours != theirs:
        sys.exit(f"{model.name}: LiteRT-LM answers {answer!r}, and transformers {expected['answer']!r}")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--tenon", default="target/release/tenon")
    tenon = parser.parse_args().tenon
    litert_lm.set_min_log_severity(litert_lm.LogSeverity.ERROR)

    def compiled(model: Path, output: Path, *flags: str) -> Path:
        subprocess.run([tenon, "compile", model, "--quiet", *flags, "-o", output], check=True)
        return output

    with tempfile.TemporaryDirectory() as folder:
        onnx.save(onnx.parser.parse_model(CACHE_WRITE), source := Path(folder, "write.onnx"))
        check_cache_write(compiled(source, source.with_suffix(".tflite")))
        for model in sorted(MODELS.iterdir()):
            for mode, decibels in DECIBELS.items():
                flags = ["--context=48", *([f"--quantize={mode}"] if mode else [])]
                check_signatures(model, compiled(model, Path(folder, f"{model.name}-{mode}.tflite"), *flags), decibels)
            # Attention reads only the filled part of a cache this long.
            check_signatures(model, compiled(model, Path(folder, "long.tflite"), "--context=250"), DECIBELS[""])
            check_conversation(model, compiled(model, Path(folder, f"{model.name}.litertlm")))
            print(f"{model.name}: pass")


if __name__ == "__main__":
    main()
