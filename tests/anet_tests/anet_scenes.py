"""Tiny models and drawn scenes, which need no network."""

import csv

import numpy as np
import torch
from PIL import Image
from torch import nn

import anet

SIZE = 32
QUICK = anet.Recipe((anet.Stage(2, stream_rate=3e-3), anet.Stage(2, classifier_rate=3e-3)), batch_size=4)


def scene(seed, with_object=True, shape=(40, 48)):
    """Green noise, with a red rectangle as the object."""
    rng = np.random.default_rng(seed)
    pixels = (rng.integers(0, 60, (*shape, 3)) + np.array([40, 140, 40])).astype(np.uint8)
    mask = np.zeros(shape, bool)
    if with_object:
        top, left = (rng.integers(0, side // 2) for side in shape)
        mask[top : top + shape[0] // 2, left : left + shape[1] // 2] = True
        pixels[mask] = pixels[mask][:, [1, 0, 2]]
    return pixels, mask


def put(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def table(output):
    with (output / "predictions.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_scenes(root, count=8):
    for n in range(count):
        pixels, mask = scene(n)
        put(root / "images" / f"camera{n % 4}" / f"{n // 4}.png", pixels)
        put(root / "masks" / f"camera{n % 4}" / f"{n // 4}.png", mask)
        put(root / "empty" / f"{n}.png", scene(100 + n, with_object=False)[0])
    return anet.find_samples(root / "images", root / "masks", [root / "empty"])


class TinyStream(anet.Stream):
    classifier_width = 64

    def __init__(self):
        super().__init__(size=SIZE, feature_size=16)
        self.body = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU())
        self.head = nn.Conv2d(16, 1, 1)

    def forward(self, images):
        features = self.body(images)
        return anet.StreamOutput(logits=self.head(features), features=features.amax((2, 3)))


def tiny_model():
    torch.manual_seed(0)
    return anet.ANet(TinyStream())


def tiny_vit(backbone_folder, outcomes=2):
    torch.manual_seed(0)
    return anet.ANet(
        "dinov2", backbone="test_vit", size=SIZE, backbone_folder=backbone_folder, outcomes=outcomes
    )
