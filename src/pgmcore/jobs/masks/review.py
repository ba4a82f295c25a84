"""A contact sheet of the masks with the lowest scores."""

import heapq
import logging
import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from pgmcore.files.images import read_image
from pgmcore.files.overlay import overlay
from pgmcore.files.pictures import write_picture
from pgmcore.formats.dataset import Corners, Entry
from pgmcore.formats.writer import Finished
from pgmcore.inputs.pixels import to_rgb8
from pgmcore.jobs.masks.cutting import MasksJob, boxes_in_pixels, cut_boxes, needs_cutting
from pgmcore.jobs.runner import PHOTO_ERRORS

log = logging.getLogger(__name__)

_COLUMNS, _ROWS = 6, 6
_SIDE, _CAPTION, _GAP = 256, 40, 8
_PAPER, _INK, _FAINT_INK = "#16181d", "#f2f3f5", "#a3a9b5"


def write_review(path: Path, finished: Finished, job: MasksJob) -> None:
    """Draw the worst masks, lowest score first. Cutting them again is cheaper than keeping every mask."""
    candidates = (
        (score, entry.name, str(box.id), index, entry)
        for entry, result in finished
        for index, (box, record) in enumerate(zip(entry.boxes, result["records"], strict=True))
        if (score := record.get("score")) is not None
    )
    worst = heapq.nsmallest(_COLUMNS * _ROWS, candidates, key=lambda candidate: candidate[:4])
    columns, rows = max(1, min(_COLUMNS, len(worst))), max(1, math.ceil(len(worst) / _COLUMNS))
    step_x, step_y = _SIDE + _GAP, _SIDE + _CAPTION + _GAP
    sheet = Image.new("RGB", (columns * step_x + _GAP, rows * step_y + _GAP), _PAPER)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for photo, entry in {name: entry for _, name, _, _, entry in worst}.items():
        try:
            tiles = _tiles(entry, [index for _, name, _, index, _ in worst if name == photo], job)
        except PHOTO_ERRORS as error:  # a retry does not need the photos that it leaves alone
            log.warning("the review lacks %s: %s", photo, error)
            continue
        for rank, (score, name, box_id, index, _) in enumerate(worst):
            if name == photo and (tile := tiles.get(index)):
                x, y = _GAP + rank % _COLUMNS * step_x, _GAP + rank // _COLUMNS * step_y
                sheet.paste(tile, (x + (_SIDE - tile.width) // 2, y + (_SIDE - tile.height) // 2))
                draw.text((x, y + _SIDE + 3), f"{score:.2f}   id {box_id[:20]}", _INK, font)
                draw.text(
                    (x, y + _SIDE + 20), name if len(name) <= 30 else f"...{name[-27:]}", _FAINT_INK, font
                )
    write_picture(path, sheet)


def _tiles(entry: Entry, indices: list[int], job: MasksJob) -> dict[int, Image.Image]:
    photo = read_image(job.root / entry.name, orient=job.orient)
    boxes = boxes_in_pixels(entry, photo.size)
    masks = {index: stored.draw(photo.size) for index in indices if (stored := boxes[index].mask)}
    # An exclusive mask depends on the other boxes.
    to_cut = [
        index for index in (range(len(boxes)) if job.exclusive else indices) if needs_cutting(boxes[index])
    ]
    cutouts = cut_boxes(photo.pixels, [boxes[index] for index in to_cut], boxes, job)
    for index, cutout in zip(to_cut, cutouts, strict=False):
        if index in indices and not isinstance(cutout, str):
            masks[index] = cutout.mask
    colours = to_rgb8(photo.pixels, job.value_range)
    return {
        index: _tile(colours, mask.full(photo.size), corners)
        for index, mask in masks.items()
        if (corners := boxes[index].corners)
    }


def _tile(colours: NDArray[np.uint8], mask: NDArray[np.bool_], corners: Corners) -> Image.Image:
    x0, y0, x1, y1 = np.clip(corners, 0, mask.shape[::-1] * 2)
    margin = 0.1 * max(x1 - x0, y1 - y0) + 2
    left, top = max(0, int(x0 - margin)), max(0, int(y0 - margin))
    crop = np.s_[top : int(y1 + margin), left : int(x1 + margin)]
    scale = _SIDE / max(mask[crop].shape)
    height, width = (max(1, round(side * scale)) for side in mask[crop].shape)
    small = Image.fromarray(colours[crop]).resize((width, height), Image.Resampling.BICUBIC)
    small_mask = Image.fromarray(mask[crop]).resize((width, height), Image.Resampling.NEAREST)
    tile = overlay(np.asarray(small), np.asarray(small_mask))
    frame = np.subtract((x0, y0, x1, y1), (left, top) * 2) * scale
    ImageDraw.Draw(tile).rectangle(frame.tolist(), outline=_INK)
    return tile
