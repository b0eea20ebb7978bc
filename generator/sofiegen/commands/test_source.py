"""`sofiegen test-source`."""

import argparse

from sofiegen.checking.harness.comparison import comparison_text
from sofiegen.checking.harness.program import read_subject, write_program
from sofiegen.commands import Outcome
from sofiegen.options import Options


def run(arguments: argparse.Namespace, options: Options) -> Outcome:
    subject = read_subject(arguments.model, options)
    text = comparison_text(subject, arguments.include, arguments.against, arguments.rtol, arguments.atol)
    write_program(text, subject, arguments.program, arguments.depfile, arguments.against)
    return Outcome()
