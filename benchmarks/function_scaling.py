"""Write what ten times the input costs each function: python benchmarks/function_scaling.py [WORD ...]"""

import multiprocessing
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import skimage.data
from cutout_peers import cost, resized
from tables import write_growth

import anet
import pgmcore

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from reference.graphs import mesh_edges, random_gaussians

PHOTO, BOX = skimage.data.astronaut(), (20, 15, 365, 511)
RNG = np.random.default_rng(0)


def photo(megapixels):
    height = round(1000 * (megapixels / 1.5) ** 0.5)
    return resized(PHOTO, BOX, (height * 3 // 2, height))


def cut(megapixels, model):
    image, box = photo(megapixels)
    return lambda: pgmcore.infer(image, box, model=model, threads=1).mask


def clicks(count, model, megapixels=0.3):
    """In a session, whose mask is read after each."""
    image, box = photo(megapixels)
    points = RNG.uniform(box[:2], box[2:], (count, 2))

    def play():
        session = pgmcore.Session(image, model=model, threads=1)
        for point in points:
            session.add_stroke([point], foreground=point[0] < image.shape[1] / 2, radius=0)
            mask = session.result.mask
        return mask

    return play


def crowd(count, function, dtype=np.uint8):
    """Boxes of 32 to 400 pixels a side, in a 12-megapixel photo."""
    image = resized(PHOTO, BOX, (4000, 3000))[0].astype(dtype) * dtype(np.iinfo(dtype).max // 255)
    corners = RNG.integers(2600, size=(count, 2))
    return partial(
        function, image, np.hstack([corners, corners + RNG.integers(32, 400, (count, 2))]), threads=1
    )


def output(megapixels, make):
    image, box = photo(megapixels)
    return lambda: make(pgmcore.infer(image, box, threads=1))


def save(result):
    with tempfile.TemporaryDirectory() as folder:
        result.save(Path(folder) / "on-white.jpg", fill="white", crop=True)


def camouflage(megapixels):
    return partial(anet.load_predictor().predict, photo(megapixels)[0])


def kl(entries, dimension):
    return partial(pgmcore.gaussian_kl, *2 * random_gaussians(RNG, round(entries**0.5), dimension), threads=1)


def pairwise(nodes):
    return partial(pgmcore.pairwise_matrix, *random_gaussians(RNG, nodes), mesh_edges(RNG, nodes), threads=1)


def solve(nodes, solver):
    unary = RNG.uniform(0.05, 0.95, nodes)
    return partial(pgmcore.marginals, pairwise(nodes)(), unary, solver=solver, max_steps=50, tol=0, threads=1)


# What is counted, a tiny and an ordinary count, and what makes the call.
CASES = {
    "`infer`, `fast`": ("megapixels", 0.002, 10, partial(cut, model="fast")),
    "`infer`, `best`": ("megapixels", 0.002, 10, partial(cut, model="best")),
    "`Session`, `fast`": ("clicks", 1, 20, partial(clicks, model="fast")),
    "`Session`, `best`": ("clicks", 1, 20, partial(clicks, model="best")),
    "`Session`, ten clicks": ("megapixels", 0.002, 2, partial(clicks, 10, "fast")),
    "`infer_batch`, 16 bits": ("boxes", 1, 50, partial(crowd, function=pgmcore.infer_batch, dtype=np.uint16)),
    "`infer_objects`": ("boxes", 1, 50, partial(crowd, function=pgmcore.infer_objects)),
    "`Result.rle`": ("megapixels", 0.002, 2, partial(output, make=pgmcore.Result.rle)),
    "`Result.polygons`": ("megapixels", 0.002, 2, partial(output, make=pgmcore.Result.polygons)),
    "`Result.save`": ("megapixels", 0.002, 2, partial(output, make=save)),
    "ANet's `predict`": ("megapixels", 0.002, 2, camouflage),
    "`gaussian_kl`, d = 3": ("entries", 1, 10_000_000, partial(kl, dimension=3)),
    "`gaussian_kl`, d = 16": ("entries", 1, 1_000_000, partial(kl, dimension=16)),
    "`pairwise_matrix`": ("nodes", 10, 100_000, pairwise),
    **{
        f"`marginals`, `{solver}`": ("nodes", 10, 100_000, partial(solve, solver=solver))
        for solver in ("pgm", "sgm", "lbp", "maxflow")
    },
}


def measure_here(label, count):
    """The least CPU time of three calls, and the memory that the first adds once the model is loaded."""
    _, tiny, _, make = CASES[label]
    make(tiny)()
    call = make(count)
    seconds, memory = zip(*(cost(call)[1:] for _ in range(3)), strict=True)
    return min(seconds), memory[0]


def measure(label, count):
    """In a process of its own, or the call would reuse the memory of earlier ones unseen."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(measure_here, (label, count))


write_growth("function growth", CASES, measure, sys.argv[1:])
