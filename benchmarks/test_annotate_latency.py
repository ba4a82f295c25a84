"""From a pointer move to the frame that shows a mask for it, in headless Chromium without a GPU.

The pointer moves up to 60 times a second, without waiting for masks. A move whose request was dropped counts
until the mask of a later move is painted.
"""

import time

import numpy as np
import pytest
from PIL import Image
from skimage import data
from tables import write_table

from annotate_page import Annotator, headless_browser, running_server, until
from pgmcore import models

MOVES = 240

RECORDER = """
  window.log = { moves: [], masks: [] };
  const canvas = document.getElementById("masks");
  canvas.addEventListener("pointermove", (event) => {
    log.moves.push(...event.getCoalescedEvents().map((move) => move.timeStamp));
  });
  // This event fires within an animation frame, so the message arrives once that frame has been rendered.
  canvas.addEventListener("maskdrawn", ({ detail }) => {
    const channel = new MessageChannel();
    channel.port1.onmessage = () => log.masks.push([detail.pointerTime, performance.now()]);
    channel.port2.postMessage(null);
  });
"""

ALL_PAINTED = "return log.masks.at(-1)?.[0] >= log.moves.at(-1)"


def move_steadily(user, path):
    """Past WebDriver's actions, which are too slow for this rate."""
    positions, started = user.on_screen(*path), time.time()
    for index, (x, y) in enumerate(positions):
        time.sleep(max(0, started + index / 60 - time.time()))
        move = {"type": "mouseMoved", "x": x, "y": y, "button": "left", "buttons": 1}
        user.driver.execute_cdp_cmd("Input.dispatchMouseEvent", move)


def delays_of(tmp_path, model, size, gesture):
    Image.fromarray(data.coffee()).resize(size, Image.Resampling.LANCZOS).save(tmp_path / "a.jpg", quality=92)
    turn = np.linspace(0, 4 * np.pi, MOVES)
    circle = np.stack([np.cos(turn), np.sin(turn)], axis=1)
    with (
        headless_browser(tmp_path, (1440, 900)) as browser,
        running_server(tmp_path / "a.jpg", "--model", model) as address,
    ):
        user = Annotator(browser)
        user.visit(address)
        if gesture == "box":
            start, path = np.multiply((0.11, 0.03), size), ((0.74, 0.85) + 0.12 * circle) * size
        else:
            user.draw_box(np.multiply((0.11, 0.03, 0.82, 0.98), size * 2))
            user.press("f")
            path = ((0.47, 0.55) + np.linspace(0.1, 0.25, MOVES)[:, None] * circle) * size
            start = path[0]
        user.hold(start)
        user.script(RECORDER)
        move_steadily(user, path)
        until(lambda: user.script(ALL_PAINTED))
        log = user.script("return log")
    moves, (answered, painted) = np.array(log["moves"]), np.transpose(log["masks"])
    delays = painted[np.searchsorted(answered, moves)] - moves
    assert len(moves) == MOVES
    return delays


@pytest.mark.parametrize("model", models.NAMES)
def test_pointer_to_painted_mask(tmp_path_factory, model):
    rows = []
    for photo, size in {"600 x 400": (600, 400), "12 megapixels": (4243, 2829)}.items():
        for action, gesture in {"dragging a box": "box", "painting": "stroke"}.items():
            delays = delays_of(tmp_path_factory.mktemp("photo"), model, size, gesture)
            rows.append([f"{photo}, {action}", *(f"{ms:.0f} ms" for ms in np.percentile(delays, [50, 95]))])
    write_table("annotate.md", f"{model} latency", [f"`{model}`", "Median", "95th percentile"], rows)
