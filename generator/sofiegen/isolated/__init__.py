"""Runs a third party's parser in another process, as a damaged file can make it hang, crash or take all memory.

That process is started afresh, because a fork is not safe among threads. It imports neither onnx nor a reader.
"""

import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from sofiegen.errors import ModelError


def damaged(subject: str, cause: str) -> ModelError:
    return ModelError(f"{subject} is cut short or damaged ({cause}). Save or copy the file again.")


def parsed(module: str, content: bytes, subject: str) -> Any:
    """What `parse(content)` of that module in this package gives. `subject` names the content in a refusal."""
    folders = [str(Path(__file__).parents[2]), *map(os.path.abspath, sys.path)]
    process = subprocess.run(
        [sys.executable, "-S", "-P", "-m", __name__, module],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(folders), "OPENBLAS_NUM_THREADS": "1"},
        input=content,
        capture_output=True,
        check=False,
    )
    if process.returncode == -signal.SIGPROF:
        raise damaged(subject, "reading it does not end")
    if process.returncode == -signal.SIGKILL:
        raise MemoryError
    if process.returncode < 0:
        raise damaged(subject, f"reading it crashes: {signal.strsignal(-process.returncode)}")
    if process.returncode or not process.stdout:
        last_words = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ModelError(f"the process that reads it failed: {last_words}. Check the installation, and free memory.")
    match pickle.loads(process.stdout):
        case ModelError() | MemoryError() as error:
            raise error
        case ValueError() as error:
            raise damaged(subject, str(error))
        case result:
            return result
