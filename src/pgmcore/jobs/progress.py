"""A line of progress: redrawn on a terminal, and now and then in a log."""

import sys
import time
from typing import Any


class Progress:
    """Most runs end before there is anything to show, and so never pay for importing tqdm."""

    def __init__(self, total: int, done: int, unit: str, *, shown: bool) -> None:
        self._total = total
        self._done = done
        self._unit = unit
        self._shown = shown
        self._interval = 0.5 if sys.stderr.isatty() else 10
        self._started = time.monotonic()
        self._bar: Any = None

    def advance(self, steps: int) -> None:
        self._done += steps
        if self._bar is not None:
            self._bar.update(steps)
        elif self._shown and time.monotonic() - self._started >= self._interval:
            from tqdm import tqdm

            self._bar = tqdm(
                total=self._total,
                initial=self._done,
                unit=f" {self._unit}",
                mininterval=self._interval,
                leave=False,
            )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
