"""The whole road from a model to the text of its C++, in memory."""

import hashlib
import logging
import math
import re
from dataclasses import dataclass
from pathlib import Path

from sofiegen import readers, weights
from sofiegen.backends.cpp import checked_namespace, default_namespace
from sofiegen.backends.header import session_class, write_header
from sofiegen.backends.header_only import write_header_only
from sofiegen.backends.interface import Interface
from sofiegen.backends.source import BACKENDS, Implementation, write_source
from sofiegen.errors import ModelError
from sofiegen.ir.graph import Graph
from sofiegen.ir.size import MOST_ELEMENTS, show
from sofiegen.ops.lower import lower
from sofiegen.options import Options
from sofiegen.passes import optimise


@dataclass(frozen=True)
class Translation:
    interface: Interface
    header: str
    source: str | None
    """None under --header-only."""
    weights: bytes
    files_read: list[Path]


def model_name(source: readers.Source, options: Options) -> str:
    return readers.default_name(source) if options.name is None else options.name


def translate(source: readers.Source, options: Options, header_path: str, weights_name: str) -> Translation:
    """The source includes `header_path` and, under --weights file, opens `weights_name` by default."""
    name = model_name(source, options)
    namespace = default_namespace(name) if options.namespace is None else checked_namespace(options.namespace)
    network = readers.read(source, options.rounds)
    graph = lower(network, options.outputs or network.outputs, options.shape, options.dim)
    _check_sizes(graph)
    for note in network.notes:
        logging.getLogger("sofiegen").warning("sofiegen: %s: %s", readers.describe(source), note)
    backend = BACKENDS[options.backend]
    program = optimise(graph, packed=backend.packs_weights)

    interface = Interface(program.graph, namespace, network.feature_names)
    signature, weights_file = weights.signature(network), weights.serialise(network)
    stored = weights_file if options.weights == "embed" else weights_name
    implementation = Implementation(program, interface, backend, options.reproducible, signature, stored)
    if options.header_only:
        return Translation(interface, write_header_only(implementation), None, weights_file, network.files)
    if re.search(r'["\\\x00-\x1f\ud800-\udfff]|\?\?', header_path):
        raise ModelError(f"C++ cannot include a header called {header_path!r}. Choose another with --name.")
    identity = "\n".join([ascii(name), signature, session_class(interface)])
    tag = f"model_{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    header, code = write_header(interface, tag), write_source(implementation, header_path, tag)
    return Translation(interface, header, code, weights_file, network.files)


def _check_sizes(graph: Graph) -> None:
    for tensor in (*graph.inputs.values(), *graph.nested_tensors()):
        fixed = [size for size in tensor.shape if isinstance(size, int) and size > 0]
        if math.prod(fixed) > MOST_ELEMENTS:
            raise ModelError(
                f"tensor {tensor.name!r} of shape {show(tensor.shape)} has more than 2^46 elements. Check its sizes."
            )
