"""Files that take long to make."""

from collections.abc import Callable
from pathlib import Path


def kept(path: Path, write: Callable[[Path], object]) -> Path:
    """Writes the file unless an earlier run has finished doing so."""
    if not path.exists():
        unfinished = path.parent / "unfinished" / path.name
        unfinished.parent.mkdir(parents=True, exist_ok=True)
        write(unfinished)
        unfinished.rename(path)
    return path
