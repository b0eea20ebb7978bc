"""`sofiegen benchmark-source`."""

import argparse

from sofiegen.checking.harness.benchmark import benchmark_text
from sofiegen.checking.harness.program import read_subject, write_program
from sofiegen.commands import Outcome
from sofiegen.options import Options


def run(arguments: argparse.Namespace, options: Options) -> Outcome:
    subject = read_subject(arguments.model, options)
    write_program(benchmark_text(subject, arguments.include), subject, arguments.program, arguments.depfile)
    return Outcome()
