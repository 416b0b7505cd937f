#!/usr/bin/env python3
"""Export models from PyTorch as a user would, and compare tenon's files on LiteRT with ONNX Runtime.

    torch_exports.py FOLDER [NAME ...] [--tenon PATH]              packages: requirements-zoo.txt

Each model is exported into FOLDER once, and compiled with its dims left open. The exit status is 0 when all agree.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter
from cases import Arrays
from judge import Wrong, compare

Run = Callable[[Arrays], Arrays]
NUMBERS = np.random.default_rng(0)
GPT2 = "openai-community/gpt2"
GPT2_LAYERS, GPT2_HEADS, GPT2_HEAD_SIZE = 12, 12, 64
GPT2_CACHE = [f"{part}_{layer}" for layer in range(GPT2_LAYERS) for part in ("key", "value")]


def export(module: Any, path: Path, inputs: dict[str, Any], outputs: list[str], axes: dict[str, Any]) -> None:
    import torch

    options = {"input_names": list(inputs), "output_names": outputs, "dynamic_axes": axes}
    torch.onnx.export(module.eval(), tuple(inputs.values()), path, dynamo=False, opset_version=17, **options)


def wrapped(inner: Any, forward: Callable[..., Any]) -> Any:
    """A module with the weights of `inner`, whose inputs and outputs are plain tensors."""
    import torch

    module = torch.nn.Module()
    module.inner, module.forward = inner, forward
    return module


def agree(ours: Run, theirs: Run, inputs: Arrays) -> None:
    got = ours(inputs)
    for name, want in theirs(inputs).items():
        compare(name, got[name], want, {})


def export_gpt2(path: Path) -> None:
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(GPT2)

    def forward(tokens: Any, *past: Any) -> Any:
        cache = transformers.DynamicCache()
        for layer in range(GPT2_LAYERS):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = model(tokens, past_key_values=cache, use_cache=True).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    past = {f"past_{name}": torch.zeros(1, GPT2_HEADS, 3, GPT2_HEAD_SIZE) for name in GPT2_CACHE}
    axes = {"tokens": {1: "length"}} | {name: {2: "past"} for name in past}
    export(wrapped(model, forward), path, {"tokens": torch.ones(1, 2).long()} | past, ["logits", *GPT2_CACHE], axes)


def check_gpt2(ours: Run, theirs: Run) -> None:
    """Twenty greedy tokens after "The quick brown fox", from an empty cache."""

    def generate(run: Run) -> list[int]:
        tokens, made = [464, 2068, 7586, 21831], []
        cache = dict.fromkeys(GPT2_CACHE, np.zeros((1, GPT2_HEADS, 0, GPT2_HEAD_SIZE), np.float32))
        for _ in range(20):
            cache = run({"tokens": np.array([tokens])} | {f"past_{name}": cache[name] for name in GPT2_CACHE})
            tokens = [int(cache["logits"][0, -1].argmax())]
            made += tokens
        return made

    if (got := generate(ours)) != (want := generate(theirs)):
        raise Wrong(f"generated {got}, expected {want}")


def export_whisper_decoder(path: Path) -> None:
    import torch
    import transformers

    model = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")

    def forward(tokens: Any, audio: Any) -> Any:
        return model.proj_out(model.model.decoder(tokens, encoder_hidden_states=audio)[0])

    inputs = {"tokens": torch.ones(1, 3).long(), "audio": torch.zeros(1, 1500, 384)}
    export(wrapped(model, forward), path, inputs, ["logits"], {"tokens": {1: "length"}})


def check_whisper_decoder(ours: Run, theirs: Run) -> None:
    audio = NUMBERS.standard_normal((1, 1500, 384), np.float32)
    for length in (1, 4, 9):
        agree(ours, theirs, {"tokens": NUMBERS.integers(0, 50000, (1, length)), "audio": audio})


def export_ssdlite(path: Path) -> None:
    """With random weights, and batch statistics that keep the activations, and so the scores, apart."""
    import torch
    from torchvision.models.detection import ssdlite320_mobilenet_v3_large

    torch.manual_seed(0)
    model = ssdlite320_mobilenet_v3_large(weights_backbone=None, detections_per_img=20)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model.head(list(model.backbone(torch.rand(8, 3, 320, 320) * 2 - 1).values()))
    export(model, path, {"image": torch.rand(1, 3, 300, 400)}, ["boxes", "scores", "labels"], {})


def check_ssdlite(ours: Run, theirs: Run) -> None:
    for _ in range(2):
        agree(ours, theirs, {"image": NUMBERS.random((1, 3, 300, 400), np.float32)})


def export_bidirectional_lstm(path: Path) -> None:
    import torch

    model = torch.nn.LSTM(16, 32, num_layers=2, bidirectional=True, batch_first=True)
    export(model, path, {"x": torch.zeros(1, 5, 16)}, ["y", "h", "c"], {"x": {1: "length"}})


def check_bidirectional_lstm(ours: Run, theirs: Run) -> None:
    for length in (7, 1, 40):
        agree(ours, theirs, {"x": NUMBERS.standard_normal((1, length, 16), np.float32)})


MODELS = {
    "bidirectional_lstm": (export_bidirectional_lstm, check_bidirectional_lstm),
    "ssdlite": (export_ssdlite, check_ssdlite),
    "whisper_decoder": (export_whisper_decoder, check_whisper_decoder),
    "gpt2": (export_gpt2, check_gpt2),
}


def verdict_on(name: str, folder: Path, tenon: str) -> str:
    (write, check), source, compiled = MODELS[name], folder / f"{name}.onnx", folder / f"{name}.tflite"
    if not source.exists():
        write(source)
    if subprocess.run([tenon, "compile", source, "-o", compiled], check=False).returncode:
        return "refused"
    runner, session = Interpreter(str(compiled)).get_signature_runner(), onnxruntime.InferenceSession(source)
    names = [output.name for output in session.get_outputs()]
    try:
        check(lambda inputs: runner(**inputs), lambda inputs: dict(zip(names, session.run(names, inputs), strict=True)))
    except (Wrong, RuntimeError) as fault:
        return f"WRONG: {fault}"
    return "pass"


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(MODELS))
    parser.add_argument("--tenon", default="target/release/tenon")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    verdicts = []
    for name in options.names:
        verdicts.append(verdict_on(name, options.folder, options.tenon))
        print(f"{name}: {verdicts[-1]}", flush=True)
    sys.exit(set(verdicts) != {"pass"})


if __name__ == "__main__":
    main()
