"""The program that compares a compiled model's values with a reference."""

from pathlib import Path

from sofiegen.checking.harness.program import Data, Subject, program_text
from sofiegen.checking.reference.npz import read_cases
from sofiegen.checking.reference.seeded import seeded_cases
from sofiegen.checking.reference.sizes import sizes_of
from sofiegen.checking.reference.tolerance import tolerances


def comparison_text(
    subject: Subject, header: str, reference: Path | None, relative: float | None, absolute: float | None
) -> str:
    network, graph = subject.network, subject.interface.graph
    cases = read_cases(reference, graph) if reference else seeded_cases(network, graph)
    data = Data()
    for tolerance in tolerances(network, graph, cases, relative, absolute):
        data.numbers(*tolerance)
    data.counts(len(cases))
    for case in cases:
        data.text(case.name)
        data.counts(*sizes_of(case.inputs, graph).values())
        for values in case.inputs.values():
            data.array(values)
        for values in case.outputs.values():
            data.counts(values.ndim, *values.shape)
            data.array(values)
    return program_text("comparison", subject.interface.namespace, header, data)
