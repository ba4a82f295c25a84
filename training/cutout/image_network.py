"""Stage 1: a small convolutional network that gives each 4 x 4 cells a logit and an embedding."""

from pathlib import Path

import numpy as np
import timm
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from pgmcore import _core

from .composites import composite_case
from .data import Box, Photo, box_around, mask_on_grid, random_case
from .fitting import fit, mask_loss
from .layers import Bottleneck, Conv, Double

SIDE = 192
EMBEDDING = 15
BATCH = 16
PRETRAINED = "mobilenetv3_small_100.lamb_in1k"


class ImageNetwork(nn.Module):
    """MobileNetV3-small less its last block, under a light decoder. Output channel 0 is the logit."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(
            [
                nn.Sequential(
                    Conv(4, 16, "hardswish", size=3, stride=2), Bottleneck(16, 16, 16, 3, 2, "relu", 8)
                ),
                nn.Sequential(Bottleneck(16, 72, 24, 3, 2, "relu"), Bottleneck(24, 88, 24, 3, 1, "relu")),
                nn.Sequential(
                    Bottleneck(24, 96, 40, 5, 2, "hardswish", 24),
                    Bottleneck(40, 240, 40, 5, 1, "hardswish", 64),
                    Bottleneck(40, 240, 40, 5, 1, "hardswish", 64),
                    Bottleneck(40, 120, 48, 5, 1, "hardswish", 32),
                    Bottleneck(48, 144, 48, 5, 1, "hardswish", 40),
                ),
                nn.Sequential(
                    Bottleneck(48, 288, 96, 5, 2, "hardswish", 72),
                    Bottleneck(96, 576, 96, 5, 1, "hardswish", 144),
                ),
            ]
        )
        self.from32 = nn.Sequential(Conv(96, 48), Double())
        self.skip16, self.place = Conv(48, 48), Conv(8, 48)
        self.from16 = nn.Sequential(
            Bottleneck(48, 144, 48, 5, 1, "relu", 24),
            Bottleneck(48, 144, 48, 5, 1, "relu", 24),
            Conv(48, 32),
            Double(),
        )
        self.skip8 = Conv(24, 32)
        self.from8 = nn.Sequential(
            Bottleneck(32, 64, 32, 3, 1, "relu", 16),
            Bottleneck(32, 64, 32, 3, 1, "relu"),
            Conv(32, 16),
            Double(),
        )
        self.skip4 = Conv(16, 16)
        self.from4 = nn.Sequential(
            Bottleneck(16, 32, 16, 3, 1, "relu"),
            Conv(16, 16, "relu"),
            Conv(16, 1 + EMBEDDING, normalise=False),
        )

    def forward(self, colours: Tensor, place: Tensor) -> Tensor:
        x4 = self.encoder[0](colours)
        x8 = self.encoder[1](x4)
        x16 = self.encoder[2](x8)
        x = self.from32(self.encoder[3](x16)) + self.skip16(x16) + self.place(place)
        x = self.from16(x) + self.skip8(x8)
        return self.from4(self.from8(x) + self.skip4(x4))  # type: ignore[no-any-return]

    def load_pretrained(self) -> None:
        """Both networks list their tensors in the same order; the box's input channel starts at zero."""
        source = list(timm.create_model(PRETRAINED, pretrained=True).state_dict().values())
        source[0] = F.pad(source[0], (0, 0, 0, 0, 0, 1))
        self.encoder.load_state_dict(dict(zip(self.encoder.state_dict(), source, strict=False)))


def batch_of(cases: list[tuple[Photo, Box]], side: int) -> tuple[Tensor, Tensor, Tensor]:
    rows = []
    for photo, box in cases:
        colours, place, window = _core.network_inputs(_core.Request(photo.image, 255, box), side)
        rows.append((colours, place, mask_on_grid(photo.mask, window, side // 2)[..., None]))
    colours_, place_, truth = (
        torch.from_numpy(np.stack(column)).permute(0, 3, 1, 2) for column in zip(*rows, strict=True)
    )
    return colours_, place_, truth


def embedding_loss(embedding: Tensor, truth: Tensor, rng: Generator) -> Tensor:
    """A cell should lie nearer a few known cells of its own label than of the other, as with strokes."""
    cells, truth = embedding.flatten(2).transpose(1, 2), truth.flatten(1)
    generator = torch.Generator().manual_seed(int(rng.integers(2**31)))
    nearness = []
    for share in (truth, 1 - truth):
        picks = torch.multinomial(share**4 + 1e-9, 6, generator=generator)
        known = cells.gather(1, picks[..., None].expand(-1, -1, cells.shape[2]))
        nearness.append(
            (2 * known @ cells.transpose(1, 2) - known.square().sum(2, keepdim=True)).logsumexp(1)
        )
    return F.binary_cross_entropy_with_logits(nearness[0] - nearness[1], truth)


def train(
    training: list[Photo],
    validation: list[Photo],
    steps: int,
    checkpoint: Path,
    polish: ImageNetwork | None = None,
) -> ImageNetwork:
    """Train a new network, or go on with `polish` more gently, adding synthetic holes and thin parts."""
    network = polish or ImageNetwork()
    if not polish and not checkpoint.exists():
        network.load_pretrained()
    network.to(memory_format=torch.channels_last)

    def side_at(progress: float) -> int:
        """Small grids are cheaper, and teach most of it."""
        return 128 if progress < 0.45 else 160 if progress < 0.7 else SIDE

    side = SIDE

    def loss_at(progress: float, rng: Generator) -> Tensor:
        nonlocal side
        side = SIDE if polish else side_at(progress)
        draws = [composite_case if polish and index < BATCH // 5 else random_case for index in range(BATCH)]
        colours, place, truth = batch_of([draw(training, rng) for draw in draws], side)
        output = network(colours, place)
        logits = Double()(output[:, :1].contiguous())
        embedding = embedding_loss(output[:, 1:, ::2, ::2], F.avg_pool2d(truth, 2)[..., ::2, ::2], rng)
        return mask_loss(logits.flatten(1), truth.flatten(1)) + 0.3 * embedding

    def validate() -> str:
        ious: dict[bool, list[float]] = {True: [], False: []}
        for photo in validation:
            colours, place, truth = batch_of(
                [(photo, box_around(photo.mask, "padded", np.random.default_rng(0)))], side
            )
            found, wanted = Double()(network(colours, place)[:, :1]) > 0, truth > 0.5
            ious[photo.salient].append(float((found & wanted).sum() / (found | wanted).sum()))
        return f"IoU salient {np.mean(ious[True]):.3f}, others {np.mean(ious[False]):.3f}"

    decoder = [parameter for name, parameter in network.named_parameters() if not name.startswith("encoder")]
    pace = 0.2 if polish else 1
    groups = [
        {"params": network.encoder.parameters(), "lr": pace * 8e-4, "weight_decay": 0.02},
        {"params": decoder, "lr": pace * 4e-3, "weight_decay": 0.05},
    ]
    fit(network, groups, loss_at, validate, steps, checkpoint)
    return network
