"""Runs `pgmcore annotate` as a user does, and drives its page in headless Chromium."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

PATIENCE_MS = 200_000


@contextmanager
def running_server(*arguments):
    """Yield the address that the command prints. The server is killed, with no chance to tidy up."""
    pytest.importorskip("aiohttp")
    command = [sys.executable, "-m", "pgmcore", "annotate", *map(str, arguments), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[1]
        finally:
            server.kill()


@contextmanager
def chromium():
    sync_api = pytest.importorskip("playwright.sync_api")
    executable = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not executable:
        pytest.skip("needs chromium on PATH, or its path in CHROMIUM")
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=executable, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


class Annotator:
    """A person at the page, who aims at the photo's pixels by where the picture is on the screen."""

    def __init__(self, page):
        self.page = page
        page.set_default_timeout(PATIENCE_MS)

    def visit(self, address):
        self.page.goto(address)
        self.settle()

    def settle(self):
        self.page.wait_for_selector("#status[data-state=idle]")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def on_screen(self, x, y):
        shown = self.page.locator("#photo").bounding_box()
        scale = shown["width"] / self.page.locator("#photo").evaluate("photo => photo.naturalWidth")
        return shown["x"] + x * scale, shown["y"] + y * scale

    def hold(self, start, *points, steps=3):
        self.page.mouse.move(*self.on_screen(*start))
        self.page.mouse.down()
        for point in points:
            self.page.mouse.move(*self.on_screen(*point), steps=steps)

    def drag(self, *points):
        self.hold(*points)
        self.page.mouse.up()
        self.settle()

    def draw_box(self, box):
        self.drag(box[:2], box[2:])

    def export(self, kind):
        with self.page.expect_download() as download:
            self.page.click(f"[data-action={kind}]")
        return download.value.path()
