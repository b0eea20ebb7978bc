"""Usage: run_sofiegen.py BYTECODE FOLDER:FOLDER... ARGUMENTS. Runs sofiegen with those folders on the import path.

A build may write nothing beside the sources, so their bytecode is in one file from compile_sources.py. It is found by
a hash of the source and of Python's version, so what has changed since is simply compiled.
"""

import marshal
import runpy
import sys
from importlib.machinery import SourceFileLoader
from importlib.util import source_hash
from pathlib import Path
from typing import Any

_BYTECODE = marshal.loads(Path(sys.argv.pop(1)).read_bytes())
_compile = SourceFileLoader.source_to_code


def _look_up(loader: Any, source: Any, *arguments: Any, **keywords: Any) -> Any:
    found = _BYTECODE.get(source_hash(source))
    return marshal.loads(found) if found else _compile(loader, source, *arguments, **keywords)


SourceFileLoader.source_to_code = _look_up  # type: ignore[method-assign, assignment]
sys.path[:0] = sys.argv.pop(1).split(":")
runpy.run_module("sofiegen", run_name="__main__")
