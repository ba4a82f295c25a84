"""One pass of the network over a window of a photo, and the second look at a large frame's small objects."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from anet.model.config import CAMOUFLAGED, EMPTY, VISIBLE
from anet.model.objects import find_objects
from pgmcore.inputs.prompts import Box

Floats = NDArray[np.float32]

MOST_LOOKS = 4
# A window's side, as a multiple of its candidate's, and as a share of the frame's longer side.
ROOM, SMALLEST_WINDOW, LARGEST_WINDOW = 1.4, 0.07, 0.35
# What the whole frame counts for, beside the window, in whether a candidate is an object.
CONTEXT_WEIGHT = 0.5
# Below these odds of any object, a frame gets no second look.
SURELY_EMPTY = -12.0
_ERASED = -30.0


class Look(NamedTuple):
    window: Box
    seg_logits: Floats  # (h, w)
    class_logits: Floats  # one for each outcome

    @property
    def object_logit(self) -> float:
        """The log odds of any object, camouflaged or not."""
        return float(np.logaddexp.reduce(self.class_logits[CAMOUFLAGED:]) - self.class_logits[EMPTY])

    @property
    def presence_logits(self) -> Floats:
        """The (1, 2) logits that `fuse` takes."""
        if len(self.class_logits) == 2:
            return self.class_logits[None]
        absent = np.logaddexp(self.class_logits[EMPTY], self.class_logits[VISIBLE])
        # A plain object's outline is read from the map, which must therefore not round to zero.
        return np.array([[0, max(self.class_logits[CAMOUFLAGED] - absent, -50)]], np.float32)


def candidates(seg_logits: Floats) -> list[Box]:
    """Return the cells of each likely object, the likeliest first."""
    # An object of one patch may stay below one half, so the strongest peak is always a candidate.
    found = find_objects(seg_logits, seg_logits > min(0, seg_logits.max() - 1))
    return [each.box for each in sorted(found, key=lambda each: -each.confidence)]


def window_around(cells: Box, seg_logits: Floats, photo: Box, largest: float = LARGEST_WINDOW) -> Box | None:
    """Return a square of pixels with the candidate in its middle, or None if that would gain too little."""
    frame = np.array(photo[2:])
    corners = np.reshape(cells, (2, 2)) * frame / seg_logits.shape[::-1]
    side = max(ROOM * (corners[1] - corners[0]).max(), SMALLEST_WINDOW * frame.max())
    if side > largest * frame.max():
        return None
    size = np.minimum(np.ceil(side), frame)
    start = (corners.mean(0) - size / 2).clip(0, frame - size)
    x0, y0, x1, y1 = np.concatenate([start, start + size]).astype(int).tolist()
    return x0, y0, x1, y1


def look_closer(overview: Look, look_at: Callable[[Box], Look]) -> list[Look]:
    """Return the looks that make up the map. The first gives the verdict."""
    if overview.object_logit < SURELY_EMPTY:
        return [overview]
    remaining = overview.seg_logits.copy()
    closer: list[Look] = []
    for x0, y0, x1, y1 in candidates(overview.seg_logits):
        window = window_around((x0, y0, x1, y1), overview.seg_logits, overview.window)
        if len(closer) == MOST_LOOKS or not window:
            continue
        look = look_at(window)
        look.class_logits[EMPTY] += CONTEXT_WEIGHT * (look.object_logit - overview.object_logit)
        closer.append(look)
        remaining[y0:y1, x0:x1] = _ERASED
    if not closer:
        return [overview]
    closer.sort(key=lambda look: -look.object_logit)
    confirmed = [look for look in closer if look.object_logit > 0]
    if overview.object_logit > 0 and remaining.max() > 0:
        return [overview._replace(seg_logits=remaining), *confirmed]
    # The stream draws something in any scene. If the whole frame seemed empty, that is no object.
    return [*(confirmed or closer[:1]), overview._replace(seg_logits=np.full_like(remaining, _ERASED))]
