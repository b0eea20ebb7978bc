"""`sofiegen build`. It never loads the plug-in, which may be for another machine."""

import argparse
import logging
from pathlib import Path

from sofiegen.commands import Outcome
from sofiegen.files import make_rule, own_sources, refuse_overwriting, write_together
from sofiegen.jit.build import Compilation
from sofiegen.jit.code import HEADER, Code
from sofiegen.options import Options
from sofiegen.pipeline import translate

_logger = logging.getLogger("sofiegen")


def run(arguments: argparse.Namespace, options: Options) -> Outcome:
    if options.header_only:
        arguments.parser.error("--header-only makes no library. Leave it out, or use `sofiegen generate`")
    library, depfile = arguments.library, arguments.depfile
    weights = arguments.weights_out or Path(f"{library}.safetensors")
    # With no name, the plug-in follows its own, so it can be copied or renamed together with its weights.
    translation = translate(
        arguments.model, options, HEADER, weights.name if arguments.weights_out else "", beside=True
    )
    contents = {weights: translation.weights} if arguments.weights_out or options.weights == "file" else {}
    refuse_overwriting([library, depfile, *contents], translation.files_read)

    _logger.info("compiling")
    compilation = Compilation(Code.of(translation, options).files, options.backend, translation.include_dirs)
    if depfile:
        contents[depfile] = make_rule(library, [*translation.files_read, *own_sources(options), *compilation.headers()])
    write_together({**contents, library: compilation.library()}, executable=library)
    return Outcome()
