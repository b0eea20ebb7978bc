"""The `sofiegen` command."""

import argparse
import atexit
import errno
import gc
import importlib
import os
import re
import signal
import sys
from collections.abc import Sequence

from sofiegen.commands import Outcome, flags
from sofiegen.commands.text import printable
from sofiegen.errors import BuildError, ModelError, located
from sofiegen.runtime import include_dir
from sofiegen.version import __version__

_COMMANDS = (
    ("generate", "write a model's header, source and weights", flags.add_generate_flags),
    ("build", "compile a model into a plug-in, which a program opens by its path", flags.add_build_flags),
    ("weights", "write only a model's weights", flags.add_weights_flags),
    ("inspect", "describe a model, and the code that it becomes", flags.add_inspect_flags),
    ("verify", "compile a model, and compare its values with a reference", flags.add_verify_flags),
    ("bench", "compile a model, time it beside other tools, and profile it", flags.add_bench_flags),
    ("test-source", "write a C++ program that checks the compiled model", flags.add_test_flags),
    ("benchmark-source", "write a C++ program that times the compiled model", flags.add_program_flags),
)
_NO_MEMORY = re.compile("bad_alloc|alloc failed|Failed to allocate|failed to map segment|can't start new thread")
"""As C++, Protobuf, ONNX Runtime, the dynamic loader and Python's threads put it."""


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if arguments.command == "include-dir":
        print(include_dir())
        return 0
    if argv is None and arguments.command in ("generate", "weights"):
        _tune_for_a_short_life()
    try:
        outcome = _run(arguments)
        print("".join(f"{printable(line)}\n" for line in outcome.lines), end="", flush=True)
        return outcome.status
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except Exception as error:
        if not _is_out_of_memory(error):
            return _failure(_explained(error, arguments.model))
    # Only here has the traceback let go of the model's memory.
    return _failure([f"sofiegen: {arguments.model}: out of memory. Allow the process more, or use a smaller model."])


def _tune_for_a_short_life() -> None:
    """For a process of our own, which a build starts once for every model."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a thread on each core, to spin unused.
    gc.set_threshold(200_000)  # Modules and graphs live to the end, so the collector finds little.
    atexit.register(gc.freeze)  # Nor need it look on the way out.


def _is_out_of_memory(error: BaseException | None) -> bool:
    """Also if that made some library, or our own code, report another fault."""
    while error:
        if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
            return True
        if not isinstance(error, ModelError | BuildError | OSError) and _NO_MEMORY.search(str(error)):
            return True
        error = error.__context__
    return False


def _explained(error: Exception, model: str) -> list[str]:
    match error:
        case ModelError():
            return [f"sofiegen: {error}"]
        case BuildError():
            return f"sofiegen: {model}: {error}".splitlines()
        case OSError():
            return [
                f"sofiegen: cannot write {error.filename or 'the output'}: {error.strerror}. Check the output path."
            ]
    raise error


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="sofiegen", description="Compiles a trained model into C++.")
    parser.add_argument("--version", action="version", version=f"sofiegen {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose, add_flags in _COMMANDS:
        command = commands.add_parser(name, help=purpose, allow_abbrev=False)
        command.set_defaults(parser=command)
        add_flags(command)
        flags.add_model_flags(command)
    commands.add_parser("include-dir", help="print the folder of the runtime's headers, for -I")
    return parser


def _run(arguments: argparse.Namespace) -> Outcome:
    # Imported here, so that `include-dir` does not wait for onnx, nor `generate` for the evaluator.
    from sofiegen.commands.progress import showing_progress

    with showing_progress(), located(arguments.model):
        command = importlib.import_module(f"sofiegen.commands.{arguments.command.replace('-', '_')}")
        outcome: Outcome = command.run(arguments, flags.options_of(arguments))
    return outcome


def _failure(lines: list[str]) -> int:
    print(*map(printable, lines), sep="\n", file=sys.stderr)
    return 1
