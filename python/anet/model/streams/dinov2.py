"""The default stream: a frozen vision transformer, an adapter that both streams share, and a decoder."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anet.backbones import Backbone
from anet.model.streams.base import Stream, StreamOutput, conv, conv_norm_relu, resize, standardise

TAPS = 4
ADAPTER_WIDTH = 128
DETAIL_WIDTH = 64
DECODER_WIDTH = 16
HEADS = 2


class FrozenEncoder(nn.Module):
    """Class and patch tokens after each quarter of a timm vision transformer: (B, 1 + N, TAPS * width)."""

    def __init__(self, backbone: Backbone, size: int) -> None:
        super().__init__()
        self.vit = backbone.create(img_size=size, num_classes=0).requires_grad_(False).eval()
        self.taps = [len(self.vit.blocks) * (tap + 1) // TAPS - 1 for tap in range(TAPS)]

    def forward(self, images: Tensor) -> Tensor:
        with torch.no_grad():
            taps = self.vit.forward_intermediates(
                standardise(images),
                self.taps,
                return_prefix_tokens=True,
                norm=True,
                output_fmt="NLC",
                intermediates_only=True,
            )
            return torch.cat([torch.cat([prefix[:, :1], patches], 1) for patches, prefix in taps], 2)


class AdapterBlock(nn.Module):
    """Mixes each patch with its neighbours, then with the whole picture at half resolution."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.local = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.norm = nn.LayerNorm(width)
        self.query, self.key_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.merge = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, grid: Tensor) -> Tensor:
        """(B, h, w, width) in and out."""
        grid = grid + self.local(grid.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        normed = self.norm(grid)
        context = F.avg_pool2d(normed.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
        query, key, value = (
            part.flatten(1, 2).unflatten(2, (HEADS, -1)).transpose(1, 2)
            for part in (self.query(normed), *self.key_value(context).chunk(2, 3))
        )
        attended = F.scaled_dot_product_attention(query, key, value)
        grid = grid + self.merge(attended.transpose(1, 2).reshape(grid.shape))
        mixed: Tensor = grid + self.mlp(grid)
        return mixed


class Dinov2(Stream):
    """Predicts one logit per patch, then corrects it at four times that resolution from the pixels."""

    classifier_width = 256

    def __init__(self, backbone: Backbone, size: int) -> None:
        encoder = FrozenEncoder(backbone, size)
        self.token_width, patch = encoder.vit.embed_dim, encoder.vit.patch_embed.patch_size[0]
        super().__init__(size, 2 * self.token_width + 2 * ADAPTER_WIDTH, multiple=patch)
        self.side = size // patch
        self.encoder = encoder
        self.cache: Callable[[Tensor], Tensor] | None = None
        self.drop = nn.Dropout(0.15)
        self.project = nn.Linear(TAPS * self.token_width, ADAPTER_WIDTH + DETAIL_WIDTH)
        self.adapter = nn.Sequential(
            AdapterBlock(ADAPTER_WIDTH), AdapterBlock(ADAPTER_WIDTH), nn.LayerNorm(ADAPTER_WIDTH)
        )
        self.coarse = nn.Linear(ADAPTER_WIDTH, 1)
        self.expand = nn.Linear(ADAPTER_WIDTH + DETAIL_WIDTH, 16 * DECODER_WIDTH)
        self.stem = nn.Sequential(nn.Conv2d(3, 15, 4, stride=2, padding=1), nn.BatchNorm2d(15), nn.ReLU())
        self.refine = nn.Sequential(
            conv_norm_relu(DECODER_WIDTH + 16, DECODER_WIDTH),
            conv_norm_relu(DECODER_WIDTH, DECODER_WIDTH),
            conv(DECODER_WIDTH, 1, 1),
        )

    def forward(self, images: Tensor) -> StreamOutput:
        return self.decode(images, (self.cache or self.encoder)(images))

    def decode(self, images: Tensor, tokens: Tensor) -> StreamOutput:
        last = tokens[:, :, -self.token_width :]
        # Dropping whole channels from the weights is far cheaper than dropping them from the tokens.
        kept = self.project.weight * self.drop(torch.ones_like(self.project.weight[0]))
        projected = F.linear(tokens, kept, self.project.bias)[:, 1:]
        projected = torch.unflatten(projected, 1, (self.side, self.side))
        grid = self.adapter(projected[..., :ADAPTER_WIDTH])
        coarse = self.coarse(grid)

        weights = coarse.detach().sigmoid()
        on_object = (grid * weights).sum((1, 2)) / (weights.sum((1, 2)) + 1)
        features = torch.cat([last[:, 0], last[:, 1:].mean(1), grid.mean((1, 2)), on_object], 1)

        cells = self.expand(torch.cat([grid, F.gelu(projected[..., ADAPTER_WIDTH:])], 3))
        cells = F.pixel_shuffle(cells.permute(0, 3, 1, 2), 4)
        coarse = coarse.permute(0, 3, 1, 2)
        guess = resize(coarse, cells)
        pixels = F.interpolate(images, 8 * self.side, mode="bilinear")
        edges = self.stem(standardise(pixels).contiguous(memory_format=torch.channels_last))
        stacked = torch.cat([cells, edges, guess.sigmoid()], 1).contiguous(memory_format=torch.channels_last)
        return StreamOutput(guess + self.refine(stacked), features, (coarse,))

    def loss(self, output: StreamOutput, masks: Tensor) -> Tensor:
        """Cross-entropy plus soft IoU, which makes small objects count; half as much on the patch map."""
        fine, coarse = F.avg_pool2d(masks, 2), F.adaptive_avg_pool2d(masks, self.side)
        return _overlap_loss(resize(output.logits, fine), fine) + _overlap_loss(output.sides[0], coarse) / 2


def _overlap_loss(logits: Tensor, masks: Tensor) -> Tensor:
    maps = logits.sigmoid()
    both = (maps * masks).sum((2, 3))
    either = (maps + masks).sum((2, 3)) - both
    return F.binary_cross_entropy_with_logits(logits, masks) + (1 - (both + 1) / (either + 1)).mean()
