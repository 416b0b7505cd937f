from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def examples():
    return Path(__file__).parents[2] / "examples"


@pytest.fixture
def shapes(examples):
    return examples / "shapes.onnx"


@pytest.fixture
def images(examples):
    return np.load(examples / "shapes.npz")["image"]
