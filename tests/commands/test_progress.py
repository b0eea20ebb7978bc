"""The model comes through a pipe, so a command is slow for exactly as long as a test likes."""

import os
import pty
import re
import select
import subprocess
import sys
from pathlib import Path

from support.tools import ROOT, run

MODEL = (ROOT / "tests/data/xgboost/1.0.2-logistic.json").read_bytes()
WITH_A_NOTE = re.sub(rb'"attributes":\s*\{\}', b'"attributes":{"best_iteration":"0"}', MODEL)


def generating(name, stderr):
    os.mkfifo(name)
    return subprocess.Popen([sys.executable, "-m", "sofiegen", "generate", name, "-o", "out"], stderr=stderr)


def read_until(terminal, pattern):
    text = ""
    while not re.search(pattern, text):
        assert select.select([terminal], [], [], 60)[0], text
        text += os.read(terminal, 1024).decode()
    return text


def left_on_screen(text):
    return [line.rpartition("\r\x1b[K")[2] for line in text.split("\r\n")]


def test_a_terminal_sees_progress_and_keeps_only_the_notes_and_a_pipe_sees_only_the_notes():
    terminal, inside = pty.openpty()
    piped, watched = generating("a", subprocess.PIPE), generating("b", inside)
    try:
        text = read_until(terminal, r"\[([3-9]|\d\d) s\] reading b")
        for name in "a", "b":
            Path(name).write_bytes(WITH_A_NOTE)
        (note,) = piped.communicate(timeout=60)[1].decode().splitlines()
        watched.wait(60)
    finally:
        piped.kill()
        watched.kill()
    assert piped.returncode == 0 and note.startswith("sofiegen: a: stopping at its best_iteration")
    os.write(inside, b"$")
    text += read_until(terminal, r"\$")
    assert watched.returncode == 0 and left_on_screen(text) == [note.replace(": a:", ": b:"), "$"]


def test_quick_commands_import_nothing_slow():
    def imported(*arguments):
        lines = run(sys.executable, "-X", "importtime", "-m", "sofiegen", *arguments).splitlines()
        return {line.rpartition("|")[2].strip() for line in lines}

    assert not imported("include-dir") & {"numpy", "onnx", "logging"}
    modules = imported("generate", ROOT / "tests/data/xgboost/1.0.2-logistic.json", "-o", "out")
    assert "onnx" in modules and not modules & {"onnx.reference", "sofiegen.checking", "xgboost"}
