"""Usage: write_command.py INSTALLER REQUIREMENTS pinned|unpinned COMMAND. For Meson and CMake.

Writes the script COMMAND, which runs these sources as sofiegen. All that it needs is kept beside it.
"""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

_HERMETIC = Path(__file__).absolute().parent
_OLDEST_PYTHON = (3, 11)

_SCRIPT = """\
#!/bin/sh
# Otherwise each of many parallel jobs starts a NumPy thread for every core.
export OPENBLAS_NUM_THREADS=1
exec {} "$@"
"""


def write_command(installer: Path, requirements: Path, is_pinned: bool, command: Path) -> None:
    if sys.version_info < _OLDEST_PYTHON:
        sys.exit(f"The generator needs Python 3.11 or later, and {sys.executable} is {sys.version.split()[0]}.")
    import_path = [_HERMETIC.parent]
    if is_pinned:
        import_path.append(_wheels(installer, requirements, command.with_name("wheels")))
        flags = ["-I", "-S"]  # They ignore the host's packages and PYTHON* variables.
    else:
        _require_packages()
        flags = ["-P"]

    command.parent.mkdir(parents=True, exist_ok=True)
    bytecode = command.with_suffix(".bytecode")
    _python("-I", _HERMETIC / "compile_sources.py", _HERMETIC.parent / "sofiegen", bytecode)
    # Not the name that started us: a shim could start another interpreter later. -B writes no bytecode beside sources.
    words = [sys.executable, "-B", *flags, _HERMETIC / "run_sofiegen.py", bytecode, ":".join(map(str, import_path))]
    script = os.fsencode(_SCRIPT.format(shlex.join(map(str, words))))
    # An unchanged script keeps its time, so that no model is generated again.
    if not command.exists() or command.read_bytes() != script:
        command.write_bytes(script)
    command.chmod(0o755)


def _wheels(installer: Path, requirements: Path, folder: Path) -> Path:
    """Where they are, after installing them once."""
    # Other pins or another kind of interpreter give another path, and so the models are generated again.
    pins = hashlib.sha256(installer.read_bytes() + requirements.read_bytes()).hexdigest()[:16]
    wheels = folder / f"{sysconfig.get_config_var('SOABI')}-{pins}"
    if not wheels.is_dir():
        shutil.rmtree(folder, ignore_errors=True)
        unfinished = folder / "unfinished"
        _python(installer, requirements, unfinished)
        unfinished.rename(wheels)
    return wheels


def _require_packages() -> None:
    trial = subprocess.run([sys.executable, "-P", "-c", "import numpy, onnx"], capture_output=True, text=True)
    if trial.returncode != 0:
        cause = trial.stderr.strip().rpartition("\n")[-1]
        sys.exit(f"The generator needs numpy and onnx. {cause}\nRun `{sys.executable} -m pip install numpy onnx`.")


def _python(*arguments: object) -> None:
    environment = os.environ | {"PIP_REQUIRE_VIRTUALENV": "false", "PIP_USER": "false"}
    if status := subprocess.call([sys.executable, *map(str, arguments)], env=environment, stdout=sys.stderr):
        sys.exit(status)


if __name__ == "__main__":
    write_command(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3] == "pinned", Path(sys.argv[4]))
