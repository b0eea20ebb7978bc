"""Usage: install_wheels.py REQUIREMENTS FOLDER. Unpacks the pinned wheels, with nothing that names this machine."""

import compileall
import shutil
import subprocess
import sys
from pathlib import Path
from py_compile import PycInvalidationMode

# Scripts and records hold absolute paths. The rest is never imported, and each file slows every sandbox.
_UNWANTED = ("bin", "*.dist-info/RECORD", "share", "**/tests", "onnx/backend/test")
_UNWANTED_SUFFIXES = ("c", "cc", "h", "proto", "pxd", "pyi")


def install(requirements: Path, folder: Path) -> None:
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-input", "--disable-pip-version-check"]
    flags = ["--require-hashes", "--only-binary=:all:", "--no-deps", "--no-compile"]
    if status := subprocess.call([*pip, *flags, "--requirement", str(requirements), "--target", str(folder)]):
        sys.exit(status)
    for pattern in (*_UNWANTED, *(f"**/*.{suffix}" for suffix in _UNWANTED_SUFFIXES)):
        for path in list(folder.glob(pattern)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
    # An action cannot keep bytecode, so compile now. It holds no file times, and replaces the sources.
    timeless = PycInvalidationMode.UNCHECKED_HASH
    compileall.compile_dir(folder, quiet=2, workers=0, legacy=True, invalidation_mode=timeless)
    for path in list(folder.rglob("*.py")):
        path.unlink()


if __name__ == "__main__":
    install(*map(Path, sys.argv[1:]))
