"""What the multi-label model learns from: a crowd's graphs, and a sample of its disputed pixels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from pgmcore import Result, _core, infer_batch
from pgmcore.inputs.prompts import Box
from pgmcore.objects import compete

from ..cutout.sets import Array
from ..cutout.variations import box_around
from .crowds import Crowd

LEAST_PIXELS = 100
MOST_OBJECTS = 12
PIXELS_PER_OBJECT = 150
BIDDERS = 4  # for each pixel


class Example(NamedTuple):
    """The graphs of a photo's objects, numbered as one."""

    nodes: Tensor
    inside: Tensor
    rivals: Tensor  # (nodes, 3): node numbers, or -1
    truth: Tensor  # its own object's share of each node
    edges: Tensor
    ends: Tensor  # (edges, 2)
    bidders: Tensor  # (pixels, BIDDERS): node numbers, or -1
    logits: Tensor  # (pixels, BIDDERS): the bidder's own logit
    owned: Tensor  # (pixels, BIDDERS): whether the pixel is truly that bidder's
    pixels: Tensor  # how many of the photo's each sampled one stands for
    object_of: Tensor  # for each node
    settled: Tensor  # (objects, 2): the overlap and the union with the truth, were all disputed pixels lost


def joined(examples: Sequence[Example]) -> Example:
    nodes = objects = 0
    shifted = []
    for example in examples:
        numbers = {name: getattr(example, name) for name in ("rivals", "ends", "bidders")}
        numbers = {name: torch.where(part < 0, part, part + nodes) for name, part in numbers.items()}
        shifted.append(example._replace(**numbers, object_of=example.object_of + objects))
        nodes += len(example.nodes)
        objects += len(example.settled)
    return Example(*map(torch.cat, zip(*shifted, strict=True)))


def cut_alone(crowd: Crowd, model: str, rng: Generator) -> tuple[list[Array], list[Box], list[Result]]:
    """Return the true masks, boxes and cuts of a few neighbouring objects."""
    areas = np.bincount(crowd.labels.ravel())
    truths = [crowd.labels == number for number in np.flatnonzero(areas >= LEAST_PIXELS) if number]
    kind = str(rng.choice(["tight", "padded", "detected"], p=[0.6, 0.15, 0.25]))
    boxes = [box_around(truth * np.uint8(255), kind, rng) for truth in truths]
    from_left = np.argsort([box[0] + box[2] for box in boxes], kind="stable")
    first = rng.integers(max(len(boxes) - MOST_OBJECTS, 0) + 1)
    chosen = from_left[first : first + MOST_OBJECTS]
    truths, boxes = [truths[k] for k in chosen], [boxes[k] for k in chosen]
    return truths, boxes, infer_batch([crowd.image] * len(boxes), boxes, model=model, threads=1)


def _graph(taps: dict[str, Any], starts: Array, index: int, truth_in_window: Array) -> dict[str, Array]:
    """One object's graph. `starts` has the number of each object's first node."""
    labels = taps["labels"].ravel()
    on_grid = cv2.resize(truth_in_window.astype(np.float32), taps["labels"].shape).ravel()
    rival_objects, rival_nodes = taps["rivals"].transpose(2, 0, 1)
    return {
        "nodes": taps["node_features"].astype(np.float16),
        "inside": np.arange(len(taps["field"])) < taps["inside"],
        "rivals": np.where(rival_objects < 0, -1, starts[rival_objects] + rival_nodes),
        "truth": (np.bincount(labels, on_grid) / np.bincount(labels)).astype(np.float32),
        "edges": taps["edge_features"],
        "ends": taps["edges"] + starts[index],
    }


def _sample(disputed: Array, boxes: list[Box], rng: Generator) -> tuple[Array, Array, Array]:
    """Return y, x and weight of some disputed pixels. A small object's count for more, so it gets as many."""
    density = np.zeros(disputed.shape, np.float32)
    for x0, y0, x1, y1 in boxes:
        density[y0:y1, x0:x1] += PIXELS_PER_OBJECT / max(int(disputed[y0:y1, x0:x1].sum()), 1)
    ys, xs = np.nonzero(disputed & (rng.random(disputed.shape, np.float32) < density))
    return ys, xs, 1 / density[ys, xs].clip(0, 1)


def example_of(
    truths: list[Array],
    boxes: list[Box],
    results: list[Result],
    networks: _core.ContestNetworks,
    rng: Generator,
) -> Example | None:
    """Return None if no pixel that an object claims lies in two boxes."""
    if not boxes:
        return None
    boxes_at = np.zeros(truths[0].shape, np.uint8)
    for x0, y0, x1, y1 in boxes:
        boxes_at[y0:y1, x0:x1] += 1
    disputed = (boxes_at > 1) & np.any([result.mask for result in results], 0)
    if not disputed.any():
        return None
    taps = [tapped for _, tapped in compete(results, boxes, networks, 1, taps=True)]
    starts = np.cumsum([0, *(len(tapped.get("field", ())) for tapped in taps)])
    ys, xs, weights = _sample(disputed, boxes, rng)
    shape = (len(xs), max(len(boxes), BIDDERS))
    bids = {
        "bidders": np.full(shape, -1),
        "logits": np.full(shape, -99, np.float32),
        "owned": np.zeros(shape, bool),
    }
    graphs: list[dict[str, Array]] = []
    for k in (k for k, tapped in enumerate(taps) if tapped):
        (left, top, right, bottom), (x0, y0, x1, y1) = results[k].window, boxes[k]
        held = (xs >= x0) & (xs < x1) & (ys >= y0) & (ys < y1)
        y, x, labels = ys[held] - top, xs[held] - left, taps[k]["labels"]
        rows = ((y + 0.5) * len(labels) / (bottom - top)).astype(int)
        columns = ((x + 0.5) * len(labels) / (right - left)).astype(int)
        bids["bidders"][held, k] = starts[k] + labels[rows, columns]
        bids["logits"][held, k] = results[k]._logits[y, x] / _core.LOGIT_SCALE
        bids["owned"][held, k] = truths[k][ys[held], xs[held]]
        kept = results[k].mask & ~disputed
        graph = _graph(taps[k], starts, k, truths[k][top:bottom, left:right])
        graph["object_of"] = np.full(len(graph["nodes"]), len(graphs))
        graph["settled"] = np.array([[(kept & truths[k]).sum(), (kept | truths[k]).sum()]], np.float32)
        graphs.append(graph)
    strongest = np.argsort(-bids["logits"], 1)[:, :BIDDERS]
    arrays = {name: np.take_along_axis(part, strongest, 1) for name, part in bids.items()}
    arrays |= {name: np.concatenate([graph[name] for graph in graphs]) for name in graphs[0]}
    return Example(
        pixels=torch.from_numpy(weights), **{name: torch.from_numpy(part) for name, part in arrays.items()}
    )
