"""Runs `pgmcore annotate`, and drives its page in headless Chromium, or in Firefox by TEST_BROWSER."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest

PATIENCE = 120
KEYS = {"Ctrl": "CONTROL", "←": "LEFT", "→": "RIGHT", "↑": "UP", "↓": "DOWN", "Enter": "RETURN"}
WATCH_FOR_ERRORS = """
window.errors = [];
addEventListener("error", ({ message }) => errors.push(message));
addEventListener("unhandledrejection", ({ reason }) => errors.push(String(reason)));
"""
TINT = """
const [[width, height], done] = arguments;
requestAnimationFrame(() => {
  const canvas = document.getElementById("masks");
  const [stage, photo] = [canvas, document.getElementById("photo")].map((it) => it.getBoundingClientRect());
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const at = (x, y) => {
    const left = Math.floor(photo.left - stage.left + ((x + 0.5) * photo.width) / width);
    const top = Math.floor(photo.top - stage.top + ((y + 0.5) * photo.height) / height);
    return data[4 * (top * canvas.width + left) + 3] > 25 ? "1" : "0";
  };
  done(Array.from({ length: width * height }, (_, i) => at(i % width, Math.floor(i / width))).join(""));
});
"""


def command(*arguments):
    return [sys.executable, "-m", "pgmcore", "annotate", *map(str, arguments), "--no-browser"]


@contextmanager
def running_server(*arguments):
    """Yield the address that the command prints. The server is killed, with no chance to tidy up."""
    pytest.importorskip("aiohttp")
    with subprocess.Popen(command(*arguments), stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[1]
        finally:
            server.kill()


@contextmanager
def serving(*arguments, **options):
    """Yield the address of a server in this process, which starts sooner and can be held up by a test."""
    web = pytest.importorskip("aiohttp.web")
    from pgmcore.annotate.server import HOST, create_app
    from pgmcore.annotate.sources import open_project

    with open_project(*arguments, **options) as project, socket.create_server((HOST, 0)) as listener:
        port, loop = listener.getsockname()[1], asyncio.new_event_loop()
        runner = web.AppRunner(create_app(project, port, "token"), shutdown_timeout=0.01)
        loop.run_until_complete(runner.setup())
        loop.run_until_complete(web.SockSite(runner, listener).start())
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield f"http://{HOST}:{port}/token/"
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()


def program(*names):
    if path := next(filter(None, map(shutil.which, names)), None):
        return path
    if "TEST_BROWSER" in os.environ:
        pytest.fail(f"needs {names[0]} on PATH")
    pytest.skip(f"needs {names[0]} on PATH")


@contextmanager
def headless_browser(downloads, size=(1280, 760)):
    webdriver = pytest.importorskip("selenium.webdriver")
    if os.environ.get("TEST_BROWSER") == "firefox":
        options = webdriver.FirefoxOptions()
        options.binary_location = program("firefox", "firefox-esr")
        options.add_argument("-headless")
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        options.set_preference("browser.download.alwaysOpenPanel", False)
        driver = webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))
    else:
        options = webdriver.ChromeOptions()
        options.binary_location = program("chromium", "google-chrome")
        for flag in ("headless", "disable-gpu", "disable-quic", "disable-component-update"):
            options.add_argument(f"--{flag}")
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        allow_many = {"profile.default_content_setting_values.automatic_downloads": 1}
        options.add_experimental_option("prefs", allow_many | {"download.default_directory": str(downloads)})
        driver = webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))
    with driver:
        driver.set_script_timeout(PATIENCE)
        driver.downloads, driver.page_size = downloads, size
        yield driver


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


class Annotator:
    """A person at one window, who aims at the photo's pixels by where the picture is on the screen."""

    def __init__(self, driver):
        self._driver = driver
        self._window = driver.in_front = driver.current_window_handle
        borders = self.script("return [outerWidth - innerWidth, outerHeight - innerHeight]")
        driver.set_window_size(*np.add(driver.page_size, borders).tolist())

    @property
    def driver(self):
        if self._driver.in_front != self._window:
            self._driver.switch_to.window(self._window)
            self._driver.in_front = self._window
        return self._driver

    @contextmanager
    def second_tab(self):
        address = self.driver.current_url
        self.driver.switch_to.new_window("window")
        other = Annotator(self._driver)
        try:
            other.visit(address)
            yield other
            assert other.errors() == []
        finally:
            other.driver.close()
            assert self.driver

    def script(self, source, *arguments):
        return self.driver.execute_script(source, *arguments)

    def errors(self):
        return self.script("return window.errors ?? []")

    def visit(self, address=None):
        """Open an address, or reload."""
        assert self.errors() == []
        self.driver.get(address) if address else self.driver.refresh()
        self.script(WATCH_FOR_ERRORS)
        self.settle()

    def wait_for(self, selector):
        until(lambda: self.script("return Boolean(document.querySelector(arguments[0]))", selector))

    def settle(self):
        self.wait_for("#status:is([data-state=idle], [data-state=failed])")

    def texts(self, selector):
        source = (
            "return [...document.querySelectorAll(arguments[0])].map((each) => each.value || each.innerText)"
        )
        return self.script(source, selector)

    def text(self, selector):
        return " ".join(self.texts(selector))

    def names(self):
        return self.texts("#objects input")

    def selected(self):
        """Return the place of the selected object in the list, or None."""
        marks = self.script(
            "return [...document.getElementById('objects').children].map((row) => row.ariaCurrent)"
        )
        return marks.index("true") if "true" in marks else None

    def photo_name(self):
        return self.driver.title.removesuffix(" · pgmcore")

    def actions(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.driver, duration=0)

    def hit(self, *combinations):
        """Press keys such as "Ctrl+z", without waiting for what they start."""
        from selenium.webdriver import Keys

        actions = self.actions()
        for combination in combinations:
            keys = [getattr(Keys, KEYS.get(key, key).upper(), key) for key in combination.split("+")]
            for key in keys:
                actions.key_down(key)
            for key in reversed(keys):
                actions.key_up(key)
        actions.perform()

    def press(self, *combinations):
        for combination in combinations:
            self.hit(combination)
            self.settle()

    def type(self, text):
        self.actions().send_keys(text).perform()

    def rename(self, name):
        self.hit("F2")
        self.type(name)
        self.press("Enter")

    def find(self, selector, place=0):
        return self.driver.find_elements("css selector", selector)[place]

    def click(self, selector, place=0):
        self.find(selector, place).click()
        self.settle()

    def choose(self, selector, value):
        self.click(f"{selector} option[value='{value}']")

    def on_screen(self, *points):
        # Looked up within the script, since the page replaces the element for each photo.
        shown, width = self.script(
            "const photo = document.getElementById('photo');"
            "return [photo.getBoundingClientRect(), photo.naturalWidth]"
        )
        return (
            np.rint(np.add(np.multiply(points, shown["width"] / width), (shown["x"], shown["y"])))
            .astype(int)
            .tolist()
        )

    def mouse(self, positions, *, press=True, release=True):
        """Move through positions on the screen, with the button down."""
        actions = self.actions()
        pointer = actions.w3c_actions.pointer_action
        for step, position in enumerate(positions):
            pointer.move_to_location(*position)
            if press and step == 0:
                pointer.pointer_down()
        if release:
            pointer.pointer_up()
        actions.perform()

    def hold(self, *points):
        self.mouse(self.on_screen(*points), release=False)

    def let_go(self):
        self.mouse([])
        self.settle()

    def drag(self, *points):
        self.mouse(self.on_screen(*points))
        self.settle()

    def draw_box(self, box):
        self.drag(box[:2], box[2:])

    def paint(self, tool, *points):
        """Paint through the middles of pixels, with the tool of that key."""
        self.press(tool)
        self.drag(*np.add(points, 0.5))
        self.press("b")

    def tint(self, size):
        """Return where the stage shows a mask or a prompt, at the middles of a grid over the photo."""
        digits = self.driver.execute_async_script(TINT, list(size))
        return np.frombuffer(digits.encode(), "S1").reshape(size[::-1]) == b"1"

    @contextmanager
    def downloading(self):
        """Yield a list, which holds the downloaded file's path once the block has ended."""
        folder, found = self._driver.downloads, []
        before = set(folder.iterdir())
        yield found

        def finished():
            new = set(folder.iterdir()) - before
            is_whole = all(path.suffix in (".png", ".json", ".zip") for path in new)
            return is_whole and [path for path in new if path.stat().st_size]

        found += until(finished)

    def download(self, action):
        with self.downloading() as found:
            self.click(f"[data-action={action}]")
        return found[0]
