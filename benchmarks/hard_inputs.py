"""What unusual inputs cost `infer`: python benchmarks/hard_inputs.py"""

import timeit

import numpy as np
import skimage.data
from cutout_peers import resized
from PIL import Image

from pgmcore import infer

PHOTO, BOX = skimage.data.astronaut(), (20, 15, 365, 511)
RNG = np.random.default_rng(0)
IMAGES = {
    "grey": lambda image: image[..., 0].copy(),
    "RGBA": lambda image: np.dstack([image, RNG.integers(256, size=image.shape[:2], dtype=np.uint8)]),
    "PIL image": Image.fromarray,
    "uint16": lambda image: image * np.uint16(257),
    "int64": lambda image: image.astype(np.int64),
    "float16": lambda image: image.astype(np.float16),
    "float32": lambda image: image / np.float32(255),
    "float64": lambda image: image / 255,
    "Fortran order": np.asfortranarray,
    "channels first": lambda image: image.transpose(2, 0, 1).copy().transpose(1, 2, 0),
    "turned view": lambda image: np.rot90(np.rot90(image, -1).copy()),
    "noise": lambda image: RNG.integers(256, size=image.shape, dtype=np.uint8),
    "flat": np.zeros_like,
}
PROMPTS = {
    "no prompt": lambda mask: {},
    "32-pixel box": lambda mask: {"box": (200, 200, 232, 232)},
    "whole-image box": lambda mask: {"box": (0, 0, *mask.shape[::-1])},
    "every pixel marked": lambda mask: {"foreground": mask, "background": ~mask},
    "speckled marks": lambda mask: {"foreground": (on := RNG.random(mask.shape) < 0.5), "background": ~on},
    "float64 prior": lambda mask: {"prior": mask * 1.0},
    "noise as prior": lambda mask: {"prior": RNG.random(mask.shape, np.float32)},
}
SHAPES = {
    "panorama, 64 times as wide": lambda width, height: (8 * width, height // 8),
    "64 times as tall": lambda width, height: (width // 8, 8 * height),
    "one row": lambda width, height: (width * height, 1),
    "100 pixels wide": lambda width, height: (100, width * height // 100),
    "10 pixels wide": lambda width, height: (10, width * height // 10),
    "one column": lambda width, height: (1, width * height),
}


def seconds(image, output="mask", **prompt):
    def call():
        result = infer(image, **prompt, threads=1)
        return result.cutout() if output == "cutout()" else getattr(result, output)

    return min(timeit.repeat(call, number=1, repeat=3))


def relative_costs(size):
    image, box = resized(PHOTO, BOX, size)
    mask = infer(image, box).mask
    times = {name: seconds(make(image), box=box) for name, make in IMAGES.items()}
    times |= {name: seconds(image, **make(mask)) for name, make in PROMPTS.items()}
    for name, shape in SHAPES.items():
        width, height = shape(*size)
        thin = np.asarray(Image.fromarray(PHOTO).resize((width, height), Image.Resampling.NEAREST))
        times[name] = seconds(thin, box=(width // 25, height // 35, width - width * 2 // 7, height))
    times |= {name: seconds(image, name, box=box) for name in ("probability", "alpha", "cutout()")}
    ordinary = seconds(image, box=box)
    return {"ordinary, in ms": 1e3 * ordinary} | {name: time / ordinary for name, time in times.items()}


sizes = (640, 480), (6000, 4000)
columns = [relative_costs(size) for size in sizes]
print("| Input |", *(f"{width} x {height} |" for width, height in sizes))
for name in columns[0]:
    print(f"| {name} |", *(f"{column[name]:.1f} |" for column in columns))
