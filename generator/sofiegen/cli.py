"""The `sofiegen` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from sofiegen.errors import ModelError, located
from sofiegen.options import WEIGHT_MODES, Options
from sofiegen.runtime import include_dir

_Value = TypeVar("_Value")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="sofiegen", description="Compiles a trained model into C++.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    generate = commands.add_parser("generate", help="write a model's header, source and weights", allow_abbrev=False)
    _add_generate_flags(generate)
    commands.add_parser("include-dir", help="print the folder of the runtime's headers, for -I")
    arguments = parser.parse_args(argv)

    if arguments.command == "include-dir":
        print(include_dir())
        return 0
    try:
        with located(arguments.model):
            _generate(arguments, generate)
    except ModelError as error:
        print(f"sofiegen: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        print(f"sofiegen: cannot write {error.filename}: {error.strerror}. Check the output path.", file=sys.stderr)
        return 1
    return 0


def _add_generate_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="an ONNX, XGBoost, LightGBM or TMVA file")
    where = parser.add_argument_group("where to write").add_argument
    where("-o", dest="folder", metavar="DIR", type=Path, help="for NAME.hxx, NAME.cxx and NAME.safetensors")
    where("--name", help="names the files (default: the model's file name without its suffix)")
    where("--header", metavar="FILE", type=Path, help="the exact path of the header")
    where("--source", metavar="FILE", type=Path, help="the exact path of the source")
    where("--weights-out", metavar="FILE", type=Path, help="the exact path of the weights")
    where("--depfile", metavar="FILE", type=Path, help="list every file that was read, for Make or Ninja")
    what = parser.add_argument_group("what to generate").add_argument
    what("--namespace", metavar="NS", help="default: sofie::NAME")
    what("--backend", metavar="cpu|blas", default="cpu", help="default: cpu")
    what("--dim", metavar="N=1", type=_dim, action="append", default=[], help="fix a dynamic size; repeatable")
    what(
        "--shape", metavar="x=N,28", type=_shape, action="append", default=[], help="give an input's shape; repeatable"
    )
    what("--outputs", metavar="a,b", type=lambda text: text.split(","), help="choose outputs, inner tensors too")
    what(
        "--rounds", metavar="N|all", type=_rounds, help="the boosting rounds to use (default: up to a stored best one)"
    )
    what("--weights", choices=WEIGHT_MODES, default="embed", help="default: embed, so there is no file to find")
    what("--header-only", action="store_true", help="write only a self-contained NAME.hxx")
    what("--reproducible", action="store_true", help="the same bits on every CPU and at every batch size")


def _dim(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a name and a size, as in N=1")
    return name, int(size)


def _rounds(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _shape(text: str) -> tuple[str, list[int | str]]:
    name, _, shape = text.rpartition("=")
    sizes = [size.strip() for size in shape.split(",")] if shape else []
    if not name or not all(size.isdecimal() or size.isidentifier() for size in sizes):
        raise argparse.ArgumentTypeError(f"{text!r} is not an input and its sizes (numbers or names), as in x=N,28")
    return name, [int(size) if size.isdecimal() else size for size in sizes]


def _by_name(flag: str, pairs: list[tuple[str, _Value]]) -> dict[str, _Value]:
    values = dict(pairs)
    for name, value in pairs:
        if values[name] != value:
            raise ModelError(f"{flag} gives {name!r} two values. Keep one.")
    return values


def _generate(arguments: argparse.Namespace, parser: argparse.ArgumentParser) -> None:
    # Here, so that the other commands do not wait for onnx to load.
    from sofiegen.files import Files, files_in, generate_files

    options = Options(
        name=arguments.name,
        namespace=arguments.namespace,
        backend=arguments.backend,
        dim=_by_name("--dim", arguments.dim),
        shape=_by_name("--shape", arguments.shape),
        outputs=arguments.outputs,
        weights=arguments.weights,
        header_only=arguments.header_only,
        reproducible=arguments.reproducible,
        rounds=arguments.rounds,
    )
    files = Files(arguments.header, arguments.source, arguments.weights_out)
    if options.header_only and (files.source or files.weights):
        parser.error("--header-only writes no source and no weights file")
    if arguments.folder:
        defaults = files_in(arguments.folder, arguments.model, options)
        files = Files(
            files.header or defaults.header, files.source or defaults.source, files.weights or defaults.weights
        )
    if not files.header or not (files.source or options.header_only):
        parser.error("give -o DIR, or both --header and --source")
    if options.weights == "file" and not files.weights:
        parser.error("--weights file needs -o DIR or --weights-out")
    generate_files(arguments.model, options, files, arguments.depfile)
