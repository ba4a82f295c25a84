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
EVIDENCE_MEASURES = 3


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
    """Predicts one logit per patch, then corrects it at four times that resolution from the pixels.

    That map assumes that there is an object. With `weighs_evidence` a second patch map does not, since it
    learns from empty scenes too, and the classification stream gets the features of where each one points.
    """

    classifier_width = 256

    def __init__(self, backbone: Backbone, size: int, weighs_evidence: bool = False) -> None:
        encoder = FrozenEncoder(backbone, size)
        self.token_width, self.patch = encoder.vit.embed_dim, encoder.vit.patch_embed.patch_size[0]
        pooled_width = self.token_width + ADAPTER_WIDTH
        feature_size = 3 * pooled_width + EVIDENCE_MEASURES if weighs_evidence else 2 * pooled_width
        super().__init__(size, feature_size, multiple=self.patch)
        self.encoder = encoder
        self.cache: Callable[[Tensor], Tensor] | None = None
        self.drop = nn.Dropout(0.15)
        self.project = nn.Linear(TAPS * self.token_width, ADAPTER_WIDTH + DETAIL_WIDTH)
        self.adapter = nn.Sequential(
            AdapterBlock(ADAPTER_WIDTH), AdapterBlock(ADAPTER_WIDTH), nn.LayerNorm(ADAPTER_WIDTH)
        )
        self.coarse = nn.Linear(ADAPTER_WIDTH, 1)
        self.evidence = nn.Linear(ADAPTER_WIDTH, 1) if weighs_evidence else None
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
        side = images.shape[2] // self.patch
        last = tokens[:, :, -self.token_width :]
        # Dropping whole channels from the weights is far cheaper than dropping them from the tokens.
        kept = self.project.weight * self.drop(torch.ones_like(self.project.weight[0]))
        projected = F.linear(tokens, kept, self.project.bias)[:, 1:]
        projected = torch.unflatten(projected, 1, (side, side))
        grid = self.adapter(projected[..., :ADAPTER_WIDTH])
        coarse = self.coarse(grid)

        weights = coarse.detach().sigmoid()
        on_object = (grid * weights).sum((1, 2)) / (weights.sum((1, 2)) + 1)
        features = torch.cat([last[:, 0], last[:, 1:].mean(1), grid.mean((1, 2)), on_object], 1)
        sides = [coarse]
        if self.evidence is not None:
            sides.append(self.evidence(grid))
            patches = (part.flatten(1, 2) for part in (grid, weights, sides[1]))
            features = torch.cat([features, *_at_evidence(last[:, 1:], *patches)], 1)

        cells = self.expand(torch.cat([grid, F.gelu(projected[..., ADAPTER_WIDTH:])], 3))
        cells = F.pixel_shuffle(cells.permute(0, 3, 1, 2), 4)
        sides = [each.permute(0, 3, 1, 2) for each in sides]
        guess = resize(sides[0], cells)
        pixels = F.interpolate(images, 8 * side, mode="bilinear")
        edges = self.stem(standardise(pixels).contiguous(memory_format=torch.channels_last))
        stacked = torch.cat([cells, edges, guess.sigmoid()], 1).contiguous(memory_format=torch.channels_last)
        return StreamOutput(guess + self.refine(stacked), features, tuple(sides))

    def loss(self, output: StreamOutput, masks: Tensor) -> Tensor:
        """Cross-entropy plus soft IoU, which makes small objects count; half as much on the patch map."""
        fine, coarse = F.avg_pool2d(masks, 2), F.adaptive_avg_pool2d(masks, output.sides[0].shape[2])
        losses = _overlap_loss(resize(output.logits, fine), fine) + _overlap_loss(output.sides[0], coarse) / 2
        if self.evidence is None:
            return losses.mean()
        has_object = masks.amax((1, 2, 3)) > 0
        return (has_object * losses).mean() + _evidence_loss(output.sides[1].float(), coarse)


def _at_evidence(tokens: Tensor, grid: Tensor, on_object: Tensor, evidence: Tensor) -> list[Tensor]:
    """Pool (B, patches, ...) tensors where the evidence is strongest, so that a small object is not lost."""
    attention = evidence.detach().softmax(1).transpose(1, 2)
    peak = evidence.amax(1) / 4
    areas = [(each.mean(1) + 1e-3).log() / 2 for each in (evidence.sigmoid(), on_object)]
    return [(attention @ tokens)[:, 0], (attention @ grid)[:, 0], peak, *areas]


def _evidence_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """An object counts the same whatever its size, and so do the few likeliest patches of the background."""
    logits, masks = logits.flatten(1), masks.flatten(1)
    missed = (masks * F.softplus(-logits)).sum(1) / (masks.sum(1) + 0.5)
    invented = (masks == 0) * F.softplus(logits)
    worst = invented.topk(min(8, invented.shape[1]), 1).values.mean(1)
    return (0.3 * missed + 0.15 * worst + invented.mean(1)).mean()


def _overlap_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """One loss for each photo."""
    maps = logits.float().sigmoid()
    both = (maps * masks).sum((1, 2, 3))
    either = (maps + masks).sum((1, 2, 3)) - both
    entropy = F.binary_cross_entropy_with_logits(logits.float(), masks, reduction="none").mean((1, 2, 3))
    return entropy + 1 - (both + 1) / (either + 1)
