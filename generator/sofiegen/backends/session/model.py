"""Prints a program: its `Weights`, the function that runs it, the checks of a call and the loading of the weights."""

from dataclasses import dataclass, replace

from sofiegen.backends.cpp.names import Names
from sofiegen.backends.cpp.scope import Activations, Mark, Scope
from sofiegen.backends.cpp.sizes import Sizes
from sofiegen.backends.cpp.text import paragraphs, section
from sofiegen.backends.cpp.user_code import UserCode
from sofiegen.backends.cpp.wrapping import wrapped
from sofiegen.backends.session.call import write_call
from sofiegen.backends.session.checks import Checks
from sofiegen.backends.session.interface import Interface
from sofiegen.backends.session.loading import member_names, write_load, write_weights
from sofiegen.backends.session.printer import TargetPrinter
from sofiegen.backends.session.sharing import SharedSteps
from sofiegen.backends.session.versions import write_versions
from sofiegen.ir.program import Program


@dataclass(frozen=True)
class ModelText:
    lines: list[str]
    headers: list[str]
    """Of the runtime, beyond the target's own."""
    includes: list[str]
    """The lines that custom operators need."""


def write_model(program: Program, interface: Interface, printer: TargetPrinter, mark: Mark) -> ModelText:
    names = Names()
    members = member_names(program, names)
    scope = Scope(Sizes(interface.name_of_symbol), names, mark, Activations(names), UserCode(names), members)
    if interface.for_doubles:
        scope = replace(scope, rounded_input=interface.rounded_input)
    shared = SharedSteps(program, interface, printer)
    shares = any(printer.shared_layers(version).layers for version in (program, *program.fallbacks))
    # Every version has one, so that none is run again on the way to a later one.
    progress = ["rt::Progress progress;  // Under infer_each, the call stops at each large layer, and comes back."]

    def run(version: Program, checks: Checks, first: list[str]) -> list[str]:
        return write_call(
            version, interface.of_version(version.graph), printer, scope, shared, checks, first + progress * shares
        )

    network, checks = write_versions(program, interface, printer, run)
    load = write_load(program, scope, printer, shared)
    items = [f"using Items = sofie_runtime::{'Together' if shares else 'OneByOne'};  // for infer_each"]
    own = [
        *section("What training gave", [write_weights(program, scope, printer)]),
        *section("Steps that the network repeats", [scope.activations.definitions(), *shared.definitions]),
        *section("The network", [*network, items]),
        *section("The checks of a call's sizes", checks),
        *section("Loading", [load]),
    ]
    lines = [*paragraphs([scope.user_code.definitions()]), *wrapped(own)]
    return ModelText(lines, sorted(scope.headers), list(scope.user_code.includes))
