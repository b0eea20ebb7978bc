"""Makes a model a function that the expressions of ROOT's RDataFrame can call."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Unpack

from sofiegen import readers
from sofiegen.backends.cpp.names import include_line
from sofiegen.errors import BuildError, located
from sofiegen.jit import cache
from sofiegen.jit.code import HEADER, Code
from sofiegen.options import Flags, Options
from sofiegen.pipeline import translate
from sofiegen.root.columns import Columns, arrange
from sofiegen.root.each import sizes_of_items, write_ragged_function
from sofiegen.root.function import write_function
from sofiegen.root.glue import write_header

__all__ = ["declare"]


def declare(
    source: readers.Source, columns: Columns = None, *, each: Mapping[str, str] | None = None, **flags: Unpack[Flags]
) -> str:
    """Compile a model, declare it to ROOT, and return the expression that evaluates it on these columns.

    `columns` is a list with a column or an expression for each feature, or the name of a collection that holds the
    whole input. Several inputs take a dict of those. A forest's default is its feature names.
    `each` makes it a ragged call, as for jets with their tracks. For each dynamic size but the batch, it names a
    column with an element for each item: that size, or a collection of that length.
    The other keywords are the command line's flags.
    """
    try:
        import ROOT
    except ImportError as error:
        raise BuildError(f"cannot import ROOT: {error}. Run a Python that has it; see https://root.cern.") from None

    model = readers.describe(source)
    with located(model):
        options = replace(Options(**flags), weights="embed", header_only=False)
        translation = translate(source, options, HEADER, "", beside=True)
        interface = translation.interface
        sizes = {} if each is None else sizes_of_items(interface, each)
        inputs = arrange(interface, columns, interface.graph.sizes.keys() - sizes if sizes else ())
        function = write_ragged_function(interface, inputs, list(sizes)) if sizes else write_function(interface, inputs)
    # Not cling but the system's compiler, whose code is up to three times as fast, and is cached.
    library = Code.of(translation, options).build()
    name, code = write_header(function, library, model, ragged=bool(sizes))
    header = cache.stored(code.encode(), ".hxx")
    if not ROOT.gInterpreter.Declare(include_line(str(header))):
        raise BuildError(f"ROOT could not read {header}. It needs to be version 6.32 or later.")
    try:
        getattr(ROOT, f"{name}_detail").load()
    except ROOT.std.exception as error:
        raise BuildError(f"{model}: {error.what()}") from None
    if distributed := getattr(ROOT.RDF, "Distributed", None):
        distributed.DistributeHeaders(str(header))
        distributed.DistributeFiles(str(library))
    arguments = [*(column for x in inputs for column in x.columns), *sizes.values()]
    return f"{name}({', '.join(f'({column})' for column in arguments)})"
