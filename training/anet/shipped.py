"""Remake the shipped model: python -m training.anet.shipped ../shared/data COPIES

Both streams learn together, from fresh views. Most are small, which costs the backbone a quarter as much.
"""

import argparse
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, cast

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

import anet
from anet.model.config import CAMOUFLAGED, EMPTY, VISIBLE
from anet.model.looks import candidates, window_around
from anet.model.preprocess import square
from anet.model.storage import SHIPPED
from anet.serving.heads import TAPS
from pgmcore.models.backbone import dinov2_graph
from pgmcore.models.onnx_graph import OnnxGraph

from ..cutout.fitting import fit, muon
from ..cutout.predictor_training import HAS_BFLOAT16, iou
from ..cutout.sets import Folders, pack
from . import trail_cameras
from .heads import Heads
from .scenes import PLAIN_SETS, Scene, Scenes

STEPS = 6_000
SMALL, FULL = 224, 392
# By the size of the views: how many are in a batch, how many of them are new, and how many are kept.
BATCH, FRESH, POOL = {SMALL: 20, FULL: 10}, {SMALL: 4, FULL: 2}, {SMALL: 1500, FULL: 800}
CHECKED = {"camo": 0, "trail": 0, "coco": 40, "without camo": 40, "without trail": 30, "weeds": 20}


class View(NamedTuple):
    scene: Scene  # at the view's size
    tokens: Tensor
    original: Scene | None  # kept for empty scenes


def view_maker() -> Callable[[Scene, int], View]:
    """Training sees the 8-bit backbone, as most users will."""
    backbones = {size: OnnxGraph(dinov2_graph(size, TAPS), "the backbone") for size in (SMALL, FULL)}

    def view_of(original: Scene, size: int) -> View:
        scene = original.moved(lambda array: square(array, size))
        colours = scene.image.transpose(1, 2, 0)[None].astype(np.float32, order="C")
        (tokens,) = backbones[size].run({"images": colours}, torch.get_num_threads())
        return View(
            scene, torch.from_numpy(tokens[0]).bfloat16(), original if scene.outcome == EMPTY else None
        )

    return view_of


def run(heads: Heads, views: Sequence[View]) -> tuple[anet.StreamOutput, Tensor, Tensor]:
    """Return the stream's output, the class logits and the masks."""
    images = torch.from_numpy(np.stack([view.scene.image for view in views])) / 255
    masks = torch.from_numpy(np.stack([view.scene.mask for view in views])) / 255
    tokens = torch.stack([view.tokens for view in views])
    with torch.autocast("cpu", torch.bfloat16, enabled=HAS_BFLOAT16):
        output = heads.stream.decode(images, tokens if HAS_BFLOAT16 else tokens.float())
    # Dropout keeps the classifier from knowing each photo by a few features.
    return output, heads.classifier(F.dropout(output.features.float(), 0.3, heads.training)), masks


def closer_look(scene: Scene, seg_logits: Tensor) -> Scene:
    """The part of an empty scene in which the stream sees most of an object, as a second look frames it."""
    logits = seg_logits.detach().float().numpy()
    frame = (0, 0, scene.mask.shape[1], scene.mask.shape[0])
    x0, y0, x1, y1 = window_around(candidates(logits)[0], logits, frame, largest=1) or frame
    return scene.cropped(x0, y0, x1, y1) if min(x1 - x0, y1 - y0) >= 32 else scene


def loss_of(heads: Heads, views: Sequence[View], progress: float, decoys: deque[Scene]) -> Tensor:
    """Also adds to `decoys` a closer look at the empty scene that the model doubts most."""
    output, class_logits, masks = run(heads, views)
    outcomes, has_mask, kind_weights, unscreened = map(
        torch.tensor,
        zip(*((s.outcome, s.has_mask, s.kind_weight, s.unscreened) for s, *_ in views), strict=True),
    )
    object_logits = class_logits[:, CAMOUFLAGED:].logsumexp(1) - class_logits[:, EMPTY]
    kind_logits = class_logits[:, CAMOUFLAGED] - class_logits[:, VISIBLE]
    # Once the model knows objects, it is believed where it plainly sees one in a scene that nobody screened.
    trusted = ~(unscreened & (object_logits > 1) & (progress > 0.08))
    has_object, hidden = (outcomes != EMPTY).float(), (outcomes == CAMOUFLAGED).float()
    class_loss = F.binary_cross_entropy_with_logits(object_logits, has_object, trusted.float())
    class_loss += F.binary_cross_entropy_with_logits(kind_logits, hidden, has_object * kind_weights)
    doubts = torch.where((outcomes == EMPTY) & trusted, object_logits.detach(), -torch.inf)
    if (doubted := views[worst := int(doubts.argmax())].original) and trusted[worst]:
        decoys.append(closer_look(doubted, output.logits[worst, 0]))
    kept = has_mask & trusted
    return heads.stream.loss(output.of(kept), masks[kept]) + 0.25 * class_loss


def validation_report(
    heads: Heads, scenes: Scenes, view_of: Callable[[Scene, int], View]
) -> Callable[[], str]:
    rng = np.random.default_rng(0)
    views = {
        source: [view_of(scene, FULL) for scene in scenes.fixed(source, count, rng)]
        for source, count in CHECKED.items()
    }

    def report() -> str:
        figures = []
        for source, some in views.items():
            counts, ious = torch.zeros(3, dtype=torch.int64), []
            for first in range(0, len(some), BATCH[FULL]):
                output, class_logits, masks = run(heads, some[first : first + BATCH[FULL]])
                counts += class_logits.argmax(1).bincount(minlength=3)
                found = F.interpolate(output.logits.float(), FULL, mode="bilinear") > 0
                ious += iou(found.float(), (masks > 0.5).float()).tolist()
            overlap = f" IoU {np.mean(ious):.3f}" if some[0].scene.mask.any() else ""
            figures.append(f"{source} {'/'.join(map(str, counts.tolist()))}{overlap}")
        return "empty/present/visible: " + ", ".join(figures)

    return report


def train(heads: Heads, training: Scenes, validation: Scenes, steps: int, checkpoint: Path) -> None:
    view_of = view_maker()
    pools: dict[int, deque[View]] = {size: deque(maxlen=most) for size, most in POOL.items()}
    decoys: deque[Scene] = deque(maxlen=1)

    def loss_at(progress: float, rng: Generator) -> Tensor:
        size = FULL if rng.random() < max(0, 1.3 * progress - 0.45) else SMALL
        pool = pools[size]
        pool.extend(
            view_of(training.varied(rng), size) for _ in range(FRESH[size] if pool else 6 * BATCH[size])
        )
        if decoys and rng.random() < 0.2 * FRESH[size]:
            pool.append(view_of(decoys.pop(), size))
        return loss_of(
            heads, [pool[index] for index in rng.choice(len(pool), BATCH[size], False)], progress, decoys
        )

    fit(
        heads,
        muon(heads, 2e-3, 0.1),
        loss_at,
        validation_report(heads, validation, view_of),
        steps,
        checkpoint,
    )


@torch.no_grad()
def sharpen(last: nn.Linear) -> None:
    """Dropout leaves the classifier undecided, and an undecided presence dims a good map."""
    for values in last.parameters():
        values.mul_(2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the small sets and the benchmark sets")
    parser.add_argument("copies", type=Path, help="a folder with a checkout of each larger set")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="for packed sets and checkpoints")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("-o", "--output", type=Path, default=SHIPPED, help="by default the shipped folder")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    for name in PLAIN_SETS:
        if not (args.runs / f"sets/{name}.npz").exists():
            pack(name, Folders(args.data, args.copies), args.runs / f"sets/{name}.npz")
    if not (labelled := args.runs / "trail-cameras").exists():
        trail_cameras.label(args.copies / "trail-cam-project", args.data / "trap-animals/images", labelled)

    model = anet.ANet(outcomes=3)
    training, validation = (Scenes(args.data, args.copies, args.runs, held_out) for held_out in (False, True))
    train(Heads(model), training, validation, args.steps, args.runs / "anet.pt")
    sharpen(cast(nn.Linear, model.classifier[-1]))
    model.config = replace(model.config, second_look=True)
    anet.save(model, args.output)


if __name__ == "__main__":
    main()
