"""`sofiegen generate`."""

import argparse

from sofiegen.commands import Outcome
from sofiegen.files import Files, files_in, generate_files
from sofiegen.options import Options


def run(arguments: argparse.Namespace, options: Options) -> Outcome:
    parser = arguments.parser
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
    generate_files(
        arguments.model,
        options,
        files,
        arguments.depfile,
        arguments.device_header,
        always_beside=arguments.always_beside,
    )
    return Outcome()
