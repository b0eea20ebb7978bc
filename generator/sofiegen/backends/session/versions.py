"""Prints `run` and `check_sizes` for each version of a model. All but the first are in namespaces of their own."""

from collections.abc import Callable

from sofiegen.backends.cpp.text import block
from sofiegen.backends.session.checks import Checks
from sofiegen.backends.session.interface import Interface, declare, forward
from sofiegen.backends.session.printer import TargetPrinter
from sofiegen.ir.program import Program


def write_versions(
    program: Program,
    interface: Interface,
    printer: TargetPrinter,
    run: Callable[[Program, Checks, list[str]], list[str]],
) -> tuple[list[list[str]], list[list[str]]]:
    """The paragraphs of the network, and of the first version's checks. `run` also takes its opening lines.

    The last version comes first, as each calls the next.
    """
    arguments = ["weights", forward(interface.into_parameters), *["shapes"] * any(interface.grows)]
    runs, size_checks = [], []
    for number, version in enumerate([program, *program.fallbacks], 1):
        following = f"version{number + 1}"
        fallback = f"return {printer.call(f'{following}::run', arguments)};"
        check_following = f"{following}::check_sizes({forward(interface.sizes)});"
        # Where data decides, the call's first check has not reached the next version's.
        checks = Checks(version.graph, interface, f"{{ {check_following} {fallback} }}")
        guards = checks.take_guards(version.graph.measured)
        lines = [*(f"if ({guard}) return {check_following}" for guard in guards), *checks.take(version.graph.measured)]
        size_checks.append(block(f"inline void check_sizes({declare(interface.sizes)})", lines))
        runs.append(run(version, checks, [f"if ({guard}) {fallback}" for guard in guards]))
    network = [runs[0]]
    for number, later in enumerate(zip(runs[1:], size_checks[1:], strict=True), 2):
        opening = ["// For the calls that earlier versions pass on.", f"namespace version{number} {{"]
        network = [opening, *later, [f"}}  // namespace version{number}"], *network]
    return network, size_checks[:1]
