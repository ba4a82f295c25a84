"""One photo through the shipped model on each engine, beside ANet-SRM. Needs the backbone from the hub."""

import numpy as np
import pytest
import torch

import anet

PHOTOS = {"0.3 MP": (480, 640, 3), "12 MP": (3000, 4000, 3)}


def run(benchmark, function, *arguments):
    benchmark.pedantic(function, arguments, rounds=5, warmup_rounds=1)


def photo(name):
    return np.random.default_rng(0).integers(0, 256, PHOTOS[name], np.uint8)


@pytest.mark.benchmark(group="anet predict")
@pytest.mark.parametrize(
    ("engine", "name"), [("int8", "0.3 MP"), ("onnx", "0.3 MP"), ("torch", "0.3 MP"), ("int8", "12 MP")]
)
def test_shipped(benchmark, engine, name):
    run(benchmark, anet.load_predictor(engine=engine, device="cpu").predict, photo(name))


@pytest.mark.benchmark(group="anet predict")
def test_anet_srm(benchmark):
    run(benchmark, anet.ANet("srm", pretrained=False).predict, photo("0.3 MP"))


@pytest.mark.benchmark(group="anet classification stream")
@pytest.mark.parametrize("stream", ["dinov2", "srm"])
@torch.no_grad()
def test_classification_stream(benchmark, stream):
    model = anet.ANet(stream, pretrained=False).eval()
    run(benchmark, model.classifier, torch.rand(1, model.stream.feature_size))
