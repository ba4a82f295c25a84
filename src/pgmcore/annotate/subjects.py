"""An object in a photo: its class, its mask, and the prompts that led there."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pgmcore.annotate.classes import Category
from pgmcore.editing import stroke_pixels
from pgmcore.formats.dataset import Corners, number
from pgmcore.formats.masks import MaskWindow, Rle
from pgmcore.inputs.prompts import Box, checked_box, checked_stroke

MAX_STROKE_POINTS = 20_000
# Far beyond any photo, and small enough for the engine's integers.
_MAX_COORDINATE = 1e7


@dataclass(frozen=True)
class SavedStroke:
    id: str
    points: tuple[tuple[float, float], ...]
    foreground: bool
    radius: float

    @classmethod
    def parse(cls, stroke_id: str, fields: dict[str, Any]) -> Self:
        points = tuple((_coordinate(x), _coordinate(y)) for x, y in fields["points"])
        radius = _coordinate(fields["radius"])
        if not 0 < len(points) <= MAX_STROKE_POINTS or radius < 0:
            raise ValueError(f"a stroke needs 1 to {MAX_STROKE_POINTS:,} points, and a radius of 0 or more")
        return cls(stroke_id, points, bool(fields["foreground"]), radius)

    def marks(self, box: Corners, size: tuple[int, int]) -> MaskWindow | None:
        """Return the pixels that it marks within a box in a photo of that size, or None if there are none."""
        found = stroke_pixels(
            checked_stroke(self.points, self.foreground, self.radius), checked_box(box, size[::-1])
        )
        return found and MaskWindow(found[0] != 0, *found[1][:2])


@dataclass(frozen=True)
class Cut:
    """A mask as COCO's run lengths. `bounds` is None if it is empty."""

    size: tuple[int, int]
    counts: str
    bounds: Box | None
    score: float | None = None
    flags: tuple[str, ...] = ()

    @classmethod
    def of(cls, window: MaskWindow, size: tuple[int, int], score: float | None, flags: Iterable[str]) -> Self:
        counts = Rle.of(window, size).segmentation["counts"]
        return cls(size, counts, window.bounds, score and round(float(score), 4), tuple(sorted(flags)))

    @classmethod
    def parse(cls, fields: dict[str, Any]) -> Self:
        width, height = map(int, fields["size"])
        bounds = None
        if fields["bounds"] is not None:
            x0, y0, x1, y1 = map(int, parse_box(fields["bounds"]))
            bounds = (x0, y0, x1, y1)
        score = None if fields["score"] is None else number(fields["score"])
        return cls((width, height), text(fields["counts"]), bounds, score, tuple(map(text, fields["flags"])))

    @property
    def rle(self) -> Rle:
        return Rle({"size": list(self.size[::-1]), "counts": self.counts})

    def window(self) -> MaskWindow:
        return self.rle.draw(self.size)


@dataclass(frozen=True)
class Shape:
    """A change of an object's prompts, and the mask that was accepted for it."""

    cut: Cut | None = None
    box: Corners | None = None
    stroke: SavedStroke | None = None
    # The ids of strokes that go.
    dropped: tuple[str, ...] = ()
    # Nobody has seen this mask yet.
    review: bool = False

    @classmethod
    def parse(cls, edit_id: str, fields: dict[str, Any]) -> Self:
        return cls(
            None if fields.get("mask") is None else Cut.parse(fields["mask"]),
            None if fields.get("box") is None else parse_box(fields["box"]),
            None if fields.get("stroke") is None else SavedStroke.parse(edit_id, fields["stroke"]),
            tuple(map(text, fields.get("dropped", ()))),
            bool(fields.get("review")),
        )

    def fields(self) -> dict[str, Any]:
        fields = {"box": self.box, "dropped": self.dropped, "review": self.review}
        stroke = self.stroke and {key: value for key, value in vars(self.stroke).items() if key != "id"}
        parts = fields | {"stroke": stroke, "mask": self.cut and vars(self.cut)}
        return {key: value for key, value in parts.items() if value}


@dataclass(frozen=True)
class Subject:
    category: Category | None
    box: Corners | None = None
    cut: Cut | None = None
    strokes: tuple[SavedStroke, ...] = ()
    # By a stroke's id, the mask that it amended, for as long as that follows from the prompts before it.
    amended: dict[str, Cut | None] = field(default_factory=dict)
    is_drawn: bool = False
    review: bool = False
    # Why there is no mask.
    note: str | None = None

    @property
    def bounds(self) -> Corners | None:
        return (self.cut and self.cut.bounds) or self.box

    def reshaped(self, shape: Shape) -> "Subject":
        strokes = tuple(stroke for stroke in self.strokes if stroke.id not in shape.dropped)
        amended: dict[str, Cut | None] = {}
        # A box cuts afresh, and a stroke that goes outdates all that came after it.
        for stroke in () if shape.box else self.strokes:
            if stroke.id in shape.dropped:
                break
            if stroke.id in self.amended:
                amended[stroke.id] = self.amended[stroke.id]
        if shape.stroke:
            strokes += (shape.stroke,)
            if not shape.box:
                amended[shape.stroke.id] = self.cut
        changed = replace(self, box=shape.box or self.box, cut=shape.cut, strokes=strokes, amended=amended)
        return replace(changed, is_drawn=True, review=shape.review, note=None)


def parse_box(values: Any) -> Corners:
    if len(values) != 4:
        raise ValueError(f"a box must be four numbers, got {values!r:.60}")
    x0, y0, x1, y1 = map(_coordinate, values)
    if x0 >= x1 or y0 >= y1:
        raise ValueError(f"the box is empty: {values}")
    return x0, y0, x1, y1


@contextmanager
def well_formed() -> Iterator[None]:
    """Turn the errors of reading JSON of the wrong shape into a ValueError."""
    try:
        yield
    except KeyError as error:
        raise ValueError(f"{error} is missing") from None
    except (TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"it is malformed: {error}") from None


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"expected text, got {value!r:.60}")
    return value


def _coordinate(value: Any) -> float:
    if abs(result := number(value)) > _MAX_COORDINATE:
        raise ValueError(f"{result:g} is too far outside the photo")
    return result
