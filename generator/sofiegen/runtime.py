"""Finds the C++ runtime."""

from pathlib import Path


def include_dir() -> Path:
    """The folder to give the compiler with -I: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parent
    return package / "include" if (package / "include").is_dir() else package.parents[1] / "runtime"
