"""The head of `best`: from a frozen DINOv2's tokens, the pixels and the prompt to logits and an embedding."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .layers import Prediction

TOKENS_A_SIDE = 16
TOKEN_WIDTH = 3 * 384
WIDTH, HEADS, BLOCKS = 160, 4, 3
LIKENESS_WIDTH = 64
EMBEDDING = 14
PROMPT_MAPS = 6


class Conv(nn.Module):
    """A convolution whose weights are stored as a matrix, which is what Muon optimises."""

    def __init__(self, inputs: int, outputs: int, size: int = 3, stride: int = 1, gain: float = 1) -> None:
        super().__init__()
        self.size, self.stride = size, stride
        depth = size * size * inputs
        self.weight = nn.Parameter(torch.randn(outputs, depth) * gain / depth**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.weight.view(len(self.weight), self.size, self.size, -1).permute(0, 3, 1, 2)
        return F.conv2d(x, kernel, self.bias, self.stride, (self.size - self.stride + 1) // 2)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = Conv(width, width, gain=1.4), Conv(width, width, gain=0.3)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x + self.second(F.relu(self.first(x))))


class Upsample(nn.Module):
    """Each cell predicts the four that take its place."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.expand = nn.Linear(inputs, 4 * outputs)
        with torch.no_grad():  # Starting alike, the four leave no checkerboard.
            self.expand.weight.copy_(torch.randn(outputs, inputs).repeat(4, 1) / inputs**0.5)
            self.expand.bias.zero_()

    def forward(self, x: Tensor) -> Tensor:
        side = x.shape[2]
        cells = self.expand(x.permute(0, 2, 3, 1)).unflatten(3, (2, -1)).transpose(2, 3)
        return cells.reshape(len(x), 2 * side, 2 * side, -1).permute(0, 3, 1, 2)  # type: ignore[no-any-return]


class Block(nn.Module):
    """A transformer block whose heads learn how much to prefer nearby tokens."""

    def __init__(self) -> None:
        super().__init__()
        self.norm, self.query_key_value = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH)
        self.merge = nn.Linear(WIDTH, WIDTH)
        self.log_falloff = nn.Parameter(torch.tensor([-4.0, -2.5, -1.0, 0.3]))
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH), nn.ReLU(), nn.Linear(3 * WIDTH, WIDTH)
        )
        with torch.no_grad():  # With keys equal to queries, a token starts by attending to its like.
            query, key, _ = self.query_key_value.weight.chunk(3)
            key.copy_(query.mul_(1.5))

    def forward(self, x: Tensor, distance: Tensor) -> Tensor:
        packed = self.query_key_value(self.norm(x)).unflatten(2, (3, HEADS, -1))
        query, key, value = packed.permute(2, 0, 3, 1, 4)
        penalty = (self.log_falloff.exp()[:, None, None] * distance).to(query.dtype)
        weights = (query * (HEADS / WIDTH) ** 0.5 @ key.transpose(2, 3) - penalty).softmax(3)
        x = x + self.merge((weights @ value).transpose(1, 2).flatten(2))
        return x + self.mlp(x)  # type: ignore[no-any-return]


class Encoding(NamedTuple):
    """All that does not depend on the prompt. The pixel features are named by their side."""

    patches: Tensor
    directions: Tensor
    pixels32: Tensor
    pixels64: Tensor
    pixels128: Tensor


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(TOKEN_WIDTH, WIDTH + LIKENESS_WIDTH)
        self.whole = nn.Linear(TOKEN_WIDTH // 3, WIDTH)
        self.position = nn.Parameter(0.1 * torch.randn(TOKENS_A_SIDE**2 * WIDTH))
        self.to128 = Conv(3, 16, 4, 2, gain=2)
        self.to64 = nn.Sequential(Conv(16, 32, 3, 2, gain=1.4), nn.ReLU(), Conv(32, 32, gain=1.4))
        self.to32 = Conv(32, 64, 3, 2, gain=1.4)

    def forward(self, colours: Tensor, tokens: Tensor) -> Encoding:
        """`colours` is (B, 256, 256, 3) in 0..255, and `tokens` the backbone's, class token first."""
        tokens = tokens / 4
        patches, directions = self.project(tokens[:, 1:]).split([WIDTH, LIKENESS_WIDTH], 2)
        patches = patches + self.whole(tokens[:, :1, -TOKEN_WIDTH // 3 :]) + self.position.view(-1, WIDTH)
        directions = F.normalize(directions - directions.mean(1, keepdim=True), dim=2, eps=1e-4)
        pixels128 = F.relu(self.to128(colours.permute(0, 3, 1, 2) / 64 - 1.8))
        pixels64 = self.to64(pixels128)
        return Encoding(patches, directions, self.to32(F.relu(pixels64)), pixels64, pixels128)


def prompt_maps(prompt: Tensor) -> Tensor:
    """The core's prompt planes at a quarter of their side, and the marks widened so that a click shows."""
    planes = F.avg_pool2d(prompt.permute(0, 3, 1, 2), 4)
    marks = (16 * planes[:, 1:3]).clamp(max=1)
    wide = (9 * F.avg_pool2d(marks, 3, 1, 1)).clamp(max=1)
    return torch.cat([planes[:, :1], planes[:, 3:], marks, wide], 1)


class Decoder(nn.Module):
    places: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.prompt_patches = Conv(PROMPT_MAPS, WIDTH, 4, 4)
        self.prompt_summary = nn.Linear(32, WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(BLOCKS))
        self.norm = nn.LayerNorm(WIDTH)
        self.iou = nn.Sequential(nn.Linear(3 * WIDTH + 2, 64), nn.ReLU(), nn.Linear(64, 1))
        self.up32, self.at32 = Upsample(WIDTH, 64), Residual(64)
        self.up64, self.at64 = Upsample(64, 32), Residual(32)
        self.prompt64 = Conv(PROMPT_MAPS, 32, 3)
        self.coarse = Conv(32, 1, 1)
        self.embed = Conv(32, EMBEDDING, 1, gain=0.5)
        self.up128, self.at128 = Upsample(32, 16), Conv(16, 16, gain=1.4)
        self.fine = nn.Linear(16, 1)
        places = torch.cartesian_prod(*2 * [torch.arange(float(TOKENS_A_SIDE))])
        self.register_buffer("places", places, persistent=False)

    def summary(self, directions: Tensor, maps: Tensor, distance: Tensor) -> Tensor:
        """For each token, how like and how near it is to each kind of prompted token."""
        cover, prior = F.avg_pool2d(maps[:, :2], 4).flatten(2).unbind(1)
        marked = F.max_pool2d(maps[:, 2:4], 4).flatten(2)
        regions = torch.stack([cover, (1 - cover) * cover.amax(1, True), prior.relu(), (-prior).relu()], 1)
        groups = torch.cat([marked, regions], 1)
        sizes = groups.sum(2, keepdim=True)
        likeness = (groups / (sizes + 1e-3)) @ directions @ directions.transpose(1, 2)
        cosines = directions @ directions.transpose(1, 2)
        # Soft maxima over the marked tokens, as products of matrices.
        nearest_like = (marked @ (8 * cosines).exp()).log1p() / 4
        nearness = [(marked @ (-distance / reach).exp()).tanh() for reach in (1.5, 5)]
        given = (sizes[:, :4] > 0).to(maps.dtype).expand(-1, -1, groups.shape[2])
        features = [3 * likeness, nearest_like, *nearness, given, 3 * marked, regions]
        # A mark that the previous mask contradicts is the correction being asked for.
        against = torch.cat([1 - maps[:, 1:2], 1 + maps[:, 1:2]], 1).clamp(max=1)
        fresh = F.max_pool2d(maps[:, 2:4] * against, 4).flatten(2)
        features += [2 * fresh @ cosines / fresh.sum(2, keepdim=True).clamp(min=1)]
        features += [2 * (fresh @ (-distance / 3).exp()).tanh()]
        features += self.spread(torch.cat([fresh, marked], 1), (6 * cosines - distance).softmax(2))
        return torch.cat(features, 1).transpose(1, 2)

    def spread(self, marks: Tensor, walk: Tensor) -> list[Tensor]:
        """Where random walks between like neighbours take the marks, which tells like objects apart."""
        reached = [marks / marks.sum(2, keepdim=True).clamp(min=1)]
        for _ in range(8):
            reached.append(reached[-1] @ walk)
        return [(200 * each).log1p() for each in (reached[3][:, :2], reached[8])]

    def forward(self, encoding: Encoding, prompt: Tensor) -> Prediction:
        """`prompt` is (B, 256, 256, 4), as the core makes it."""
        maps = prompt_maps(prompt).contiguous(memory_format=torch.channels_last)
        distance = (self.places[:, None] - self.places).square().sum(2).sqrt()
        x = encoding.patches + self.prompt_patches(maps).flatten(2).transpose(1, 2)
        x = x + self.prompt_summary(self.summary(encoding.directions, maps, distance))
        for block in self.blocks:
            x = block(x, distance)
        tokens = self.norm(x)
        x = tokens.unflatten(1, (TOKENS_A_SIDE, TOKENS_A_SIDE)).permute(0, 3, 1, 2)
        x = self.at32(self.up32(x) + encoding.pixels32)
        x = self.at64(self.up64(x) + encoding.pixels64 + self.prompt64(maps))
        coarse = self.coarse(x).float()
        fine = F.relu(self.at128(F.relu(self.up128(x) + encoding.pixels128)))
        logits = F.interpolate(coarse, scale_factor=2, mode="bilinear")
        logits = logits + self.fine(fine.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return Prediction(logits, self.embed(x), coarse, self.expected_iou(tokens.detach(), coarse.detach()))

    def expected_iou(self, tokens: Tensor, logits: Tensor) -> Tensor:
        probability = logits.sigmoid()
        doubt = 4 * probability * (1 - probability)
        weights = F.avg_pool2d(torch.cat([probability, doubt, torch.ones_like(doubt)], 1), 4).flatten(2)
        totals = weights.sum(2) + 0.1
        pooled = (weights / totals[..., None]) @ tokens
        ratios = torch.stack([totals[:, 1] / totals[:, 0], totals[:, 0] / totals[:, 2]], 1).log()
        return self.iou(torch.cat([pooled.flatten(1), ratios], 1))  # type: ignore[no-any-return]


class Head(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.decoder = Encoder(), Decoder()

    def forward(self, colours: Tensor, tokens: Tensor, prompt: Tensor) -> Prediction:
        return self.decoder(self.encoder(colours, tokens), prompt)  # type: ignore[no-any-return]
