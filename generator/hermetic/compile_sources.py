"""Usage: compile_sources.py FOLDER OUTPUT. Writes the bytecode of the modules in FOLDER, for run_sofiegen.py."""

import marshal
import sys
from importlib.util import source_hash
from pathlib import Path


def compile_sources(folder: Path, output: Path) -> None:
    bytecode = {}
    for path in sorted(folder.rglob("*.py")):
        source, name = path.read_bytes(), str(path.relative_to(folder.parent))
        bytecode[source_hash(source)] = marshal.dumps(compile(source, name, "exec", dont_inherit=True))
    output.write_bytes(marshal.dumps(bytecode))


if __name__ == "__main__":
    compile_sources(*map(Path, sys.argv[1:]))
