import pickle
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import onnx
import onnxruntime
import pytest
import tenon
from onnx import parser


def unary(op):
    return parser.parse_model(
        f'<ir_version: 8, opset_import: ["" : 17]> g (float[n,2] x) => (float[n,2] y) {{ y = {op}(x) }}'
    )


def test_a_path_bytes_and_a_proto_give_the_same_file(shapes, tmp_path):
    files = set()
    for model in (shapes, str(shapes), shapes.read_bytes(), onnx.load(shapes)):
        compiled = tenon.compile(model, tmp_path / "m.tflite")
        files.add((tmp_path / "m.tflite").read_bytes())
    (written,) = files
    assert compiled.bytes == len(written)
    assert compiled.outputs == [tenon.TensorInfo(name="scores", type="float32", shape=[1, 4], quantization=None)]
    assert tenon.inspect(written).format == "tflite"


def test_run_agrees_with_onnx_runtime_however_arrays_are_stored(shapes, images):
    image = images[:1]
    (expected,) = onnxruntime.InferenceSession(shapes).run(None, {"image": image})
    for inputs in ({"image": image}, image, (np.asfortranarray(image),), image.astype(">f4"), image.astype(float)):
        np.testing.assert_allclose(tenon.run(shapes, inputs)["scores"], expected, rtol=1e-4, atol=1e-6)


def test_options_reach_the_compiler(shapes, examples, tmp_path):
    compiled = tenon.compile(
        shapes,
        tmp_path / "m.tflite",
        io_layout="channels-last",
        std=255,
        input_types="uint8",
        labels=examples / "shapes.txt",
    )
    assert (compiled.inputs[0].type, compiled.inputs[0].shape) == ("uint8", [1, 32, 32, 3])
    labels = tenon.inspect(tmp_path / "m.tflite").metadata["labels"]["scores"]
    scores = tenon.run(tmp_path / "m.tflite", pictures=[examples / "triangle.png"])["scores"]
    assert labels[scores.argmax()] == "triangle"
    assert tenon.inspect(unary("Relu"), dims={"n": 5}).outputs[0].shape == [5, 2]


def test_calibration_is_any_iterable(shapes, examples, images, tmp_path):
    files = set()
    for calibration in (examples / "shapes.npz", images, ({"image": image[None]} for image in images), list(images)):
        compiled = tenon.compile(shapes, tmp_path / "m.tflite", quantize="int8", calibration=calibration, verify=True)
        files.add((tmp_path / "m.tflite").read_bytes())
    assert len(files) == 1
    assert compiled.verification.outputs[0].sqnr > 20
    assert compiled.files_read == [str(shapes)]


def test_a_refusal_has_the_commands_message(shapes, tmp_path):
    with pytest.raises(tenon.Error) as caught:
        tenon.compile(shapes, tmp_path / "m.tflite", output_names=["score"])
    arguments = ["compile", shapes, "--output-name=score", "-o", tmp_path / "m.tflite"]
    ran = subprocess.run([sys.executable, "-m", "tenon", *arguments], check=False, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (1, f"error: {caught.value}\n")
    assert pickle.loads(pickle.dumps(caught.value)).help == 'the nearest name is "scores"'


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"quantise": "int8"}, TypeError, "quantise"),
        ({"integer_only": True}, TypeError, "integer_only"),
        ({"output_names": "scores"}, TypeError, "output_names"),
        ({"dims": 1}, TypeError, "dims"),
        ({"profile": "npu"}, ValueError, "cpu, gpu, micro"),
    ],
)
def test_wrong_options_are_never_ignored(shapes, tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        tenon.compile(shapes, tmp_path / "m.tflite", **options)


def test_verify_is_false_for_another_model(tmp_path):
    tenon.compile(unary("Relu"), tmp_path / "m.tflite")
    found = tenon.verify(unary("Relu"), tmp_path / "m.tflite", runtimes=True)
    assert found and [check.passed for check in found.expected] == [True, True]
    assert not tenon.verify(unary("Abs"), tmp_path / "m.tflite", inputs=[[-1.0, 1.0]])
    with pytest.raises(tenon.Mismatch, match="is 1, and should be 0"):
        tenon.compile(unary("Abs"), tmp_path / "no.tflite", verify=True, inputs=[[-1.0, 1.0]], expected=[[0.0, 1.0]])
    assert not (tmp_path / "no.tflite").exists()


def test_a_long_call_lets_other_threads_run_and_stops_on_ctrl_c():
    products = "\n".join(f"x{step + 1} = MatMul(x{step}, x0)" for step in range(5000))
    header = '<ir_version: 8, opset_import: ["" : 17]> g (float[1024,1024] x0) => (float[1024,1024] x5000)'
    model = parser.parse_model(f"{header} {{ {products} }}")
    # A shell starts background jobs with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    start = time.monotonic()
    threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        tenon.run(model, np.eye(1024))
    assert time.monotonic() - start < 15


def test_importing_it_needs_only_numpy():
    code = """
import sys, numpy
before = set(sys.modules)
import tenon
print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names - {"numpy"})
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "tenon\n"


def test_litert_does_not_overwrite_a_sum_that_is_read_again_after_its_reshape(tmp_path):
    model = parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
        g (int32[2,3] x, int32[3,2] w) => (int32[2,3] y) <int64[2] tall = {3, 2}> {
            a = Abs(x)
            sum = Add(a, x)
            view = Reshape(sum, tall)
            product = Mul(view, w)
            back = Transpose(product)
            y = Sub(sum, back)
        }""")
    x, w = np.arange(6, dtype=np.int32).reshape(2, 3), np.full((3, 2), 7, np.int32)
    tenon.compile(model, tmp_path / "m.tflite")
    assert tenon.verify(model, tmp_path / "m.tflite", inputs=(x, w), runtimes=True)
