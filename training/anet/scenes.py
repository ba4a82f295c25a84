"""What the shipped model trains on: camouflaged objects, plain ones and empty scenes, all varied alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

import anet
from anet.model.config import CAMOUFLAGED, EMPTY, VISIBLE
from anet.training.samples import Sample, split

from ..cutout.composites import blend
from ..cutout.photos import Corpus, tight_box
from ..cutout.sets import Array
from ..cutout.variations import choose
from .cameras import as_camera_sees
from .corpus import VALIDATION_SHARE

# The packed cut-out sets that give plain objects, and how sure it is that theirs are not camouflaged.
PLAIN_SETS = {"duts": 0.25, "people": 1.0, "pets": 0.5}
HABITATS = {
    "landscapes": "colorsense/images/*.jpg",
    "roads": "road_image_datasets/*/250x250/[dfgs]*/*.jpg",
    "weeds": "Crop-or-Weed-Detection/dataset/*/images/*.jpg",
    "textures": "DeepTexture/images/*/*.jpg",
}
# Shares of the views. A name that starts with "without" is a photo of that source, less its objects.
SHARES = {
    "camo": 36,
    "without camo": 16,
    "trail": 7,
    "without trail": 6,
    "duts": 8,
    "people": 3,
    "pets": 1,
    "coco": 11,
    "pasted": 4,
    "landscapes": 3,
    "roads": 3,
    "weeds": 3,
    "textures": 1.5,
    "flat": 0.7,
}


@dataclass(frozen=True)
class Scene:
    image: Array
    mask: Array  # uint8 opacity
    outcome: int
    has_mask: bool = True
    kind_weight: float = 1.0  # how sure it is whether the object is camouflaged or plain
    unscreened: bool = False  # a few of such empty scenes do show a person or an animal

    def moved(self, move: Callable[[Array], Array]) -> "Scene":
        return replace(self, image=move(self.image), mask=move(self.mask))

    def cropped(self, x0: int, y0: int, x1: int, y1: int) -> "Scene":
        return self.moved(lambda array: array[y0:y1, x0:x1])


def _read(sample: Sample, outcome: int) -> Scene:
    image = np.asarray(cv2.imread(str(sample.image), cv2.IMREAD_COLOR_RGB))
    mask = sample.truth(image.shape[:2])[0] * np.uint8(255)
    return Scene(image, mask, outcome, has_mask=sample.mask is not None or outcome == EMPTY)


def _any_part(scene: Scene, least: float, most: float, rng: Generator) -> Scene:
    size = np.array(scene.mask.shape[::-1])
    part = (size * (rng.uniform(least, most) * rng.uniform(0.85, 1.15, 2)).clip(max=1)).astype(int).clip(1)
    corner = rng.integers(size - part + 1)
    return scene.cropped(*corner, *(corner + part))


def _close_up(scene: Scene, rng: Generator) -> Scene:
    """As a second look frames an object."""
    box = np.array(tight_box(scene.mask))
    box += (rng.uniform(0.05, 0.7, 4) * (box[2:] - box[:2]).max() * [-1, -1, 1, 1]).astype(int)
    return scene.cropped(*box.clip(0))


def _grown(mask: Array, share: float) -> Array:
    reach = 3 + share * np.sqrt(np.count_nonzero(mask))
    return np.asarray(cv2.distanceTransform((mask == 0).view(np.uint8), cv2.DIST_L2, 3) < reach)


def _painted_over(image: Array, hole: Array, avoid: Array, rng: Generator) -> Array | None:
    """Fill the hole from elsewhere in the photo, or return None if no like place is clear of `avoid`."""
    for _ in range(12):
        shift = (rng.uniform(-1, 1, 2) * hole.shape * [0.15, 0.7]).astype(int)
        if (hole & np.roll(avoid, shift, (0, 1))).any():
            continue
        filling, opacity = np.roll(image, shift, (0, 1)), cv2.GaussianBlur(hole * np.uint8(255), (0, 0), 2.5)
        # A patch of another shade would keep the object's silhouette.
        rim = cv2.inRange(opacity, np.array(1), np.array(254))
        if np.abs(np.subtract(cv2.mean(filling, rim), cv2.mean(image, rim))).max() < 12:
            return blend(filling, image, opacity)
    return None


def _without_objects(scene: Scene, rng: Generator) -> Scene | None:
    """The whole photo with its objects painted over, or else a part of it that has none."""
    near = _grown(scene.mask, 0.25)
    empty = Scene(scene.image, np.zeros_like(scene.mask), EMPTY)
    if rng.random() < 0.5 and (image := _painted_over(scene.image, near, near, rng)) is not None:
        return replace(empty, image=image)
    marked = replace(empty, mask=_grown(scene.mask, 0.06).view(np.uint8))
    for most in np.linspace(0.9, 0.3, 30):
        if not (part := _any_part(marked, 0.8 * most, most, rng)).mask.any():
            return part
    return None


def _with_decoy_patch(scene: Scene, rng: Generator) -> Scene:
    """Paint over a place that holds no object, so that such a patch says nothing of the outcome."""
    near = _grown(scene.mask, 0.25)
    hole = np.roll(near, rng.integers(near.shape), (0, 1)) & ~near
    image = _painted_over(scene.image, hole, near, rng)
    return scene if image is None else replace(scene, image=image)


def _inset(scene: Scene, back: Array, share: float, opacity: Array, rng: Generator) -> Scene:
    """Shrink a scene to that share of the width of a background, and blend it in anywhere."""
    back = cv2.resize(back, (560, 420))
    height, width = scene.mask.shape
    scale = share * 420 / max(height, width)
    size = max(4, round(width * scale)), max(4, round(height * scale))
    left, top = rng.integers(560 - size[0] + 1), rng.integers(420 - size[1] + 1)
    place = np.s_[top : top + size[1], left : left + size[0]]
    image, mask, opacity = (
        cv2.resize(array, size, interpolation=cv2.INTER_AREA) for array in (scene.image, scene.mask, opacity)
    )
    back[place] = blend(image, back[place], opacity)
    placed = np.zeros(back.shape[:2], np.uint8)
    placed[place] = mask
    return replace(scene, image=back, mask=placed)


class Scenes:
    """One side of the split."""

    def __init__(self, data: Path, copies: Path, runs: Path, held_out: bool) -> None:
        def own(samples: Sequence[Sample]) -> list[Sample]:
            return split(samples, VALIDATION_SHARE)[held_out]

        def unmasked(folder: Path, pattern: str) -> list[Sample]:
            # Copies of one photo, turned or mirrored, share the start of their names.
            return own([Sample(path.name.split(".")[0], path) for path in sorted(folder.glob(pattern))])

        self.samples = {
            "camo": own(anet.find_samples(data / "camo/train/images", data / "camo/train/masks")),
            "trail": own(anet.find_samples(runs / "trail-cameras/images", runs / "trail-cameras/masks")),
            "coco": unmasked(data, "coco-negatives/train/images/*"),
            **{name: unmasked(copies, pattern) for name, pattern in HABITATS.items()},
        }
        self.corpus = Corpus(runs / "sets", PLAIN_SETS, held_out)

    def original(self, source: str, rng: Generator) -> Scene:
        if source.startswith("without"):
            while not (scene := _without_objects(self.original(source.split()[1], rng), rng)):
                pass
            return scene
        if source in PLAIN_SETS:
            photo = self.corpus.draw(rng, salient=True, only=source)
            return Scene(photo.image, photo.mask, VISIBLE, kind_weight=PLAIN_SETS[source])
        if source == "flat":
            colours = rng.uniform(0, 255 * rng.random(), 3) + rng.normal(0, rng.choice([0, 6]), (2, 2, 3))
            image = cv2.resize(colours.clip(0, 255).astype(np.uint8), (400, 300))
            return Scene(image, np.zeros(image.shape[:2], np.uint8), EMPTY)
        if source == "pasted":
            scene = self.original(choose({"trail": 3, "pets": 1, "people": 1, "camo": 1}, rng), rng)
            scene = replace(scene.cropped(*tight_box(scene.mask)), outcome=VISIBLE, kind_weight=0.1)
            return _inset(scene, self._habitat(rng), rng.uniform(0.08, 0.4), scene.mask, rng)
        return self._of(source, self.samples[source][rng.integers(len(self.samples[source]))])

    def fixed(self, source: str, count: int, rng: Generator) -> list[Scene]:
        """So many scenes without variations, or with a count of zero all of that source's photos."""
        if count:
            return [self.original(source, rng) for _ in range(count)]
        return [self._of(source, sample) for sample in self.samples[source]]

    def _of(self, source: str, sample: Sample) -> Scene:
        if source in HABITATS:
            return replace(_read(sample, EMPTY), unscreened=source != "weeds")
        scene = _read(sample, CAMOUFLAGED if source == "camo" else VISIBLE)
        return replace(scene, kind_weight=0.25) if source == "trail" else scene

    def _habitat(self, rng: Generator) -> Array:
        sources = {"without camo": 3, "without trail": 3, "landscapes": 1, "roads": 1}
        return self.original(choose(sources, rng), rng).image

    def varied(self, rng: Generator) -> Scene:
        """All outcomes are cropped, shrunk and blurred, or sharpness would tell them apart."""
        source = choose(SHARES, rng)
        while True:
            scene = self.original(source, rng)
            has_object = scene.mask.any()
            if source in ("camo", "trail") and rng.random() < 0.15:
                scene = _with_decoy_patch(scene, rng)
            if has_object and rng.random() < 0.25:
                scene = _close_up(scene, rng)
            elif rng.random() < 0.7:
                scene = _any_part(scene, 0.35 if source in HABITATS else 0.65, 1.1, rng)
            if source in ("camo", "without camo", "duts") and rng.random() < 0.12:
                square = np.pad(np.full((12, 12), 255, np.uint8), rng.integers(2))
                opacity = cv2.max(cv2.resize(square, scene.mask.shape[::-1]), scene.mask)
                scene = _inset(scene, self._habitat(rng), rng.uniform(0.12, 0.6), opacity, rng)
            if rng.random() < 0.5:
                scene = scene.moved(np.fliplr)
            if source.endswith("camo") and rng.random() < 0.2:
                scene = scene.moved(np.flipud if rng.random() < 0.3 else np.rot90)
            if not has_object or scene.mask.mean() > 0.3:
                break
        scene = scene.moved(np.ascontiguousarray)
        return replace(scene, image=as_camera_sees(scene.image, rng))
