"""The cache folder, which any number of processes share.

Files are named by their content and appear by a rename, so none is ever seen half written. A record holds the result
of some work, with the digests of the files that the work read and made, and counts only while they all match.
Whoever adds a file also prunes the folder.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sofiegen.errors import BuildError
from sofiegen.jit.pruning import SCRATCH_PREFIX, mark_used, prune


@dataclass(frozen=True)
class Work:
    result: Any
    """Plain data, which JSON can hold."""
    read: Sequence[Path]
    made: Sequence[Path]
    """By `stored`."""
    absent: Sequence[Path] = ()
    """Files that would have changed the result."""


def cache_dir() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("SOFIE_CACHE_DIR") or caches / "sofiegen").absolute()


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def file_digest(path: Path) -> str | None:
    """None for what is missing, and for a pipe, which can be read only once."""
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    return None


def stored(content: bytes, suffix: str) -> Path:
    path = cache_dir() / f"{digest(content)}{suffix}"
    mark_used(path)
    if file_digest(path) != path.stem:
        _write(path, content)
    return path


def remembered(key: object, work: Callable[[], Work]) -> Any:
    """The result of `work`. Of the processes and threads that lack it at once, one works and the rest wait."""
    path = cache_dir() / "records" / f"{digest(repr(key).encode())}.json"
    if record := _valid_record(path):
        return record["result"]
    with _lock(path.with_suffix(".lock")):
        if record := _valid_record(path):
            return record["result"]
        start = time.time_ns()
        done = work()
        read = {str(file.absolute()): file_digest(file) for file in done.read}
        files = dict.fromkeys(map(str, done.absent)) | read
        text = json.dumps({"result": done.result, "read": files, "made": [file.name for file in done.made]})
        # A file that has changed meanwhile may not be the one that was read.
        if all(read.values()) and all(file.stat().st_ctime_ns <= start for file in done.read):
            _write(path, text.encode())
        return json.loads(text)["result"]


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with _writing():
        cache_dir().mkdir(parents=True, exist_ok=True)
        folder = tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=cache_dir())
    with folder as name:
        yield Path(name)


def _valid_record(path: Path) -> dict[str, Any] | None:
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    made = {cache_dir() / name: Path(name).stem for name in record["made"]}
    for used in (path, *made):
        mark_used(used)
    files = made | record["read"]
    return record if all(file_digest(Path(file)) == expected for file, expected in files.items()) else None


def _write(path: Path, content: bytes) -> None:
    with scratch_folder() as folder, _writing():
        (folder / "new").write_bytes(content)
        path.parent.mkdir(exist_ok=True)
        (folder / "new").replace(path)
    prune(cache_dir())


@contextlib.contextmanager
def _lock(path: Path) -> Iterator[None]:
    """It only saves work, so a file system without locks does no harm. A killed process gives its lock up."""
    with _writing():
        path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):
            file = held.enter_context(path.open("a"))
            fcntl.flock(file, fcntl.LOCK_EX)
            # Closing is not enough if the process has forked meanwhile.
            held.callback(fcntl.flock, file, fcntl.LOCK_UN)
        yield


@contextlib.contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BuildError(
            f"cannot write to {cache_dir()}: {error.strerror}. Set SOFIE_CACHE_DIR to a folder that can be written."
        ) from None
