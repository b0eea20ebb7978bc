"""Prints a command's warnings and, on a terminal, what it is doing. Any code names a stage by logging it at INFO."""

import contextlib
import logging
import os
import sys
import threading
import time
from collections.abc import Iterator

from sofiegen.commands.text import printable

_QUIET_SECONDS, _TICK_SECONDS = 2.0, 0.5
_ERASE_LINE = "\r\x1b[K"

_logger = logging.getLogger("sofiegen")
stage = _logger.info


class _Reporter(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.finished = threading.Event()
        self._stage, self._erase = "starting", ""
        self._warnings: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = printable(record.getMessage())
        if record.levelno == logging.INFO:
            self._stage = message
        elif message not in self._warnings:  # A command may translate its model several times.
            self._warnings.add(message)
            self._show(f"{message}\n")

    def tick_until_finished(self) -> None:
        start = time.monotonic()
        while not self.finished.wait(_TICK_SECONDS if self._erase else _QUIET_SECONDS):
            self._erase, columns = _ERASE_LINE, os.get_terminal_size(sys.stderr.fileno()).columns or 80
            self._show(f"[{time.monotonic() - start:.0f} s] {self._stage}"[: columns - 1])
        self._show("")

    def _show(self, text: str) -> None:
        print(self._erase + text, end="", file=sys.stderr, flush=True)


@contextlib.contextmanager
def showing_progress() -> Iterator[None]:
    reporter = _Reporter()
    with contextlib.ExitStack() as at_the_end:
        at_the_end.callback(setattr, _logger, "propagate", _logger.propagate)
        at_the_end.callback(_logger.setLevel, _logger.level)
        at_the_end.callback(_logger.removeHandler, reporter)
        _logger.propagate = False  # A tool that we import may give the root logger a handler, which prints everything.
        _logger.setLevel(logging.INFO)
        _logger.addHandler(reporter)
        if sys.stderr.isatty():
            ticker = threading.Thread(target=reporter.tick_until_finished)
            ticker.start()
            at_the_end.callback(ticker.join)
            at_the_end.callback(reporter.finished.set)
        yield
