"""These run where PyTorch or Keras is installed."""

import json
import subprocess
import sys

import numpy as np
import pytest
import tenon


def test_a_pytorch_module_is_compiled_for_inference_and_left_as_it_was(tmp_path):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.Dropout(), torch.nn.ReLU())
    x = torch.randn(1, 3, 8, 8)
    compiled = tenon.compile(module, tmp_path / "m.tflite", example_inputs=x, verify=True)
    assert compiled.verification and module.training
    (got,) = tenon.run(tmp_path / "m.tflite", x).values()
    np.testing.assert_allclose(got, module.eval()(x).detach(), atol=1e-5)


def test_a_keras_model_takes_its_shapes_from_the_examples(tmp_path):
    keras = pytest.importorskip("keras")
    keras.utils.set_random_seed(0)
    second, first = keras.Input((3,), name="second"), keras.Input((3,), name="first")
    model = keras.Model([second, first], keras.layers.Dense(2)(second - first))
    a, b = np.random.default_rng(0).normal(size=(2, 5, 3))
    compiled = tenon.compile(model, tmp_path / "m.tflite", example_inputs=(a, b), verify=True)
    assert compiled.outputs[0].shape == [5, 2]
    (got,) = tenon.run(tmp_path / "m.tflite", {"second": a, "first": b}).values()
    np.testing.assert_allclose(got, model([a, b]), atol=1e-5)


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "tenon", *map(str, arguments)], capture_output=True, text=True, check=False
    )


def test_an_exported_program_and_its_file_keep_their_dynamic_dims(tmp_path):
    torch = pytest.importorskip("torch")
    module, x, rows = torch.nn.Linear(3, 2), torch.randn(4, 3), ({0: torch.export.Dim("rows")},)
    program = torch.export.export(module, (x,), dynamic_shapes=rows)
    torch.export.save(program, tmp_path / "m.pt2")
    tenon.compile(module, tmp_path / "module.tflite", example_inputs=x, dynamic_shapes=rows, verify=True)
    tenon.compile(program, tmp_path / "program.tflite", verify=True)
    done = command("compile", tmp_path / "m.pt2", "--json", "-o", tmp_path / "file.tflite")
    assert json.loads(done.stdout)["outputs"][0]["shape"][1] == 2
    longer = torch.randn(7, 3)
    for name in ("module.tflite", "program.tflite", "file.tflite", "m.pt2"):
        (got,) = tenon.run(tmp_path / name, longer).values()
        np.testing.assert_allclose(got, module(longer).detach(), atol=1e-5)


@pytest.mark.parametrize("largest", [127, 0])
def test_a_statically_quantized_module_saturates_where_pytorch_does(tmp_path, largest):
    torch = pytest.importorskip("torch")
    pt2e = pytest.importorskip("torchao.quantization.pt2e.quantize_pt2e")
    xnnpack = pytest.importorskip("torchao.testing.pt2e._xnnpack_quantizer")
    torch.manual_seed(0)
    module, x = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.ReLU()).eval(), torch.randn(1, 3, 8, 8)
    config = xnnpack.get_symmetric_quantization_config(is_per_channel=True, act_qmax=largest)
    observed = pt2e.prepare_pt2e(
        torch.export.export(module, (x,)).module(), xnnpack.XNNPACKQuantizer().set_global(config)
    )
    observed(x)
    quantized = pt2e.convert_pt2e(observed)
    compiled = tenon.compile(quantized, tmp_path / "m.tflite", example_inputs=x)
    assert compiled.ops["conv"] == 1 and compiled.ops["dequantize"] == 1
    (got,) = tenon.run(tmp_path / "m.tflite", 3 * x).values()
    expected = quantized(3 * x).numpy()
    np.testing.assert_allclose(got, expected, atol=expected.max() / 100)


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_a_keras_file_compiles(tmp_path, name):
    keras = pytest.importorskip("keras")
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2, "relu")])
    model.save(tmp_path / name)
    x = np.random.default_rng(0).normal(size=(5, 3))
    compiled = tenon.compile(tmp_path / name, tmp_path / "m.tflite")
    assert compiled.files_read == [str(tmp_path / name)]
    (got,) = tenon.run(tmp_path / "m.tflite", x).values()
    np.testing.assert_allclose(got, model(x), atol=1e-5)


def test_a_frameworks_file_is_refused_if_damaged_and_never_overwritten(tmp_path):
    damaged = tmp_path / "m.pt2"
    damaged.write_bytes(b"no archive")
    with pytest.raises(tenon.Error, match="PyTorch"):
        tenon.compile(damaged, tmp_path / "m.tflite")
    done = command("compile", damaged, "--to", "tflite", f"--output={damaged}")
    assert done.returncode == 1 and "the model itself" in done.stderr and damaged.read_bytes() == b"no archive"


def test_augmentation_is_off_in_a_keras_model(tmp_path):
    keras = pytest.importorskip("keras")
    layers = keras.layers
    model = keras.Sequential([keras.Input((4, 4, 3)), layers.RandomFlip(), layers.RandomZoom(0.5), layers.Dense(2)])
    tenon.compile(model, tmp_path / "m.tflite")
    x = np.random.default_rng(0).normal(size=(2, 4, 4, 3))
    (got,) = tenon.run(tmp_path / "m.tflite", x).values()
    np.testing.assert_allclose(got, model(x, training=False), atol=1e-5)
