#!/usr/bin/env python3
"""Quantize trained ImageNet classifiers with tenon and with ai-edge-quantizer, and compare accuracy and latency.

    int8_race.py WORK_DIR IMAGES [MODEL ...] [--tenon PATH] [--flags FLAGS]
                 [--max-loss POINTS] [--max-mean-loss POINTS] [--max-ratio R]

packages: requirements-zoo.txt, and then, since these two pin an older LiteRT:
    pip install --no-deps ai-edge-quantizer==0.10.0 litert-lm-builder

IMAGES is a checkout of github.com/EliSchwartz/imagenet-sample-images: one photo for each class, in the order of their
names. Every tenth photo calibrates, and the other 900 are scored. MODEL is a name in timm. The peer quantizes tenon's
float file. Latency is on LiteRT with XNNPACK, one thread, interleaved. WORK_DIR keeps all but tenon's files.
"""

import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from race import fastest

MODELS = [
    "mobilenetv2_100.ra_in1k",
    "mobilenetv3_small_100.lamb_in1k",
    "mobilenetv3_large_100.ra_in1k",
    "efficientnet_b0.ra_in1k",
    "resnet18.a1_in1k",
    "deit_tiny_patch16_224.fb_in1k",
]
MEAN = np.array([123.675, 116.28, 103.53], np.float32)
STD = np.array([58.395, 57.12, 57.375], np.float32)


def photos(work: Path, folder: Path) -> np.ndarray:
    if not (work / "photos.npy").exists():
        from PIL import Image
        from torchvision.transforms import functional

        whole = (Image.open(path).convert("RGB") for path in sorted(folder.glob("*.JPEG")))
        crops = [
            functional.center_crop(functional.resize(photo, 256, Image.Resampling.BICUBIC), 224) for photo in whole
        ]
        np.save(work / "photos.npy", np.stack([np.asarray(crop) for crop in crops]))
    return np.load(work / "photos.npy")


def normal(pixels: np.ndarray) -> np.ndarray:
    return (pixels.astype(np.float32) - MEAN) / STD


def export(name: str, path: Path) -> None:
    import timm
    import torch

    model = timm.create_model(name, pretrained=True).eval()
    torch.onnx.export(
        model,
        (torch.zeros(1, 3, 224, 224),),
        path,
        input_names=["image"],
        output_names=["logits"],
        dynamo=False,
        opset_version=17,
    )


def quantize_with_peer(source: Path, samples: np.ndarray, path: Path) -> None:
    from ai_edge_litert.tools import flatbuffer_utils
    from ai_edge_quantizer import quantizer, recipe

    model = flatbuffer_utils.read_model(str(source))
    for index, tensor in enumerate(model.subgraphs[0].tensors):  # The peer tells tensors apart by name.
        tensor.name = f"t{index}".encode()
    tool = quantizer.Quantizer(flatbuffer_utils.convert_object_to_bytearray(model))
    tool.load_quantization_recipe(recipe.static_wi8_ai8())
    tool.quantize(tool.calibrate({"serving_default": [{"image": sample[None]} for sample in samples]})).export_model(
        str(path)
    )


def load(path: Path) -> Interpreter:
    model = Interpreter(str(path), num_threads=1)
    model.allocate_tensors()
    return model


def logits(path: Path, pixels: np.ndarray) -> np.ndarray:
    model = load(path)
    (port,), (result,) = model.get_input_details(), model.get_output_details()
    rows = []
    for photo in pixels:
        image = normal(photo)[None]
        if port["dtype"] == np.int8:
            scale, zero = port["quantization"]
            image = np.clip(np.rint(image / scale + zero), -128, 127).astype(np.int8)
        model.set_tensor(port["index"], image)
        model.invoke()
        row, (scale, zero) = model.get_tensor(result["index"])[0].astype(np.float32), result["quantization"]
        rows.append((row - zero) * scale if scale else row)
    return np.array(rows)


def kept_logits(path: Path, pixels: np.ndarray) -> np.ndarray:
    if not path.with_suffix(".npy").exists():
        np.save(path.with_suffix(".npy"), logits(path, pixels))
    return np.load(path.with_suffix(".npy"))


def measure(name: str, options: argparse.Namespace, pixels: np.ndarray) -> tuple[float, float]:
    """Prints one model's figures. Returns tenon's top-1 loss, and its latency over that of the faster rival."""
    folder, scored = options.work / name, np.arange(len(pixels)) % 10 != 0
    folder.mkdir(exist_ok=True)
    source, exact, peer, ours = (
        folder / file for file in ("model.onnx", "float.tflite", "peer.tflite", "tenon.tflite")
    )
    compile_to = [options.tenon, "compile", source, "--io-layout", "channels-last", "-o"]
    if not source.exists():
        export(name, source)
    if not exact.exists():
        subprocess.run([*compile_to, exact], check=True, capture_output=True)
    if not peer.exists():
        quantize_with_peer(exact, normal(pixels[~scored]), peer)
    np.savez(options.work / "calibration.npz", image=normal(pixels[~scored]))
    start = time.perf_counter()
    subprocess.run(
        [
            *compile_to,
            ours,
            "--quantize",
            "int8",
            "--calibration",
            options.work / "calibration.npz",
            *options.flags.split(),
        ],
        check=True,
        capture_output=True,
    )
    print(f"{name}: quantized in {time.perf_counter() - start:.0f} s")
    scores = {
        "float": kept_logits(exact, pixels[scored]),
        "peer": kept_logits(peer, pixels[scored]),
        "tenon": logits(ours, pixels[scored]),
    }
    times = fastest({"float": load(exact).invoke, "peer": load(peer).invoke, "tenon": load(ours).invoke})
    top1 = {who: 100 * np.mean(rows.argmax(1) == np.flatnonzero(scored)) for who, rows in scores.items()}
    for who, rows in scores.items():
        agree = 100 * np.mean(rows.argmax(1) == scores["float"].argmax(1))
        print(f"  {who:6} top-1 {top1[who]:5.1f} %  as float {agree:5.1f} %  {times[who]:7.2f} ms", flush=True)
    return top1["float"] - top1["tenon"], times["tenon"] / min(times["peer"], times["float"])


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("images", type=Path)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--tenon", default="target/release/tenon")
    parser.add_argument("--flags", default="", help="more flags for tenon")
    for limit in ("--max-loss", "--max-mean-loss", "--max-ratio"):
        parser.add_argument(limit, type=float, default=float("inf"))
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    pixels = photos(options.work, options.images)
    losses, ratios = zip(*(measure(name, options, pixels) for name in options.models), strict=True)
    loss, ratio = statistics.mean(losses), statistics.geometric_mean(ratios)
    print(f"top-1 loss: mean {loss:.1f}, worst {max(losses):.1f} points")
    print(f"latency over the faster of the peer's int8 and float: mean {ratio:.2f}, worst {max(ratios):.2f}")
    sys.exit(bool(max(losses) > options.max_loss or loss > options.max_mean_loss or ratio > options.max_ratio))


if __name__ == "__main__":
    main()
