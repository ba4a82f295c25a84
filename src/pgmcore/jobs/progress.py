"""A line of progress: redrawn on a terminal, and now and then in a log."""

import time
from typing import TextIO


class Progress:
    def __init__(self, total: int, done: int, stream: TextIO | None) -> None:
        self._total, self._done, self._resumed = total, done, done
        self._stream = stream
        self._redraws = stream is not None and stream.isatty()
        self._started = self._shown = time.monotonic()

    def advance(self, boxes: int) -> None:
        self._done += boxes
        now = time.monotonic()
        if self._stream is None or now - self._shown < (0.2 if self._redraws else 10):
            return
        self._shown = now
        rate = (self._done - self._resumed) / (now - self._started)
        minutes, seconds = divmod(round((self._total - self._done) / rate) if rate else 0, 60)
        line = f"{self._done:,} of {self._total:,} boxes, {rate:,.0f} a second, {minutes}:{seconds:02} left"
        self._stream.write(f"\r{line}\033[K" if self._redraws else f"{line}\n")
        self._stream.flush()

    def close(self) -> None:
        if self._stream is not None and self._redraws:
            self._stream.write("\r\033[K")
