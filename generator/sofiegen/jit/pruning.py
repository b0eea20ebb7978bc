"""Keeps the cache folder within bounds. An entry's time of modification is that of its last use."""

import contextlib
import os
import re
import shutil
import time
from pathlib import Path

LARGEST_SIZE = 5 * 10**9
LONGEST_UNUSED = 30 * 86400
STILL_IN_USE = 3600
"""Whoever used an entry this few seconds ago may be about to load it."""

SCRATCH_PREFIX = "sofiegen-building-"
_LONGEST_BUILD = 86400

# The folder may hold other people's files too.
_ENTRY = re.compile(r"[0-9a-f]{32}\.(so|safetensors|hxx|json|lock)")


def mark_used(path: Path) -> None:
    with contextlib.suppress(OSError):  # A cache that is only read may be anyone's.
        os.utime(path)


def prune(folder: Path) -> None:
    """Other processes may be using the folder, or pruning it too."""
    entries = []
    for path in (*folder.glob("*"), *folder.glob("records/*")):
        with contextlib.suppress(OSError):
            if _ENTRY.fullmatch(path.name):
                entries.append((_unused_for(path), path.lstat().st_size, path))
            elif path.name.startswith(SCRATCH_PREFIX) and _unused_for(path) > _LONGEST_BUILD:
                shutil.rmtree(path)  # Its process was killed.
    kept = 0
    for unused_for, size, path in sorted(entries):
        if unused_for <= STILL_IN_USE or (unused_for <= LONGEST_UNUSED and kept + size <= LARGEST_SIZE):
            kept += size
            continue
        with contextlib.suppress(OSError):
            if _unused_for(path) > STILL_IN_USE:
                path.unlink()


def _unused_for(path: Path) -> float:
    return time.time() - path.lstat().st_mtime
