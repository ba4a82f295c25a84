"""One suite for every stream, on the smallest backbones of the right shape."""

import numpy as np
import pytest
import torch
from anet_scenes import SIZE, TinyStream, scene
from torch import nn
from torch.nn import functional as F

import anet
from anet.model.preprocess import square
from anet.model.streams.base import foreground_logit, resize

BACKBONES = {"dhs": "vgg11", "dss": "vgg11", "srm": "test_resnet", "wss": "vgg11", "dinov2": "test_vit"}
SUPERVISED_MAPS = {"dhs": 5, "dss": 7, "srm": 3, "wss": 0, "dinov2": 1}


@pytest.fixture(scope="module", autouse=True)
def narrow_vgg():
    """VGG's layout at a sixteenth of its width, and without its 120 million dense weights."""
    from timm.models import vgg

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(vgg.cfgs, "vgg11", [8, "M", 8, "M", 16, "M", 32, "M", 32, "M"])
        patch.setattr(vgg.ConvMlp, "__init__", lambda self, *args, **kwargs: nn.Module.__init__(self))
        yield


@pytest.fixture(scope="module", params=BACKBONES)
def model(request):
    torch.manual_seed(0)
    return anet.ANet(request.param, backbone=BACKBONES[request.param], size=SIZE, pretrained=False)


@pytest.fixture(scope="module")
def batch():
    pairs = [scene(seed) for seed in (1, 2)]
    images = torch.tensor(np.stack([square(pixels, SIZE) for pixels, _ in pairs])) / 255
    masks = torch.tensor(np.stack([square(mask * np.uint8(255), SIZE) for _, mask in pairs])) > 127
    return images, masks.float()


class TestEveryStream:
    def test_map_is_the_segmentation_times_the_presence(self, model, batch):
        output = model.eval()(batch[0])
        expected = resize(output.seg_logits, batch[0]).sigmoid() * output.presence.view(2, 1, 1, 1)
        assert output.map.shape == (2, 1, SIZE, SIZE)
        torch.testing.assert_close(output.map, expected)

    def test_eq_2_reaches_every_trainable_weight(self, model, batch):
        model.train().zero_grad()
        output = model.stream(batch[0])
        assert len(output.sides) == SUPERVISED_MAPS[model.config.stream]
        class_loss = F.cross_entropy(model.classifier(output.features), torch.tensor([1, 0]))
        (model.stream.loss(output, batch[1]) + class_loss).backward()
        assert [name for name, p in model.named_parameters() if p.requires_grad and p.grad is None] == []

    def test_classification_loss_trains_layers_that_segmentation_uses(self, model, batch):
        weights = [p for p in model.stream.parameters() if p.requires_grad]
        output = model.train()(batch[0])
        by_class, by_map = (
            torch.autograd.grad(logits.sum(), weights, retain_graph=True, allow_unused=True)
            for logits in (output.class_logits, output.seg_logits)
        )
        assert any(a is not None and b is not None and a.any() for a, b in zip(by_class, by_map, strict=True))

    @pytest.mark.parametrize("shape", [(1, 1), (37, 91)])
    def test_predicts_at_the_photo_size_and_keeps_its_mode(self, model, shape):
        found = model.train().predict(np.full(shape, 90, np.uint8))
        assert (found.map.shape, found.map.dtype) == (shape, np.float32)
        assert 0 <= found.map.min() <= found.map.max() <= found.presence + 1e-6
        assert all(part.training for part in model.modules())

    def test_checkpoint_restores_the_prediction(self, model, tmp_path):
        anet.save(model, tmp_path)
        pixels = scene(3)[0]
        np.testing.assert_array_equal(anet.load(tmp_path).predict(pixels).map, model.predict(pixels).map)

    def test_overfits_a_small_batch(self, model, batch):
        images, masks = batch
        rate = {"wss": 2e-2, "dss": 1e-3}.get(model.config.stream, 2e-3)
        optimiser = torch.optim.Adam(
            [p for p in model.stream.parameters() if p.requires_grad], rate, fused=True
        )
        model.train()
        for _ in range(80):
            output = model.stream(images)
            marked = resize(output.logits, masks) > 0
            iou = (marked & (masks > 0)).sum() / (marked | (masks > 0)).sum()
            if iou > 0.8:
                break
            optimiser.zero_grad()
            model.stream.loss(output, masks).backward()
            optimiser.step()
        assert iou > 0.8

    def test_classification_stream_is_table_1(self, model):
        width = 256 if model.config.stream == "dinov2" else 2048
        assert [type(layer) for layer in model.classifier] == [nn.Linear, nn.ReLU, nn.Dropout] * 2 + [
            nn.Linear
        ]
        assert [layer.out_features for layer in model.classifier[::3]] == [width, width, 2]
        assert [layer.p for layer in model.classifier[2::3]] == [0.5, 0.5]


def test_two_class_softmax_loss_equals_the_logit_loss():
    scores, masks = torch.randn(2, 2, 8, 8), torch.rand(2, 8, 8) > 0.5
    output = anet.StreamOutput(foreground_logit(scores), torch.zeros(2, 1))
    loss = TinyStream().loss(output, masks[:, None].float())
    torch.testing.assert_close(loss, F.cross_entropy(scores, masks.long()))


def test_a_segmentation_models_network_plugs_in(tmp_path):
    smp = pytest.importorskip("segmentation_models_pytorch")

    def stream():
        network = smp.Unet("tu-test_resnet", encoder_weights=None, decoder_channels=[8] * 5)
        return anet.WrappedStream(network, size=64)

    model = anet.ANet(stream())
    anet.save(model, tmp_path)
    pixels = scene(0)[0]
    np.testing.assert_array_equal(
        anet.load(tmp_path, stream=stream()).predict(pixels).map, model.predict(pixels).map
    )


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: anet.ANet("unet"), "stream must be one of dinov2, dhs"),
        (lambda: anet.ANet("wss", backbone="vgg11", size=40, pretrained=False), "multiple of 16"),
        (lambda: anet.ANet("wss", size=10**6), "size must be an integer from 32 to 2048"),
        (lambda: anet.ANet("dhs", backbone="test_resnet", pretrained=False), "needs features at strides"),
        (lambda: anet.ANet("srm", backbone="nonsense"), "name of a timm model"),
        (lambda: anet.ANet(TinyStream())(torch.zeros(1, 3, 8, 8)), r"shape \(B, 3, 32, 32\)"),
        (lambda: anet.WrappedStream(nn.Sequential(nn.Conv2d(3, 1, 1)), 32), "tap must be one of"),
        (
            lambda: anet.WrappedStream(nn.Sequential(nn.Conv2d(3, 2, 1)), 32, tap="0"),
            r"\(B, 1, h, w\) logits",
        ),
    ],
)
def test_bad_arguments_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
