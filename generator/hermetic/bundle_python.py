"""Usage: bundle_python.py WHEELS FOLDER. Copies this interpreter, so that a build can declare all of it as inputs.

FOLDER/bin/python3 then runs the wheels with PYTHONHOME=FOLDER and LD_LIBRARY_PATH=FOLDER/lib, and needs only glibc.
"""

import os
import py_compile
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

_STANDARD_LIBRARY = Path(os.__file__).parent
_VERSION = sys.version_info
_TIMELESS = py_compile.PycInvalidationMode.UNCHECKED_HASH

# Large, or tied to libraries for screens and databases.
_UNWANTED = re.compile(r"_?(tkinter|turtle|idlelib|curses|readline|sqlite3|g?dbm|nis|lib2to3|ensurepip|pydoc_data)")

# These work only with the loader that they came with.
_GLIBC = re.compile(r"ld(-linux.*|64)?\.so|lib(c|m|mvec|dl|rt|util|pthread|resolv|anl)\.so")


def bundle(wheels: Path, folder: Path) -> None:
    interpreter = Path(sys.executable).resolve()
    modules = folder / sys.platlibdir
    extensions = [path for path in (_STANDARD_LIBRARY / "lib-dynload").glob("*.so") if _is_wanted(path)]
    libraries = _libraries_of([interpreter, *extensions, *wheels.rglob("*.so")])

    _copy(interpreter, folder / "bin/python3")
    for path in extensions:
        _copy(path, modules / f"python{_VERSION.major}.{_VERSION.minor}/lib-dynload" / path.name)
    for path in libraries:
        if not path.resolve().is_relative_to(wheels.resolve()):
            _copy(path, folder / "lib" / path.name)
    modules.mkdir(exist_ok=True)
    with zipfile.ZipFile(modules / f"python{_VERSION.major}{_VERSION.minor}.zip", "w") as archive:
        _add_standard_library(archive)


def _is_wanted(module: Path) -> bool:
    name = module.name.partition(".")[0]
    return (name in sys.stdlib_module_names or name.startswith("_sysconfigdata")) and not _UNWANTED.match(name)


def _libraries_of(binaries: list[Path]) -> list[Path]:
    listing = subprocess.run(["ldd", *binaries], stdout=subprocess.PIPE, text=True).stdout
    paths = map(Path, re.findall(r"^\t(?:\S+ => )?(/.*) \(0x", listing, re.MULTILINE))
    # Of two with one name, the loader keeps the first.
    return list({path.name: path for path in reversed(list(paths)) if not _GLIBC.match(path.name)}.values())


def _copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, destination)


def _add_standard_library(archive: zipfile.ZipFile) -> None:
    modules = sorted(filter(_is_wanted, _STANDARD_LIBRARY.iterdir()))
    sources = [path for module in modules for path in (module, *sorted(module.rglob("*"))) if path.suffix == ".py"]
    with tempfile.TemporaryDirectory() as scratch:
        for number, source in enumerate(sources):
            name, bytecode = source.relative_to(_STANDARD_LIBRARY), Path(scratch, str(number))
            if not {"test", "tests"}.intersection(name.parts):
                py_compile.compile(str(source), str(bytecode), str(name), doraise=True, invalidation_mode=_TIMELESS)
                _add(archive, name, bytecode)


def _add(archive: zipfile.ZipFile, name: Path, bytecode: Path) -> None:
    # A bare ZipInfo has a fixed time.
    archive.writestr(zipfile.ZipInfo(str(name.with_suffix(".pyc"))), bytecode.read_bytes())


if __name__ == "__main__":
    bundle(*map(Path, sys.argv[1:]))
