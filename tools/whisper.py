#!/usr/bin/env python3
"""Compile Whisper-tiny's encoder and decoder into one TFLite file, and transcribe a recording with it on LiteRT.

    whisper.py FOLDER SPEECH.wav [--tenon PATH] [--flags "--quantize dynamic-range"]      packages: requirements-zoo.txt

The encoder leaves what the decoder attends to in the file's state, and the decoder keeps its cache there too. The
recording is 16-bit mono. The exit status is 0 if the tokens are those that PyTorch gives.
"""

import argparse
import shlex
import subprocess
import sys
import wave
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from ai_edge_litert.interpreter import Interpreter
from torch_exports import export, wrapped

MODEL, RATE = "openai/whisper-tiny", 16000
LAYERS, HEADS, HEAD_SIZE, FRAMES, CONTEXT = 4, 6, 64, 1500, 448
OPENING = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
HEARD, CACHE = ([f"{kind}_{part}_{layer}" for layer in range(LAYERS) for part in "kv"] for kind in ("heard", "cache"))


def by_head(x: Any) -> Any:
    return x.view(1, -1, HEADS, HEAD_SIZE).transpose(1, 2)


def attend(attention: Any, x: Any, keys: Any, values: Any, mask: Any = 0.0) -> Any:
    scores = by_head(attention.q_proj(x) * HEAD_SIZE**-0.5) @ keys.transpose(2, 3) + mask
    return attention.out_proj((scores.softmax(-1) @ values).transpose(1, 2).flatten(2))


def export_both(model: Any, folder: Path) -> None:
    decoder = model.model.decoder

    def encode(features: Any) -> Any:
        audio = model.model.encoder(features)[0]
        attentions = [layer.encoder_attn for layer in decoder.layers]
        return [by_head(project(audio)) for each in attentions for project in (each.k_proj, each.v_proj)]

    def decode(token: Any, position: Any, *states: Any) -> Any:
        x, written = decoder.embed_tokens(token) + decoder.embed_positions.weight[position], []
        mask = torch.where(torch.arange(CONTEXT) <= position, 0.0, -1e9)
        for number, layer in enumerate(decoder.layers):
            own, normalized = layer.self_attn, layer.self_attn_layer_norm(x)
            pairs = zip(states[len(HEARD) + 2 * number :], (own.k_proj, own.v_proj), strict=False)
            written += [cache.index_copy(2, position, by_head(project(normalized))) for cache, project in pairs]
            x = x + attend(own, normalized, written[-2], written[-1], mask)
            x = x + attend(layer.encoder_attn, layer.encoder_attn_layer_norm(x), *states[2 * number : 2 * number + 2])
            x = x + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(x))))
        return model.proj_out(decoder.layer_norm(x)), *written

    export(wrapped(model, encode), folder / "encoder.onnx", {"features": torch.zeros(1, 80, 2 * FRAMES)}, HEARD, {})
    inputs = {"token": torch.zeros(1, 1).long(), "position": torch.zeros(1).long()}
    inputs |= {name: torch.zeros(1, HEADS, FRAMES if name in HEARD else CONTEXT, HEAD_SIZE) for name in HEARD + CACHE}
    export(wrapped(model, decode), folder / "decoder.onnx", inputs, ["logits", *(f"new_{name}" for name in CACHE)], {})


def read_speech(path: Path) -> Any:
    with wave.open(str(path)) as file:
        samples, rate = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768, file.getframerate()
    return np.interp(np.arange(0, len(samples), rate / RATE), np.arange(len(samples)), samples)


def transcribe(path: Path, features: Any, opening: list[int], end: int) -> list[int]:
    interpreter = Interpreter(str(path))
    interpreter.get_signature_runner("encoder")(features=features)
    decode, tokens = interpreter.get_signature_runner("decoder"), list(opening)
    for position in range(CONTEXT - 1):
        logits = decode(token=np.array([[tokens[position]]]), position=np.array([position]))["logits"]
        if position + 1 == len(tokens):
            tokens.append(int(logits.argmax()))
        if tokens[-1] == end:
            break
    return tokens


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--tenon", default="target/release/tenon")
    parser.add_argument("--flags", default="")
    options = parser.parse_args()
    folder, processor = options.folder, transformers.WhisperProcessor.from_pretrained(MODEL)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(MODEL)
    if not (folder / "decoder.onnx").exists():
        folder.mkdir(parents=True, exist_ok=True)
        export_both(model, folder)
    states = [f"--state={name}={name}" for name in HEARD] + [f"--state={name}=new_{name}" for name in CACHE]
    files = [folder / "encoder.onnx", folder / "decoder.onnx", "-o", folder / "whisper.tflite"]
    subprocess.run([options.tenon, "compile", *files, *states, *shlex.split(options.flags)], check=True)

    features = processor(read_speech(options.speech), sampling_rate=RATE, return_tensors="pt").input_features
    opening = processor.tokenizer.convert_tokens_to_ids(OPENING)
    tokens = transcribe(folder / "whisper.tflite", features.numpy(), opening, model.config.eos_token_id)
    print(processor.decode(tokens, skip_special_tokens=True))
    with torch.no_grad():
        likeliest = model(features, decoder_input_ids=torch.tensor([tokens[:-1]])).logits.argmax(-1)[0].tolist()
    sys.exit(likeliest[len(opening) - 1 :] != tokens[len(opening) :])


if __name__ == "__main__":
    main()
