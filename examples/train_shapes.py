"""Trains shapes.onnx, a small CNN that tells four shapes apart, on images that it draws itself.

Also writes shapes.npz (sample inputs), shapes.txt (labels) and triangle.png. Needs torch, onnx, numpy and pillow.
"""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from torch import nn

HERE = Path(__file__).parent
LABELS = ["circle", "square", "triangle", "cross"]
SIZE = 32
SAMPLES = 64
STEPS = 600
BATCH = 64


def draw(label: str, rng: np.random.Generator) -> Image.Image:
    """One shape of any colour, size, place and angle, on a ground that it stands out from."""
    dark, light = tuple(rng.integers(0, 110, 3).tolist()), tuple(rng.integers(146, 256, 3).tolist())
    ground, ink = (dark, light) if rng.random() < 0.5 else (light, dark)
    image = Image.new("RGB", (SIZE, SIZE), ground)
    pen = ImageDraw.Draw(image)
    radius, angle = rng.uniform(8, 13), rng.uniform(0, 360)
    x, y = rng.uniform(radius, SIZE - radius, 2)
    if label == "circle":
        pen.circle((x, y), radius * 0.85, fill=ink)
    elif label == "cross":
        for arm in np.radians([angle, angle + 90]):
            dx, dy = radius * np.cos(arm), radius * np.sin(arm)
            pen.line((x - dx, y - dy, x + dx, y + dy), fill=ink, width=4)
    else:
        pen.regular_polygon((x, y, radius), 4 if label == "square" else 3, rotation=angle, fill=ink)
    return image


def data_set(count: int, rng: np.random.Generator) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Images as the model takes them, channels first and from 0 to 1, with the labels in turn."""
    labels = np.arange(count) % len(LABELS)
    pixels = np.stack([np.asarray(draw(LABELS[label], rng)) for label in labels])
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2) / 255, dtype=np.float32), labels


def network() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in [(3, 12), (12, 24), (24, 32)]:
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers[:-1], nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, len(LABELS)))


def train(model: nn.Module, rng: np.random.Generator) -> None:
    images, labels = map(torch.from_numpy, data_set(8000, rng))
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.02, total_steps=STEPS)
    for _ in range(STEPS):
        batch = torch.randint(len(images), (BATCH,))
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(model(images[batch]), labels[batch]))
        optimizer.step()
        schedule.step()


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    logits = network()
    train(logits, rng)
    model = nn.Sequential(logits, nn.Softmax(dim=1)).eval()

    images, labels = data_set(1000, rng)
    right = model(torch.from_numpy(images)).argmax(1).numpy() == labels
    print(f"{right.mean():.1%} of {len(labels)} new images are classified rightly")

    example = (torch.from_numpy(images[:1]),)
    torch.onnx.export(
        model, example, HERE / "shapes.onnx", input_names=["image"], output_names=["scores"], dynamo=False
    )
    np.savez_compressed(HERE / "shapes.npz", image=images[:SAMPLES])
    (HERE / "shapes.txt").write_text("".join(f"{label}\n" for label in LABELS))
    draw("triangle", rng).save(HERE / "triangle.png")


if __name__ == "__main__":
    main()
