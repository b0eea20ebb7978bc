"""Keeps the cache folder within bounds. An entry's time of modification is that of its last use."""

import contextlib
import os
import re
import time
from pathlib import Path

_LARGEST_SIZE = 5 * 10**9
_LONGEST_UNUSED = 30 * 86400
_STILL_IN_USE = 3600
"""Whoever used an entry this few seconds ago may be about to load it."""

# The folder may hold other people's files too.
_ENTRY = re.compile(r"[0-9a-f]{32}\.(code|so|safetensors|hxx|json|lock|part)")


def mark_used(path: Path) -> None:
    with contextlib.suppress(OSError):  # A cache that is only read may be anyone's.
        os.utime(path)


def prune(folder: Path) -> None:
    """Other processes may be using the folder, or pruning it too."""
    entries = []
    for path in folder.glob("*"):
        with contextlib.suppress(OSError):
            if _ENTRY.fullmatch(path.name):
                entries.append((_unused_for(path), path.lstat().st_size, path))
    kept = 0
    for unused_for, size, path in sorted(entries):
        if unused_for <= _STILL_IN_USE or (unused_for <= _LONGEST_UNUSED and kept + size <= _LARGEST_SIZE):
            kept += size
            continue
        with contextlib.suppress(OSError):
            if _unused_for(path) > _STILL_IN_USE:
                path.unlink()


def _unused_for(path: Path) -> float:
    return time.time() - path.lstat().st_mtime
