"""These run where PyTorch or Keras is installed."""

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
