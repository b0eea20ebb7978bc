"""The cache folder, which any number of processes share.

Files are named by their content and appear by a rename, so none is ever seen half written. A record holds the digests
of the file that some work made and of those that it read, and counts only while they all match.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from sofiegen.errors import BuildError
from sofiegen.jit.pruning import mark_used, prune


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
    if not _is_intact(path):
        _write(path, content)
        prune(cache_dir())
    return path


def remembered(key: object, suffix: str, work: Callable[[], tuple[bytes, Sequence[Path]]]) -> Path:
    """A file with what `work` makes. It also gives the files that it has read.

    Of the processes and threads that lack the result at once, one works and the rest wait.
    """
    record = cache_dir() / f"{digest(repr(key).encode())}.json"
    if made := _recorded(record):
        return made
    with _lock(record.with_suffix(".lock")):
        if made := _recorded(record):
            return made
        start = time.time_ns()
        content, read = work()
        made, digests = stored(content, suffix), {str(path.absolute()): file_digest(path) for path in read}
        # A file that has changed meanwhile may not be the one that was read.
        if all(digests.values()) and all(path.stat().st_ctime_ns <= start for path in read):
            _write(record, json.dumps([made.name, digests]).encode())
        return made


def _recorded(record: Path) -> Path | None:
    try:
        name, digests = json.loads(record.read_bytes())
    except (OSError, ValueError):
        return None
    mark_used(record)
    is_fresh = all(file_digest(Path(path)) == expected for path, expected in digests.items())
    return record.with_name(name) if is_fresh and _is_intact(record.with_name(name)) else None


def _is_intact(path: Path) -> bool:
    mark_used(path)
    return file_digest(path) == path.stem


def _write(path: Path, content: bytes) -> None:
    part = path.with_name(f"{secrets.token_hex(16)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        part.write_bytes(content)
        part.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            part.unlink()
        raise BuildError(
            f"cannot write to {cache_dir()}: {error.strerror}. Set SOFIE_CACHE_DIR to a folder that can be written."
        ) from None


@contextlib.contextmanager
def _lock(path: Path) -> Iterator[None]:
    """It only saves work, so a file system without locks does no harm. A killed process gives its lock up."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            file = held.enter_context(path.open("a"))
            fcntl.flock(file, fcntl.LOCK_EX)
            # Closing is not enough if the process has forked meanwhile.
            held.callback(fcntl.flock, file, fcntl.LOCK_UN)
        yield
