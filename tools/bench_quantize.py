#!/usr/bin/env python3
"""Measure quantized models on LiteRT: the figures of docs/performance.md.

    bench_quantize.py [--tenon PATH] --cases FOLDER --zoo FOLDER [SECTION ...]      packages: requirements-zoo.txt

The cases' folder holds onnx/, tflite/, caffe/, tf/, datasets/ and photos/. The zoo is what make_zoo.py writes.
"""

import argparse
import itertools
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from cases import Arrays, Case
from judge import build_c
from onnx import helper, numpy_helper
from PIL import Image

IMAGENET = ["--mean=123.675,116.28,103.53", "--std=58.395,57.12,57.375"]


@dataclass
class Bench:
    tenon: str
    cases: Path
    zoo: Path
    scratch: Path

    def compile(self, model: Path, name: str, *flags: object) -> Path:
        output = self.scratch / name
        command = [self.tenon, "compile", model, "-o", output, "--quiet", *flags]
        subprocess.run([str(word) for word in command], check=True)
        return output

    def save(self, arrays: Arrays) -> Path:
        np.savez(self.scratch / "arrays.npz", allow_pickle=False, **arrays)
        return self.scratch / "arrays.npz"

    def photo(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        """Stretched to an NCHW shape."""
        image = Image.open(self.cases / "photos" / name).convert("RGB")
        image = image.resize((shape[3], shape[2]), Image.Resampling.BILINEAR)
        return np.asarray(image, np.float32).transpose(2, 0, 1)[None]


def litert(path: Path, reference: bool = False) -> Callable[[Arrays], Arrays]:
    kernels = OpResolverType.BUILTIN_REF if reference else OpResolverType.AUTO
    runner = Interpreter(str(path), experimental_op_resolver_type=kernels).get_signature_runner()
    return lambda inputs: runner(**inputs)


def each(path: Path, name: str, samples: np.ndarray) -> np.ndarray:
    """The first output for each sample."""
    run = litert(path)
    return np.concatenate([next(iter(run({name: sample[None]}).values())) for sample in samples])


def sqnr(got: np.ndarray, want: np.ndarray) -> float:
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(np.square(want, dtype=float).sum() / np.square(got - want, dtype=float).sum()))


def ops_outside_xnnpack(path: Path) -> list[str]:
    interpreter = Interpreter(str(path))
    interpreter.allocate_tensors()
    ops = interpreter._get_ops_details()
    delegated = {tensor for op in ops if op["op_name"] == "DELEGATE" for tensor in op["inputs"]}
    made = {tensor for op in ops if op["op_name"] == "DELEGATE" for tensor in op["outputs"]}
    needed = delegated | {output["index"] for output in interpreter.get_output_details()}
    outside = []
    for op in reversed([op for op in ops if op["op_name"] != "DELEGATE"]):
        if needed & set(op["outputs"]) - made:
            needed |= set(op["inputs"])
            outside.append(op["op_name"])
    return outside


def classifiers(bench: Bench) -> Iterator[str]:
    for folder, data_set, divisor, modes in [
        ("tflite/tiny_resnet8_float", "cifar10_test_1000", 1, ["int8", "int16x8", "dynamic-range", "float16"]),
        ("onnx/winml_mnist", "mnist_test_2000", 1, ["int8"]),
        ("caffe/lenet_mnist", "mnist_test_2000", 256, ["int8"]),
    ]:
        case, data = Case.load(bench.cases / folder), np.load(bench.cases / "datasets" / f"{data_set}.npz")
        [(name, example)] = case.inputs.items()
        images, calibration = (
            data[key].reshape(-1, *example.shape[1:]).astype(np.float32) / divisor
            for key in ("images", "calibration_images")
        )
        shape = f"--input-shape={name}=1x{'x'.join(map(str, example.shape[1:]))}"
        want = each(bench.compile(case.model, "float.tflite", shape), name, images)
        yield f"{folder} float: top-1 {np.mean(want.argmax(1) == data['labels']):.2%}"
        for mode in modes:
            flags = [shape, "--quantize", mode, "--calibration", bench.save({name: calibration})]
            got = each(bench.compile(case.model, "quantized.tflite", *flags), name, images)
            right, same = np.mean(got.argmax(1) == data["labels"]), np.mean(got.argmax(1) == want.argmax(1))
            yield f"{folder} {mode}: top-1 {right:.2%}, same class {same:.2%}, {sqnr(got, want):.1f} dB"


def integer_only(bench: Bench) -> Iterator[str]:
    """Two of the zoo's three have random weights, so this measures no accuracy."""
    photos = [*IMAGENET, "--calibration", bench.cases / "photos"]
    keywords = bench.cases / "tf/tiny_kws_saved"
    models = [(bench.zoo / name, photos) for name in ["resnet18", "mobilenet_v2", "efficientnet_b0"]]
    for folder, data in [(keywords, ["--calibration", keywords / "inputs.npz"]), *models]:
        case = Case.load(folder)
        integers = bench.compile(case.model, "int8.tflite", *case.flags(), "--quantize=int8", "--integer-only", *data)
        litert(integers)(case.inputs)
        floats = bench.compile(case.model, "float.tflite", *case.flags())
        source = case.model if case.model.is_file() else floats
        yield (
            f"{folder.name}: {integers.stat().st_size / source.stat().st_size:.1%} of the source's size, "
            f"{integers.stat().st_size / floats.stat().st_size:.1%} of the float file's, "
            f"outside XNNPACK: {ops_outside_xnnpack(integers)}"
        )


def sentences(bench: Bench) -> Iterator[str]:
    """Embeds sentences of Python's language reference."""
    from transformers import AutoTokenizer

    case = Case.load(bench.zoo / "minilm")
    texts = re.findall(r"(?<=\. )[A-Z][a-z ,]{50,200}\.", " ".join(" ".join(topics.values()).split()))[:200]
    tokenizer = AutoTokenizer.from_pretrained("Xenova/all-MiniLM-L6-v2")
    batches = [dict(tokenizer(text, padding="max_length", max_length=64, return_tensors="np")) for text in texts]

    def embed(path: Path) -> np.ndarray:
        run = litert(path)
        sums = np.stack([run(batch)["last_hidden_state"][batch["attention_mask"] == 1].sum(0) for batch in batches])
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    floats = bench.compile(case.model, "float.tflite", *case.flags())
    small = bench.compile(case.model, "small.tflite", *case.flags(), "--quantize=dynamic-range")
    cosines, share = (embed(floats) * embed(small)).sum(1), small.stat().st_size / floats.stat().st_size
    yield f"minilm: mean cosine {cosines.mean():.4f} over {len(texts)} sentences, {share:.1%} of the size"


Face = tuple[np.ndarray, float]


def ultraface(outputs: Arrays) -> Face:
    best = outputs["scores"][0, :, 1].argmax()
    return outputs["boxes"][0, best], outputs["scores"][0, best, 1]


def joined(outputs: Arrays) -> Face:
    return ultraface({"boxes": outputs["joined"][..., :4], "scores": outputs["joined"][..., 4:]})


def yunet(outputs: Arrays) -> Face:
    faces = []
    for stride in (8, 16, 32):
        scores = np.sqrt(outputs[f"cls_{stride}"] * outputs[f"obj_{stride}"]).ravel()
        best = scores.argmax()
        row, column = divmod(best, 320 // stride)
        offsets = outputs[f"bbox_{stride}"][0, best]
        centre, size = (offsets[:2] + [column, row]) * stride, np.exp(offsets[2:]) * stride
        faces.append((np.concatenate([centre - size / 2, centre + size / 2]), scores[best]))
    return max(faces, key=lambda face: face[1])


def with_joined_head(source: Path, path: Path) -> Path:
    """UltraFace with one output, as YOLO has: boxes in pixels, and then scores."""
    model = onnx.load(source)
    model.graph.initializer.append(numpy_helper.from_array(np.array([320, 240, 320, 240], np.float32), "image"))
    model.graph.node.append(helper.make_node("Mul", ["boxes", "image"], ["pixels"], "to_pixels"))
    model.graph.node.append(helper.make_node("Concat", ["pixels", "scores"], ["joined"], "join", axis=2))
    del model.graph.output[:]
    model.graph.output.append(helper.make_tensor_value_info("joined", onnx.TensorProto.FLOAT, [1, 4420, 6]))
    onnx.save(model, path)
    return path


def iou(a: np.ndarray, b: np.ndarray) -> float:
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return float(shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared))


def detectors(bench: Bench) -> Iterator[str]:
    rfb, normalise = bench.cases / "onnx/ultraface_rfb_onnx/model.onnx", ["--mean=127", "--std=128"]
    yolo_like = with_joined_head(rfb, bench.scratch / "joined.onnx")
    for title, model, height, decode, preprocessing, extra in [
        ("ultraface", rfb, 240, ultraface, normalise, []),
        ("yunet", bench.cases / "onnx/yunet_n_320/model.onnx", 320, yunet, ["--swap-rb"], []),
        ("ultraface, one output", yolo_like, 240, joined, normalise, []),
        ("ultraface, one output, integer only", yolo_like, 240, joined, normalise, ["--integer-only"]),
    ]:
        flags = ["--quantize=int8", "--calibration", bench.cases / "photos", *extra]
        inputs = {"input": bench.photo("astronaut.jpg", (1, 3, height, 320))}
        want = decode(litert(bench.compile(model, "float.tflite", *preprocessing))(inputs))
        got = decode(litert(bench.compile(model, "int8.tflite", *preprocessing, *flags))(inputs))
        yield f"{title}: IoU {iou(got[0], want[0]):.3f}, score {got[1]:.3f} for {want[1]:.3f}"


def trained_scales(bench: Bench) -> Iterator[str]:
    """Compiles what ONNX Runtime's quantizer makes of resnet18."""
    import onnxruntime
    from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

    case = Case.load(bench.zoo / "resnet18")

    class Reader:
        def __init__(self) -> None:
            self.samples = iter([case.inputs])

        def get_next(self) -> Arrays | None:
            return next(self.samples, None)

    for form, activations, per_channel in [
        (QuantFormat.QDQ, QuantType.QInt8, True),
        (QuantFormat.QOperator, QuantType.QUInt8, False),
    ]:
        path = bench.scratch / "quantized.onnx"
        quantize_static(case.model, path, Reader(), form, per_channel=per_channel, activation_type=activations)
        initializers = onnx.load(path).graph.initializer
        given = {s for t in initializers if t.name.endswith("scale") for s in numpy_helper.to_array(t).ravel()}
        compiled = bench.compile(path, "int8.tflite", *case.flags())
        interpreter = Interpreter(str(compiled))
        tensors = {tensor["index"]: tensor for tensor in interpreter.get_tensor_details()}
        convolutions = [op for op in interpreter._get_ops_details() if op["op_name"] == "CONV_2D"]
        ends = [[tensors[index] for index in [*op["inputs"][:2], *op["outputs"]]] for op in convolutions]
        kept = sum(
            all(t["dtype"] == np.int8 and set(t["quantization_parameters"]["scales"]) <= given for t in three)
            for three in ends
        )
        want = onnxruntime.InferenceSession(path).run(None, case.inputs)[0]
        [got] = litert(compiled)(case.inputs).values()
        yield f"{form}: {kept} of {len(ends)} convolutions are int8 with the given scales, {sqnr(got, want):.1f} dB"


def same_bits(bench: Bench) -> Iterator[str]:
    """Each model is calibrated on its case's input, and compared there with LiteRT's reference kernels."""
    names = ["tflite/tiny_resnet8_float", "onnx/winml_mnist", "caffe/lenet_mnist", "tf/tiny_kws_saved"]
    for name, mode in itertools.product([*names, "onnx/ultraface_rfb_onnx", "onnx/yunet_n_320"], ["int8", "int16x8"]):
        case, outputs = Case.load(bench.cases / name), bench.scratch / "outputs.npz"
        inputs = case.folder / "inputs.npz"
        flags = [*case.flags(), "--quantize", mode, "--integer-only", "--calibration", inputs]
        compiled = bench.compile(case.model, "model.tflite", *flags)
        subprocess.run([bench.tenon, "run", compiled, "--quiet", "--inputs", inputs, "-o", outputs], check=True)
        # A library that was loaded once is not loaded again from the same path.
        code = bench.compile(compiled, f"{tempfile.mkdtemp(dir=bench.scratch)}/model.c")
        results = {"run": dict(np.load(outputs)), "C": build_c(code, case, {})[2]}
        want = litert(compiled, reference=True)(case.inputs)
        same = {route: all(np.array_equal(got[key], want[key]) for key in want) for route, got in results.items()}
        yield f"{name} {mode}: {same}"


SECTIONS = {f.__name__: f for f in [classifiers, integer_only, sentences, detectors, trained_scales, same_bits]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tenon", default="target/release/tenon")
    parser.add_argument("--cases", type=Path, required=True)
    parser.add_argument("--zoo", type=Path, required=True)
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.tenon, arguments.cases, arguments.zoo, Path(scratch))
        for section in arguments.sections or SECTIONS:
            for line in SECTIONS[section](bench):
                print(line, flush=True)


if __name__ == "__main__":
    main()
